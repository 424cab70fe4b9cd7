"""Exact counts of visits, conversions and revenue under whole-number keys.

Orders are summed by size, in powers of two, and capped only when they are read. So one huge order
sways nothing, and its refund takes away exactly what it added, however the cap has moved since.
"""

import numpy as np
from msgspec import Struct, field

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, bounded
from pagebandit.model.experiment.experiment import Pages

# An order counts for at most this many median orders. A higher cap credits a variant more fully
# for large orders, and lets one of them sway it further.
CAP_MEDIANS = 10.0
UNPAID = -99  # the size of a conversion without a value
_MIXERS = np.random.default_rng(0).integers(2**62, size=256) * 2 + 1


def order_cap(values: Array, counts: Array) -> float:
    """The most that one order counts for, or 0 until an order has had a value."""
    paid = (values > 0) & (counts > 0)
    if not paid.any():
        return 0.0
    median = np.quantile(values[paid], 0.5, weights=counts[paid], method="inverted_cdf")
    return CAP_MEDIANS * float(median)


def variant_keys(pages: Pages, parts: Array | int = 0) -> Array:
    """(visits, features): a key for each variant shown, which later edits leave as it is."""
    return np.asarray((np.reshape(parts, (-1, 1)) * 256 + np.arange(pages.shape[1])) * 256 + pages)


def slot_keys(sizes: tuple[int, ...], parts: int = 1) -> Array:
    """(parts, slots): the keys of all variants."""
    slots = np.concatenate([feature * 256 + np.arange(size) for feature, size in enumerate(sizes)])
    return np.asarray(np.arange(parts)[:, None] * 256**2 + slots)


def page_keys(pages: Pages, parts: Array | int = 0) -> Array:
    """(visits,): a hash of each page, the same once it is padded for a feature added later."""
    return np.asarray(pages.astype(np.int64) @ _MIXERS[: pages.shape[1]] + parts)


class Totals(Struct, frozen=True):
    """Arrays of one shape. A visit's yield is its revenue, or else 1 for a conversion."""

    visits: Array
    conversions: Array
    yields: Array
    squares: Array  # of the visits' yields

    @property
    def mean(self) -> float:
        return float(self.yields.sum() / max(self.visits.sum(), 1))

    @property
    def variance(self) -> float:
        return max(0.0, float(self.squares.sum() / max(self.visits.sum(), 1)) - self.mean**2)

    def shrunk(self, spread: float, expected: Array | None = None) -> Array:
        """The posterior mean yield per visit, under a normal prior around `expected`.

        The prior's standard deviation is `spread` times the overall mean, which is also the default
        for `expected`.
        """
        weight = max(1.0, self.variance / (spread * self.mean) ** 2) if self.mean else 1.0
        prior = self.mean if expected is None else expected
        return np.asarray((self.yields + weight * prior) / (self.visits + weight))


class Tally(Struct):
    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # (rows,) rising
    sizes: Array = field(default_factory=lambda: np.zeros(0, np.int64))  # (columns,) rising
    visits: Array = field(default_factory=lambda: np.zeros(0))
    orders: Array = field(default_factory=lambda: np.zeros((0, 0)))  # (rows, columns)
    sums: Array = field(default_factory=lambda: np.zeros((0, 0)))

    def add(self, keys: Array, labels: Labels, shown: int, sign: int) -> None:
        """Counts each visit under its key, or its row of keys. Corrections make no new rows."""
        keys = keys.reshape(len(labels.converted), -1)
        values = bounded(labels.values)
        sizes = np.where(values > 0, np.maximum(np.frexp(values)[1], -8), UNPAID)
        self._make_room(keys if shown else self.keys, sizes[labels.converted])
        rows, known = self._find(keys)
        self.visits += shown * np.bincount(rows[known], minlength=len(self.keys))
        visits, places = np.nonzero(known & labels.converted[:, None])
        cells = rows[visits, places], self.sizes.searchsorted(sizes[visits])
        np.add.at(self.orders, cells, sign)
        np.add.at(self.sums, cells, sign * values[visits])

    def read(self, keys: Array, revenue: bool) -> Totals:
        """The totals under these keys. Yields are conversions until an order has had a value."""
        rows, known = self._find(keys)
        orders, sums = np.maximum(self.orders, 0), np.maximum(self.sums, 0)
        counts = orders.sum(axis=0)
        cap = order_cap(sums.sum(axis=0) / np.maximum(counts, 1), counts) if revenue else 0.0
        sums = np.minimum(sums, cap * orders) if cap else orders
        squares = sums**2 / np.maximum(orders, 1)  # the orders of one size are nearly equal
        columns = self.visits, orders.sum(axis=1), sums.sum(axis=1), squares.sum(axis=1)
        return Totals(*(np.append(column, 0)[np.where(known, rows, -1)] for column in columns))

    def keep(self, mask: Array) -> None:
        self.keys, self.visits = self.keys[mask], self.visits[mask]
        self.orders, self.sums = self.orders[mask], self.sums[mask]

    def _find(self, keys: Array) -> tuple[Array, Array]:
        rows = self.keys.searchsorted(keys)
        return rows, (rows < len(self.keys)) & (np.append(self.keys, 0)[rows] == keys)

    def _make_room(self, keys: Array, sizes: Array) -> None:
        keys, sizes = np.union1d(self.keys, keys), np.union1d(self.sizes, sizes)
        rows, columns = keys.searchsorted(self.keys), sizes.searchsorted(self.sizes)
        visits, (orders, sums) = np.zeros(len(keys)), np.zeros((2, len(keys), len(sizes)))
        visits[rows] = self.visits
        orders[np.ix_(rows, columns)], sums[np.ix_(rows, columns)] = self.orders, self.sums
        self.keys, self.sizes = keys, sizes
        self.visits, self.orders, self.sums = visits, orders, sums
