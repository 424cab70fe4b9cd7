import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model import ids


def test_c6_the_holdouts_of_two_experiments_are_unrelated():
    visitors = [ids.visitor_hash(b"secret", str(number)) for number in range(100_000)]
    first, second = (
        np.array([ids.lot(v, experiment) < 0.1 for v in visitors]) for experiment in (1, 2)
    )
    assert first.mean() == pytest.approx(0.1, abs=0.003)
    assert (first & second).mean() == pytest.approx(0.01, abs=0.001)


@given(st.integers(1, 2**24 - 1), st.integers(0, 2**32 - 1), st.binary(min_size=9, max_size=9))
def test_a_visit_id_carries_its_experiment_and_its_second(experiment, second, randomness):
    (made,) = ids.visit_ids(experiment, second, randomness)
    parsed = ids.parse_visit_id(made.hex().upper())
    assert (parsed, ids.experiment_of(parsed), ids.second_of(parsed)) == (made, experiment, second)
