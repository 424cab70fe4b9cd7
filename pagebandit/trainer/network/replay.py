"""Visits as the network sees them, in order of time and cut into stretches.

Each stretch has a *level* of its own, an offset that all its pages share. So variants are compared
only with those shown at about the same time, and a slow day or a broken tag teaches nothing false.
"""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.network import sigmoid

# Shorter stretches follow the level more closely, and leave fewer visits to compare in each.
STRETCH_CONVERSIONS = 30
MOST_STRETCHES = 40
LEVEL_VARIANCE = 0.25
LARGEST_LOGIT = 15.0


class Replay(Struct, frozen=True):
    inputs: Array  # (visits, inputs)
    shown: Array  # (visits, page columns)
    trials: Array  # (visits,) chances to convert so far
    won: Array
    cuts: Array  # (stretches + 1,) the first row of each, then the end

    @property
    def stretches(self) -> list[slice]:
        return [slice(start, end) for start, end in pairwise(self.cuts.tolist())]

    def spread(self, levels: Array) -> Array:
        """(visits,) from (stretches,)."""
        return np.repeat(levels, np.diff(self.cuts)).astype(np.float32)

    def levels(self, logits: Array) -> Array:
        """(stretches,): the offsets that suit these logits best."""
        levels = np.zeros(len(self.cuts) - 1)
        for _ in range(12):
            rates = sigmoid(logits + self.spread(levels))
            misfit = np.add.reduceat(self.won - self.trials * rates, self.cuts[:-1])
            bend = np.add.reduceat(self.trials * rates * (1 - rates), self.cuts[:-1])
            precision = level_precision(levels)
            step = np.clip((misfit - precision * levels) / (bend + precision), -1, 1)
            levels += step
            if np.abs(step).max() < 0.05:
                break
        return levels


def level_precision(levels: Array) -> Array:
    """A prior with heavy tails, so that a stretch without any conversion can sink freely."""
    return np.asarray(2 / (2 * LEVEL_VARIANCE + levels**2))


def cut(rows: int, conversions: float) -> Array:
    count = int(np.clip(min(rows, conversions) // STRETCH_CONVERSIONS, 1, MOST_STRETCHES))
    return np.arange(count + 1) * rows // count
