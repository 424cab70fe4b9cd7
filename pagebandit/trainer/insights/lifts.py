"""The lift that a random draw caused, however its chance varied between visits."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Estimate
from pagebandit.model.stats.intervals import ALPHA, Side, compare


def lift(centred: Array, converted: Array, alpha: float = ALPHA) -> Estimate | None:
    """The rate of those who drew something over the rate of those who did not, less 1.

    `centred` is as in `Sample.centred`. Each visit is weighted by its chance of the other draw
    (overlap weights; Li, Morgan and Zaslavsky, 2018), which makes both sides alike in time and
    context, and no weight is above 1.
    """
    sides = []
    for weights in (np.maximum(centred, 0), np.maximum(-centred, 0)):
        won = weights * converted
        counts = np.count_nonzero(weights), np.count_nonzero(won)
        sums = weights.sum(), weights @ weights, won.sum(), won @ won, won @ won
        sides.append(Side(*map(float, (*counts, *sums))))
    found = compare(*sides, alpha=alpha)
    if found.estimate is None or found.low is None or found.high is None:
        return None
    return Estimate(found.estimate, found.low, found.high)
