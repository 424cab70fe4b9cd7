"""A quick look at whether a part of the audience responds differently, to pick what to test."""

import numpy as np

from pagebandit.model.arrays import Array

WORTH_TESTING = 2.0  # a quick look's standard score; lower makes more tests in vain


class Contrast:
    def __init__(self, luck: Array, residuals: Array, variances: Array) -> None:
        """`luck` is (visits, columns); a column of ones asks about the rate itself."""
        self._luck, self._residuals, self._variances = luck, residuals.copy(), variances
        self._sum()

    @property
    def responses(self) -> Array:
        """(visits, columns): on average above 0 for those whom a column suits unusually well."""
        return np.asarray(self._luck * self._residuals[:, None])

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
            luck = self._luck[:, column] * side
            effect = luck @ self._residuals / (luck**2 @ self._variances)
            self._residuals -= effect * luck * self._variances
        self._sum()

    def _sum(self) -> None:
        terms = np.concatenate([self.responses.T, self._luck.T**2 * self._variances])
        self._terms = np.ascontiguousarray(terms, np.float32)
        self._response, self._information = terms.sum(axis=1).reshape(2, -1)
