"""A short run of the simulation that the docs report in full. It guards loss and power alike."""

import numpy as np

from benchmarks.intervals import measure


def test_with_every_default_little_is_lost_and_the_winners_and_the_lift_are_proven():
    scores = measure("drift", runs=6, visits=30_000, seed=1000)
    assert np.mean(scores["lost"]) < 0.27
    assert sum(scores["found"]) >= 6  # each run's +30%; its +15% is seldom provable at this size
    assert sum(scores["lift claimed"]) >= 5
    assert sum(scores["lift covered"]) >= 5
    assert np.mean(scores["covered"]) > 0.85
    assert sum(scores["false"]) <= 1


def test_a_rule_that_ties_a_control_to_another_feature_does_not_inflate_the_lift():
    scores = measure("rule", runs=4, visits=30_000, seed=1)
    assert all(scores["lift covered"])
    assert sum(scores["lift claimed"]) >= 3
