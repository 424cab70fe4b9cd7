"""The lift that a random draw caused, however its chance varied between visits."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import Estimate
from pagebandit.model.stats.intervals import ALPHA, Side, compare


def lift(centred: Array, outcomes: Array, alpha: float = ALPHA) -> Estimate | None:
    """The mean outcome of those who drew something over that of those who did not, less 1.

    `centred` is as in `Sample.centred`. Each visit is weighted by its chance of the other draw
    (overlap weights; Li, Morgan and Zaslavsky, 2018), which makes both sides alike in time and
    context, and no weight is above 1.
    """
    sides = []
    for weights in (np.maximum(centred, 0), np.maximum(-centred, 0)):
        won = weights * outcomes
        counts = np.count_nonzero(weights), np.count_nonzero(won)
        sums = weights.sum(), weights @ weights, won.sum(), weights @ won, won @ won
        sides.append(Side(*map(float, (*counts, *sums))))
    return Estimate.of(compare(*sides, alpha=alpha))
