"""How long conversions take, and the outcome window that follows from it."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.stats.report import LagBin, Lags
from pagebandit.model.stats.tally import LAGS, Table, Tally, table
from pagebandit.model.times import DAY, HOUR, LONGEST, MINUTE, format_duration

EDGES = np.array(
    [1, 2, 5, 10, 20, 30]
    + [minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 30)]
    + [hours * HOUR for hours in (1, 2, 3, 6, 12)]
    + [days * DAY for days in (1, 2, 3, 4, 5, 7, 10, 14, 21, 30, 45, 60, 90, 180, 365)]
    + [LONGEST],
    float,
)
MOST_MISSED = 0.05  # The automatic outcome window may miss this share of the conversions.
FEWEST_CONVERSIONS = 20  # With fewer conversions, the lags are too uncertain to act on.


def histogram(lags: Array, signs: Array) -> Table:
    return table(EDGES[:-1].searchsorted(lags), signs[:, None])


def counts(tally: Tally) -> Array:
    """(edges,): the conversions that took up to each edge, and longer than the one before."""
    found = np.zeros(len(EDGES))
    if lags := tally.get(LAGS):
        found[lags.keys] = lags.sums[:, 0]
    return found


def arrived(histogram: Array, ages: Array | float) -> Array:
    """The share of conversions that take no longer than each age."""
    return np.asarray(np.interp(ages, [0, *EDGES], [0, *histogram.cumsum() / histogram.sum()]))


def quantile(histogram: Array, level: float) -> float:
    return float(EDGES[histogram.cumsum().searchsorted(level * histogram.sum() - 1e-9)])


def automatic_window(tally: Tally, current: float) -> float:
    """The outcome window: a day, or longer if a day would miss too many conversions.

    It shrinks only when there is room to spare, so that it does not swing back and forth.
    """
    found = counts(tally)
    if found.sum() < FEWEST_CONVERSIONS:
        return current
    needed, ample = quantile(found, 1 - MOST_MISSED), quantile(found, 1 - MOST_MISSED / 2)
    return max(DAY, needed, min(current, ample))


def describe(tally: Tally, delay: float, window: float) -> Lags:
    found = counts(tally)
    if found.sum() < 0.5:
        return Lags([], None, None, None, None)
    bins = [
        LagBin(edge, format_duration(edge), round(count))
        for edge, count in zip(EDGES.tolist(), np.trim_zeros(found, "b").tolist(), strict=False)
    ]
    late = (1 - arrived(found, np.array([delay, window]))).tolist()
    return Lags(bins, quantile(found, 0.5), quantile(found, 0.95), *late)
