"""What conversions would look like without a pattern, and the test of a pattern against that.

"No interaction" depends on the scale. If a variant doubles everyone's rate, it adds more points
where the rate is higher; if it adds a point to everyone's, it multiplies a low rate by more.
Neither is news. So a pattern must show on the scales of odds, of ratios and of differences alike.

The test is Rao's score test (1948) in Neyman's C(alpha) form (1959): the pattern is first projected
off all other terms, so that an error in their weights cannot pass for it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct
from scipy.special import logit

from pagebandit.model.arrays import Array
from pagebandit.trainer.insights.design import PeriodDesign
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.tails import expit, upper_tail

# Each period has a base rate of its own. More follow a drift more closely, on fewer conversions.
MOST_PERIODS, CONVERSIONS_PER_PERIOD = 40, 25
RIDGE = 0.25  # It keeps the weight of a term without conversions finite.
LEAST_RIDGE = 1e-4  # It lets a projection be solved where some terms add up to another.


class Scale(Struct, frozen=True):
    of_rate: Callable[[Array], Array]
    to_rate: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of `to_rate`, given the rate


ODDS = Scale(logit, expit, lambda rates: rates * (1 - rates))
RATIOS = Scale(np.log, np.exp, lambda rates: rates)
DIFFERENCES = Scale(np.asarray, np.asarray, np.ones_like)


class Baseline:
    """A regression of converting on yes-or-no terms, which add up on each scale in turn."""

    def __init__(self, converted: Array, design: PeriodDesign) -> None:
        self._converted, self._design = converted, design
        self._fits: dict[Scale, Array] = {}

    @classmethod
    def of(cls, sample: Sample) -> "Baseline":
        """Knows the time and the holdout, but nothing of the page or the context."""
        rarer = min(sample.converted.sum(), len(sample) - sample.converted.sum())
        count = int(np.clip(rarer // CONVERSIONS_PER_PERIOD, 1, MOST_PERIODS))
        # Periods are shorter while a learner explores, which is when its leanings change fastest.
        explored = np.square(sample.centred).sum(axis=1) + 1e-9
        progress = (1 + explored * len(sample) / explored.sum()).cumsum() / (2 * len(sample) + 1)
        periods = PeriodDesign.of_periods((progress * count).astype(int))
        return cls(sample.converted, periods).knowing([sample.held])

    def knowing(self, terms: Sequence[Array]) -> "Baseline":
        """With more terms, each (visits,) or (visits, terms) bool."""
        if not terms:
            return self
        return Baseline(self._converted, self._design.with_terms(np.column_stack(terms)))

    @cached_property
    def rates(self) -> Array:
        return expit(self._fitted(ODDS))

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
        visits: Array,
        level: float,
        scales: Sequence[Scale] = (ODDS, RATIOS, DIFFERENCES),
    ) -> float | None:
        """Do these visits convert more where the pattern is higher, allowing for terms besides?

        The test is one-sided. It returns the worst p-value over the scales if that is below
        `level`, and otherwise None. The first scale must be that of odds.
        """
        chosen = slice(None) if visits.all() else np.flatnonzero(visits)
        converted, pattern = self._converted[chosen], pattern[chosen].astype(float)
        if not pattern.any():
            return None
        terms = np.vstack([np.ones(len(converted)), *[term[chosen] for term in besides]])
        worst = 0.0
        for scale in scales:
            rates = scale.to_rate(_refit(scale, terms, converted, self._fitted(scale)[chosen]))
            if scale is ODDS:  # Only this scale's rates are sure to be probabilities.
                chances = rates.clip(1e-9, 1 - 1e-9)
            own = self._projected(pattern, terms[1:], scale.slope(rates), self._design.rows[chosen])
            worst = max(worst, upper_tail(own, chances, own @ (converted - rates)))
            if not worst < level:
                return None
        return worst

    def likelihood(self, besides: Sequence[Array]) -> float:
        """Its logarithm, once these yes-or-no terms have been fitted too."""
        return self.knowing(besides)._likelihood()

    def _likelihood(self) -> float:
        odds = self._fitted(ODDS)
        return float(self._converted @ odds - np.log1p(np.exp(odds)).sum())

    def _projected(self, pattern: Array, terms: Array, slopes: Array, rows: Array) -> Array:
        """What is left of the pattern after a weighted regression on the design and the terms."""
        design, weighted = self._design, terms * slopes

        def totals(values: Array) -> Array:
            return design.totals(design.by_row(values, rows))

        gram = design.gram(design.by_row(slopes, rows))
        across = np.array([totals(term) for term in weighted]).reshape(len(terms), len(gram))
        whole = np.block([[gram, across.T], [across, weighted @ terms.T]])
        weights = _solve(whole, np.r_[totals(slopes * pattern), weighted @ pattern], LEAST_RIDGE)
        of_design, of_terms = np.split(weights, [len(gram)])
        return np.asarray(pattern - design.times(of_design)[rows] - of_terms @ terms)

    def _fitted(self, scale: Scale) -> Array:
        """(visits,): each one's rate, on that scale."""
        if scale not in self._fits:
            design = self._design
            visits = design.by_row(np.ones(len(self._converted)), design.rows)
            conversions = design.by_row(self._converted, design.rows)
            start = np.full(len(visits), scale.of_rate(self._converted.mean()))

            def derivatives(rates: Array) -> tuple[Array, Array]:
                gradient = design.totals(conversions - visits * rates)
                return gradient, design.gram(visits * scale.slope(rates))

            self._fits[scale] = _newton(scale, start, derivatives, design.times)[design.rows]
        return self._fits[scale]


def _refit(scale: Scale, terms: Array, converted: Array, offset: Array) -> Array:
    """(visits,): the offset, plus the (terms, visits) with the weights that fit best."""

    def derivatives(rates: Array) -> tuple[Array, Array]:
        return terms @ (converted - rates), (terms * scale.slope(rates)) @ terms.T

    return _newton(scale, offset, derivatives, lambda weights: weights @ terms)


def _newton(
    scale: Scale,
    offset: Array,
    derivatives: Callable[[Array], tuple[Array, Array]],
    weighted: Callable[[Array], Array],
) -> Array:
    """The offset plus the `weighted` terms. `derivatives` gives the gradient and the curvature."""
    fitted, weights = offset, np.zeros(1)
    for _ in range(25):
        gradient, curvature = derivatives(scale.to_rate(fitted))
        gradient = gradient - RIDGE * weights
        step = _solve(curvature, gradient, RIDGE)
        # A full step may overshoot where the rate is low.
        weights = weights + step / max(1.0, np.abs(step).max() / 1.5)
        fitted = offset + weighted(weights)
        if scale is DIFFERENCES or step @ gradient < 0.05:
            break
    return fitted


def _solve(curvature: Array, gradient: Array, ridge: float) -> Array:
    return np.linalg.solve(curvature + ridge * np.eye(len(gradient)), gradient)
