"""A short run of the simulation that docs/statistics.md reports in full."""

from importlib import import_module
from pathlib import Path

import numpy as np


def test_intervals_cover_and_find_a_lift_while_the_learner_allocates(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    scores = import_module("intervals").simulate("drifting", runs=8, visits=6000, seed=1000)
    assert np.mean(scores["lift: covered throughout"]) >= 0.94
    assert np.mean(scores["revenue lift: covered throughout"]) >= 0.94
    assert sum(scores["effects: all covered throughout"]) >= 7
    assert np.mean(scores["lift: ever claimed"]) > 0.1
