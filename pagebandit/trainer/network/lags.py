"""Delayed feedback: estimates how long conversions take, from right-censored lags.

A recent visit then counts only for the share of its chance to convert that it has had. Conversions
are counted by their lag, against the visits old enough to have shown such a lag. One curve serves
all pages, unless a deviance test shows that the variants of some feature differ.
"""

import numpy as np
from msgspec import Struct
from scipy.special import xlogy

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.trainer.network.buffer import Buffer

BINS = 40  # The bins grow geometrically from the delay to the attribution window.
# This is added to the visits that have reached each bin, so that one sale among the few oldest is
# not mistaken for a long tail. A larger number understates a true tail for longer.
STEADYING_VISITS = 10.0
# A feature's variants get their own curves if the deviance exceeds this plus two per parameter.
LEAST_DEVIANCE = 12.0
FEWEST_CONVERSIONS = 3  # A variant with fewer conversions uses the shared curve.


class LagCurves(Struct, frozen=True):
    ages: Array  # (bins + 1,) seconds
    feature: int
    curves: Array  # (its variants, bins + 1): the share of conversions that are in by each age

    def exposure(self, ages: Array, pages: Pages) -> Array:
        """(visits,): the share of its chance to convert that each visit has had."""
        shares = np.ones(len(ages), np.float32)
        for variant, curve in enumerate(self.curves):
            rows = pages[:, self.feature] == variant
            shares[rows] = np.interp(ages[rows], self.ages, curve)
        return shares


def fit_lags(buffer: Buffer, experiment: Experiment, now: float) -> LagCurves | None:
    """Fits the lag curves, or returns None if every conversion came before its visit matured."""
    first = max(experiment.delay, 1.0)
    if not (buffer.lags[buffer.won > 0] > first).any():
        return None
    edges = np.geomspace(first, max(experiment.attribution_window, 2 * first), BINS + 1)
    lag_bins = np.minimum(edges.searchsorted(buffer.lags), BINS)  # bin 0 ends at maturity
    reach = np.interp(np.maximum(now - buffer.seen, buffer.lags), edges, np.arange(BINS + 1))
    tables = [
        _tabulate(buffer, variants.astype(int), size, lag_bins, reach)
        for variants, size in zip(buffer.pages.T, experiment.sizes, strict=True)
    ]
    margins = [_margin(*table) for table in tables]
    feature = int(np.argmax(margins))
    won, reached = tables[feature]
    own = (won.sum(axis=1, keepdims=True) >= FEWEST_CONVERSIONS) & (margins[feature] > 0)
    rates = np.where(own, won / (reached + STEADYING_VISITS), _shared(won, reached)[1])
    curves = rates.cumsum(axis=1) + 1e-12
    return LagCurves(edges, feature, curves / curves[:, -1:])


def _tabulate(
    buffer: Buffer, variants: Array, size: int, lag_bins: Array, reach: Array
) -> tuple[Array, Array]:
    """Two (variants, bins + 1) tables: conversions by lag, and visits old enough for each lag."""

    def count(bins: Array, weights: Array) -> Array:
        cells = np.bincount(variants * (BINS + 2) + bins, weights, size * (BINS + 2))
        return cells.reshape(size, -1)[:, :-1]

    whole = reach.astype(int)
    past = count(whole, buffer.shown)[:, ::-1].cumsum(axis=1)[:, ::-1]
    partly = count(whole + 1, buffer.shown * (reach - whole))
    return np.maximum(count(lag_bins, buffer.won), 0), past + partly


def _shared(won: Array, reached: Array) -> tuple[Array, Array]:
    """Fits a factor per variant and a rate per bin, assuming that all share one lag curve."""
    factors = np.ones(len(won))
    for _ in range(5):
        rates = won.sum(axis=0) / (factors @ reached + STEADYING_VISITS)
        factors = won.sum(axis=1) / (reached @ rates + 1e-12)
    return factors, rates


def _margin(won: Array, reached: Array) -> float:
    """How far the deviance of one shared curve exceeds the bar for separate curves."""
    expected = np.outer(*_shared(won, reached)) * reached + 1e-9
    deviance = 2 * np.sum(xlogy(won, won / expected) - won + expected)
    parameters = (won.any(axis=1).sum() - 1) * (won.any(axis=0).sum() - 1)
    return float(deviance - 2 * parameters - LEAST_DEVIANCE)
