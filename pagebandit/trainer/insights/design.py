"""The design matrix of a regression on periods and yes-or-no terms, with equal rows kept once.

A few thousand distinct rows stand for hundreds of thousands of visits, and a period's column is
never written out. That is what makes it affordable to refit the regression for every test.
"""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from pagebandit.model.arrays import Array

TERMS_PER_KEY = 32  # as bits of one integer, which must also hold the number of a kind


class PeriodDesign:
    """Visits with the same terms are of one *kind*, and those of a kind in a period share a *row*.

    Its columns are the periods and then the terms.
    """

    def __init__(self, periods: Array, kinds: Array, terms: Array) -> None:
        """`periods` and `kinds` are (visits,) numbers from 0, and `terms` is (kinds, terms)."""
        self._periods, self._kinds, self._terms = periods, kinds, terms
        self._shape = (int(periods.max(initial=0)) + 1, len(terms))

    @classmethod
    def of_periods(cls, periods: Array) -> "PeriodDesign":
        return cls(periods, np.zeros_like(periods), np.zeros((1, 0)))

    def with_terms(self, more: Array) -> "PeriodDesign":
        """`more` is (visits, terms) bool."""
        kinds = self._kinds
        for start in range(0, more.shape[1], TERMS_PER_KEY):
            for term in more.T[start : start + TERMS_PER_KEY]:
                kinds = 2 * kinds + term
            kinds = _distinct(kinds)[1]
        examples = np.zeros(kinds.max(initial=-1) + 1, int)
        examples[kinds] = np.arange(len(kinds))
        terms = np.hstack([self._terms[self._kinds[examples]], more[examples]])
        return PeriodDesign(self._periods, kinds, terms)

    @property
    def rows(self) -> Array:
        """(visits,): each one's row."""
        return self._layout[0]

    def by_row(self, values: Array, rows: Array) -> Array:
        """(rows,): the sums of the values of some visits, which are in these rows."""
        return np.bincount(rows, values, len(self._layout[1]))

    def times(self, weights: Array) -> Array:
        """(rows,): the matrix times a weight for each column."""
        (_, period, kind), count = self._layout, self._shape[0]
        return np.asarray(weights[period] + (self._terms @ weights[count:])[kind])

    def totals(self, values: Array) -> Array:
        """(columns,): the matrix, transposed, times a value for each row."""
        (_, period, kind), (periods, kinds) = self._layout, self._shape
        by_kind = np.bincount(kind, values, kinds)
        return np.concatenate([np.bincount(period, values, periods), by_kind @ self._terms])

    def gram(self, weights: Array) -> Array:
        """(columns, columns): the weighted sums of the products of every two columns."""
        _, period, kind = self._layout
        table = csr_array((weights, (period, kind)), self._shape)
        across, within = table @ self._terms, (self._terms.T * table.sum(axis=0)) @ self._terms
        return np.block([[np.diag(table.sum(axis=1)), across], [across.T, within]])

    @cached_property
    def _layout(self) -> tuple[Array, Array, Array]:
        """Each visit's row, and each row's period and kind."""
        keys, rows = _distinct(self._periods * self._shape[1] + self._kinds)
        period, kind = np.divmod(keys, self._shape[1])
        return rows, period, kind


def _distinct(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and each key's place among them. Small keys need no sorting."""
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (present.cumsum() - 1)[keys]
