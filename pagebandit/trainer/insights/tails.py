"""How unlikely a weighted sum of conversions is, also where conversions are few."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr

from pagebandit.model.arrays import Array

STEEPEST = 30.0  # the largest tilt of any one visit, in log-odds


def upper_tail(weights: Array, rates: Array, observed: float) -> float:
    """P(sum of weights × (converted − rates) ≥ observed), for independent visits.

    The normal curve is far too hopeful when a few rare conversions carry large weights. This is the
    saddlepoint approximation in Barndorff-Nielsen's r* form.
    """
    spread = math.sqrt(weights**2 @ (rates * (1 - rates)))
    if spread < 1e-6:
        return 1.0
    if observed < spread:
        return float(ndtr(-observed / spread))
    odds, target = logit(rates), observed + weights @ rates

    def excess(tilt: float) -> float:
        return float(weights @ expit(odds + tilt * weights) - target)

    tilt = STEEPEST / np.abs(weights).max()
    if excess(tilt) > 0:
        tilt = brentq(excess, 0, tilt, rtol=1e-4)
    tilted = expit(odds + tilt * weights)
    root = math.sqrt(2 * (tilt * target - np.log1p(rates * np.expm1(tilt * weights)).sum()))
    # Near the largest possible sum the tilted variance vanishes, and Chernoff's bound takes over.
    scaled = tilt * math.sqrt(weights**2 @ (tilted * (1 - tilted))) + 1e-12
    return min(float(ndtr(-root - math.log(scaled / root) / root)), math.exp(-(root**2) / 2))
