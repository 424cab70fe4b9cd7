"""Order values, from histograms whose bins are 2% wide and keep their exact sums.

An order here is all that one visitor spent.
"""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.stats import lift
from pagebandit.model.stats.report import Box, Lift, Outlier
from pagebandit.model.stats.tally import ORDERS, Table, Tally, table

BIN_RATIO = 1.02
MOST_OUTLIERS_LISTED = 20


def histogram(values: Array, signs: Array) -> Table:
    bins = np.floor(np.log(values) / np.log(BIN_RATIO))
    return table(bins, signs[:, None] * values[:, None] ** np.arange(3))


def _bins(tally: Tally, group: str | None = None) -> tuple[Array, Array]:
    """The mean value of each bin that holds any order, ascending, and how many it holds."""
    parts = [t for n, t in tally.items() if n.kind == ORDERS and group in (None, n.group)]
    if not parts:
        return np.zeros(0), np.zeros(0)
    all = table(np.concatenate([p.keys for p in parts]), np.concatenate([p.sums for p in parts]))
    counts, sums, _ = all.sums[all.sums[:, 0] > 0.5].T
    return np.round(sums / counts, 6), counts


def _quantiles(values: Array, counts: Array, levels: list[float]) -> list[float]:
    ranks = counts.cumsum()
    return list(values[ranks.searchsorted(np.array(levels) * ranks[-1])].tolist())


def fence(tally: Tally) -> float | None:
    """The value above which an order is an outlier in any group, or None if no order is one.

    It is Tukey's outer fence (1977), but at least three medians. Where most orders have one price,
    the fence alone would mark every larger order.
    """
    values, counts = _bins(tally)
    if not len(values):
        return None
    q1, median, q3 = _quantiles(values, counts, [0.25, 0.5, 0.75])
    limit = round(max(q3 + 3 * (q3 - q1), 3 * median), 6)
    return limit if values[-1] > limit else None


def box(tally: Tally, group: str, limit: float | None) -> Box | None:
    values, counts = _bins(tally, group)
    if not len(values):
        return None
    q1, median, q3, p90, p99 = _quantiles(values, counts, [0.25, 0.5, 0.75, 0.9, 0.99])
    beyond = values > (limit or np.inf)
    outliers = zip(values[beyond].tolist(), counts[beyond].tolist(), strict=True)
    return Box(
        orders=round(counts.sum()),
        mean=float(values @ counts / counts.sum()),
        low=float(values[0]),
        q1=q1,
        median=median,
        q3=q3,
        high=float(values[~beyond].max(initial=q3)),
        p90=p90,
        p99=p99,
        outlier_orders=round(counts[beyond].sum()),
        outliers=[Outlier(v, round(n)) for v, n in outliers][::-1][:MOST_OUTLIERS_LISTED],
    )


def lift_without_outliers(results: Tally, orders: Tally, limit: float) -> Lift:
    """The revenue lift when visitors who spent over `limit` count as having spent nothing."""
    measure = {}
    for name, sums in lift.revenue(results).items():
        found = orders.get(name._replace(kind=ORDERS))
        bins = found.sums if found else np.zeros((0, 3))
        kept = (bins[:, 0] > 0.5) & (bins[:, 1] <= limit * bins[:, 0])
        measure[name] = np.r_[sums[0], bins[kept].sum(axis=0)]
    return lift.lift(measure, "order values")
