"""Ridge regression (Hoerl and Kennard, 1970) of yields on variants, over a sample of visits.

A visit's *yield* is its revenue, or 1 for a conversion. Yields are divided by their mean, so that
priors need no units.

Axes: rows (of the sample), cells (of similar visitors) and slots (the variants of all features).
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances_argmin

from pagebandit.model.arrays import Array
from pagebandit.model.policy.encoding import Encoding
from pagebandit.trainer.baselines.base import VARIANT_SPREAD
from pagebandit.trainer.baselines.tally import order_cap
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.coding import inputs_of

MOST_CELLS = 1024  # More cells tell visitors apart more finely, but slow every fit.
PERIODS = 16  # Each period has its own level, so a slow week is not blamed on its variants.
# Empirical Bayes chooses among these prior spreads of a part's departure from everyone.
SPREADS = np.array([0.01, 0.03, 0.06, 0.1, 0.15, 0.25, 0.4, 0.7])


class Study(Struct, frozen=True, dict=True):
    sizes: tuple[int, ...]
    points: Array  # (cells, width) each cell's mean inputs
    cells: Array  # (rows,)
    slots: Array  # (rows, features) the variants shown
    periods: Array  # (rows,)
    visits: Array  # (rows,) how many each stands for; none, if it is a correction
    yields: Array  # (rows,) their total
    noise: float  # the variance of one visit's yield

    @classmethod
    def of(
        cls,
        buffer: Buffer,
        encoding: Encoding,
        sizes: tuple[int, ...],
        revenue: bool,
        half_life: float,
        rng: np.random.Generator,
    ) -> "Study | None":
        """None until there is a conversion to learn from."""
        if not len(buffer):
            return None
        cap = order_cap(buffer.values, buffer.won) if revenue else 0.0
        values = np.minimum(buffer.values.astype(float), cap) if cap else np.ones(len(buffer))
        weights = 0.5 ** ((buffer.seen.max() - buffer.seen) / half_life)
        visits, yields = weights * buffer.shown, weights * buffer.won * values
        if min(visits.sum(), yields.sum()) <= 1e-9:
            return None
        mean = yields.sum() / visits.sum()
        noise = max(0.1, yields @ values / visits.sum() / mean**2 - 1)
        points, cells = _pool(inputs_of(buffer.marks, encoding), rng)
        periods = np.quantile(buffer.seen, np.arange(1, PERIODS) / PERIODS).searchsorted(
            buffer.seen
        )
        slots = buffer.pages + np.cumsum([0, *sizes[:-1]])
        return cls(sizes, points, cells, slots, periods, visits, yields / mean, noise)

    @cached_property
    def crowds(self) -> Array:
        """(cells,): each cell's visits, kept just above zero so that they can be divided by."""
        return np.bincount(self.cells, self.visits) + 1e-6

    @cached_property
    def shown(self) -> "csr_array[np.float64]":
        """(rows, slots): 1 where the row showed the variant."""
        return _indicators(self.slots, sum(self.sizes))

    def by_cell(self, amounts: Array) -> Array:
        """(cells, slots): the totals of an amount that each row has."""
        return _totals(self.cells, self.shown, amounts)

    def overall(self, traits: Array) -> tuple[Array, Array]:
        """Each variant's effect on everyone, and the yield of each row that is left unexplained.

        It is one ridge regression, so that no variant is credited for its neighbours on the page,
        its period, or (cells, columns) `traits` of the visitors who saw it.
        """
        slots = sum(self.sizes)
        marks = _indicators(np.c_[self.slots, slots + self.periods], slots + PERIODS)
        across = traits.T @ _totals(self.cells, marks, self.visits)
        gram = np.block(
            [[_gram(marks, self.visits), across.T], [across, traits.T * self.crowds @ traits]]
        )
        excess = self.yields - self.visits
        moments = np.r_[excess @ marks, np.bincount(self.cells, excess) @ traits]
        fit = np.linalg.solve(gram + np.eye(len(gram)) * self.noise / VARIANT_SPREAD**2, moments)
        own, theirs = np.split(fit, [slots + PERIODS])
        return fit[:slots], excess - self.visits * (marks @ own + (traits @ theirs)[self.cells])

    def by_part(self, memberships: Array) -> Array:
        """(parts, slots): each variant's effect on each part, from (cells, parts) memberships."""
        effects, left = self.overall(np.c_[self.points, memberships])
        problems = []
        for membership in memberships.T:
            rows = np.flatnonzero(membership[self.cells] > 0.01)
            weights, shown = membership[self.cells[rows]], self.shown[rows]
            visits, sums = weights * self.visits[rows], weights * left[rows]
            # The regression is centred, since a part's own level says nothing about its taste.
            shares = visits @ shown / max(visits.sum(), 1e-9)
            gram = _gram(shown, visits) - visits.sum() * np.outer(shares, shares)
            problems.append((gram, sums @ shown - sums.sum() * shares))
        ridge = np.eye(len(effects)) * self.noise / self.likeliest_spread(problems) ** 2
        return np.array([effects + np.linalg.solve(gram + ridge, b) for gram, b in problems])

    def likeliest_spread(self, problems: Iterable[tuple[Array, Array]]) -> float:
        """The prior spread of weights that best explains these regressions' (X'X, X'y).

        It is small where the context is noise, and the parts then keep to what suits everyone.
        """
        evidence, ratios = np.zeros(len(SPREADS)), SPREADS[:, None] ** 2 / self.noise
        for gram, moments in problems:
            strengths, axes = np.linalg.eigh(gram)
            widening = 1 + ratios * np.maximum(strengths, 0)
            gains = ratios * (moments @ axes) ** 2 / (self.noise * widening)
            evidence += (gains - np.log(widening)).sum(axis=1)
        return float(SPREADS[evidence.argmax()])


def _pool(inputs: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Groups equal inputs into cells, and returns each cell's inputs and each row's cell.

    If that gives too many cells, each row joins the nearest of a random sample of them.
    """
    hashes = np.einsum("rw,w->r", inputs, rng.random(inputs.shape[1]))
    _, firsts, cells = np.unique(hashes, return_index=True, return_inverse=True)
    if len(firsts) <= MOST_CELLS:
        return inputs[firsts].astype(float), cells
    seeds = inputs[rng.choice(firsts, MOST_CELLS, replace=False)]
    nearest = pairwise_distances_argmin(inputs[firsts], seeds)
    cells = np.unique(nearest, return_inverse=True)[1][cells]
    sums = _indicators(cells[:, None], cells.max() + 1).T @ inputs
    return sums / np.bincount(cells)[:, None], cells


def _indicators(columns: Array, width: int) -> "csr_array[np.float64]":
    """(rows, width), with a 1 in each of a row's columns."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return csr_array((np.ones(columns.size), columns.ravel(), starts), shape=(len(columns), width))


def _gram(marks: "csr_array[np.float64]", weights: Array) -> Array:
    return np.asarray((marks.T @ marks.multiply(weights[:, None])).toarray())


def _totals(cells: Array, marks: "csr_array[np.float64]", amounts: Array) -> Array:
    members = csr_array((amounts, (cells, np.arange(len(cells)))))
    return np.asarray((members @ marks).toarray())
