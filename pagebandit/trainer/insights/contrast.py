"""Screening: a quick score of whether some visitors respond differently, to pick what to test."""

import numpy as np

from pagebandit.model.arrays import Array

WORTH_TESTING = 2.0  # in standard errors; a lower bar makes more tests in vain


class Contrast:
    def __init__(self, centred: Array, residuals: Array, variances: Array) -> None:
        """`centred` is (visits, columns); a column of ones asks about the rate itself."""
        self._centred, self._residuals, self._variances = centred, residuals.copy(), variances
        self._sum()

    @property
    def responses(self) -> Array:
        """(visits, columns): on average above 0 for those whom a column suits unusually well."""
        return np.asarray(self._centred * self._residuals[:, None])

    def scores(self, members: Array) -> Array:
        """(columns,): standard scores of the effect on the members less that on the others."""
        response, information = (self._terms @ members.astype(np.float32)).reshape(2, -1)
        share = information / np.maximum(self._information, 1e-9)
        variance = information * (1 - share)
        # Below about one conversion's worth of information, a score means nothing.
        scores = (response - share * self._response) / np.sqrt(np.maximum(variance, 0.5))
        return np.where(variance > 0.5, scores, 0.0)

    def explain(self, members: Array, column: int) -> None:
        """Takes a pattern out of the residuals, so that it is not picked again in other words."""
        for side in (members, ~members):
            centred = self._centred[:, column] * side
            effect = centred @ self._residuals / (centred**2 @ self._variances)
            self._residuals -= effect * centred * self._variances
        self._sum()

    def _sum(self) -> None:
        terms = np.empty((2, *self._centred.T.shape), np.float32)  # (2, columns, visits)
        terms[:] = self._centred.T
        terms[0] *= self._residuals.astype(np.float32)
        terms[1] *= terms[1] * self._variances.astype(np.float32)
        self._terms = terms.reshape(-1, terms.shape[2])
        self._response, self._information = terms.sum(axis=2, dtype=float)
