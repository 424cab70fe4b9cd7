"""How unlikely a weighted sum of conversions is, also where conversions are few."""

import math

import numpy as np
from scipy.special import ndtr

from pagebandit.model.arrays import Array

STEEPEST = 30.0  # the largest tilt of any one visit, in log-odds


def expit(odds: Array) -> Array:
    """The rates of these log-odds. NumPy's exponential is several times as fast as SciPy's."""
    return np.asarray(1 / (1 + np.exp(-odds)))


def upper_tail(weights: Array, rates: Array, observed: float) -> float:
    """P(sum of weights × (converted − rates) ≥ observed), for independent visits.

    The normal curve is far too hopeful when a few rare conversions carry large weights. This is the
    saddlepoint approximation in Barndorff-Nielsen's r* form (1986).
    """
    squares = weights**2
    variance = squares @ (rates * (1 - rates))
    if variance < 1e-12:
        return 1.0
    if observed < math.sqrt(variance):
        return float(ndtr(-observed / math.sqrt(variance)))
    # Newton's method finds the tilt of the rates at which the observed sum is the expected one.
    # A step that would leave the range known to hold that tilt halves the range instead.
    target, low, high = observed + weights @ rates, 0.0, STEEPEST / np.abs(weights).max()
    following = min(observed / variance, high)
    for _ in range(60):
        tilt = following
        raised = rates * np.exp(tilt * weights)
        totals = 1 - rates + raised
        tilted = raised / totals
        excess, variance = weights @ tilted - target, squares @ (tilted * (1 - tilted)) + 1e-24
        low, high = (low, tilt) if excess > 0 else (tilt, high)
        if not low < (following := tilt - excess / variance) < high:
            following = (low + high) / 2
        if abs(following - tilt) <= 0.01 * tilt:
            break
    root = math.sqrt(2 * (tilt * target - np.log(totals).sum()))
    # Near the largest possible sum the tilted variance vanishes, and Chernoff's bound takes over.
    scaled = tilt * math.sqrt(variance)
    return min(float(ndtr(-root - math.log(scaled / root) / root)), math.exp(-(root**2) / 2))
