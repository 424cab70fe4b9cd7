"""Encodings that are learned from visits."""

import numpy as np
import pytest

from pagebandit.model.experiment.experiment import Field
from pagebandit.trainer.network.coding import MOST_VALUES, fit_encoding, inputs_of, mark


def learned(contexts, *kinds):
    fields, names = [Field(f"field{i}", kind) for i, kind in enumerate(kinds)], [{} for _ in kinds]
    marks = mark(contexts, fields, names)
    return fit_encoding(marks, fields, names), marks


@pytest.mark.parametrize("seed", range(5))
def test_the_trainer_and_the_service_encode_alike(seed):
    rng = np.random.default_rng(seed)
    pools = [*"aaaabbc", None], [-1e15, 0.0, 0.0, 0.1, 0.3, 1e15, None], [True, False, None]
    contexts = [
        tuple(pool[rng.integers(len(pool))] for pool in pools)[: rng.integers(1, 9)]
        for _ in range(rng.integers(1, 300))
    ]
    encoding, marks = learned(contexts, "category", "number", "flag")
    assert np.array_equal(encoding.inputs(contexts), inputs_of(marks, encoding))
    assert np.abs(encoding.inputs(contexts)).max() <= 2


def test_a_vocabulary_admits_common_values_and_stays_bounded():
    contexts = [("common",)] * 500 + [("rare",)] + [(f"v{i % 200}",) for i in range(4000)]
    (vocabulary,) = learned(contexts, "category")[0].coders
    assert "common" in vocabulary.values
    assert len(vocabulary.values) == MOST_VALUES
    assert vocabulary.codes(["rare", "never seen", None]).tolist() == [0, 0, 0]


def test_a_number_that_is_mostly_one_value_keeps_the_others_apart():
    (ranks,) = learned([(0.0,)] * 990 + [(1.0,)] * 10, "number")[0].coders
    assert ranks.codes([None, -5.0, 0.0, 1.0, 1e15]).tolist() == [0, 1, 1, 2, 2]
