"""What conversions would look like without a pattern, and the test of a pattern against that.

"No interaction" depends on the scale. If a variant doubles everyone's rate, it adds more points
where the rate is higher; if it adds a point to everyone's, it multiplies a low rate by more.
Neither is news. So a pattern must show on the scales of odds, of ratios and of differences alike.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from scipy.special import expit, logit

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.tails import upper_tail

# Each period has a base rate of its own. More follow a drift more closely, on fewer conversions.
MOST_PERIODS, CONVERSIONS_PER_PERIOD = 40, 25
RIDGE = 0.25  # keeps the weight of a term without conversions finite


class Scale(Struct, frozen=True):
    of_rate: Callable[[Array], Array]
    to_rate: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of `to_rate`, given the rate


ODDS = Scale(logit, expit, lambda rates: rates * (1 - rates))
RATIOS = Scale(np.log, np.exp, lambda rates: rates)
DIFFERENCES = Scale(np.asarray, np.asarray, np.ones_like)


class Baseline:
    """A regression of converting on some terms, which add up on each scale in turn."""

    def __init__(self, converted: Array, terms: Array) -> None:
        self._converted, self._terms = converted, terms  # (visits,) and (visits, terms)
        self._fits: dict[Scale, Array] = {}

    @classmethod
    def of(cls, sample: Sample) -> "Baseline":
        """Knows the time and the holdout, but nothing of the page or the context."""
        rarer = min(sample.converted.sum(), len(sample) - sample.converted.sum())
        count = int(np.clip(rarer // CONVERSIONS_PER_PERIOD, 1, MOST_PERIODS))
        # Periods are shorter while a learner explores, which is when its leanings change fastest.
        explored = np.square(sample.luck).sum(axis=1) + 1e-9
        progress = (1 + explored * len(sample) / explored.sum()).cumsum() / (2 * len(sample) + 1)
        periods = (progress * count).astype(int)[:, None] == np.arange(count)
        return cls(sample.converted, np.column_stack([periods, sample.groups == HOLDOUT]))

    def knowing(self, terms: Sequence[Array]) -> "Baseline":
        return Baseline(self._converted, np.column_stack([self._terms, *terms])) if terms else self

    @cached_property
    def rates(self) -> Array:
        return np.asarray(expit(self._fitted(ODDS)))

    @cached_property
    def residuals(self) -> Array:
        return np.asarray(self._converted - self.rates)

    @cached_property
    def variances(self) -> Array:
        return ODDS.slope(self.rates)

    def test(
        self,
        pattern: Array,
        besides: Sequence[Array],
        rows: Array,
        level: float,
        scales: Sequence[Scale] = (ODDS, RATIOS, DIFFERENCES),
    ) -> float | None:
        """Do these rows convert more where the pattern is higher, other terms besides allowed for?

        It is a one-sided score test. Returns the worst p-value over the scales if that is below
        `level`, and otherwise None.
        """
        converted, pattern = self._converted[rows], pattern[rows].astype(float)
        if not pattern.any():
            return None
        terms = np.column_stack([np.ones(len(converted)), *[term[rows] for term in besides]])
        allowed = np.column_stack([terms, self._terms[rows]])
        worst = 0.0
        for scale in scales:
            rates = scale.to_rate(_fit(scale, terms, converted, self._fitted(scale)[rows]))
            if scale is ODDS:
                chances = rates.clip(1e-9, 1 - 1e-9)  # always the first, and always a probability
            slopes = scale.slope(rates)
            own = pattern - allowed @ _solve(allowed, slopes, (slopes * pattern) @ allowed, 1e-4)
            worst = max(worst, upper_tail(own, chances, own @ (converted - rates)))
            if not worst < level:
                return None
        return worst

    def likelihood(self, besides: Sequence[Array]) -> float:
        """Its logarithm, once these terms have been fitted to what is left."""
        terms = np.column_stack([np.ones(len(self._converted)), *besides])
        odds = _fit(ODDS, terms, self._converted, self._fitted(ODDS))
        return float(self._converted @ odds - np.logaddexp(0, odds).sum())

    def _fitted(self, scale: Scale) -> Array:
        if scale not in self._fits:
            start = scale.of_rate(np.full(len(self._converted), self._converted.mean()))
            self._fits[scale] = _fit(scale, self._terms.astype(float), self._converted, start)
        return self._fits[scale]


def _fit(scale: Scale, terms: Array, converted: Array, offset: Array) -> Array:
    """(visits,): the offset plus the weighted terms, by Newton's method."""
    weights, fitted = np.zeros(terms.shape[1]), offset
    for _ in range(25):
        rates = scale.to_rate(fitted)
        gradient = terms.T @ (converted - rates) - RIDGE * weights
        step = _solve(terms, scale.slope(rates), gradient, RIDGE)
        weights += step / max(1.0, np.abs(step).max() / 1.5)  # a full step may overshoot a low rate
        fitted = offset + terms @ weights
        if scale is DIFFERENCES or step @ gradient < 0.05:
            break
    return fitted


def _solve(terms: Array, slopes: Array, gradient: Array, ridge: float) -> Array:
    """(terms,): the gradient over the curvature."""
    scaled = terms * np.sqrt(slopes)[:, None]
    return np.linalg.solve(scaled.T @ scaled + ridge * np.eye(len(gradient)), gradient)
