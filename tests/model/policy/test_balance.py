import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.policy.balance import divide, stratify


def test_everyone_s_chance_of_each_group_is_its_share():
    rng, shares = np.random.default_rng(0), [0.1, 0.3, 0.6]
    fields = [stratify(list("aaaabbc"))]
    groups = np.array([divide(fields, shares, rng) for _ in range(4000)])
    for group, share in enumerate(shares):
        assert (groups == group).mean(axis=0) == pytest.approx([share] * 7, abs=0.03)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), min_size=1, max_size=300),
    st.floats(0, 0.9),
)
def test_the_holdout_has_its_share_of_every_combination_to_within_one(people, share):
    fields = [stratify(column) for column in zip(*people, strict=True)]
    held = divide(fields, [share, 1 - share], np.random.default_rng(0)) == 0
    for kind in set(people):
        members = np.array([person == kind for person in people])
        assert abs(held[members].sum() - share * members.sum()) <= 1


def test_numbers_fall_into_fifths_and_rare_categories_together():
    numbers = stratify([*map(float, range(100)), None])
    assert np.bincount(numbers.codes).tolist() == [20] * 5 + [1]
    ids = stratify([str(i) for i in range(1000)])
    assert ids.names[np.bincount(ids.codes).argmax()] == "(other)"
