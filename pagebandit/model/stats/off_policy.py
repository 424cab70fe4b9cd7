"""Off-policy evaluation: what a policy would have earned, from visits that another one served.

Inverse propensity (Horvitz and Thompson, 1952), its self-normalised form (Hájek, 1971) and the
doubly robust estimate (Dudík, Langford and Li, 2011). Intervals are normal ones, which hold for a
policy that learns as it goes, so long as each visit is scored before it is learned from.
"""

from statistics import NormalDist

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array

Z = NormalDist().inv_cdf(0.975)
# With fewer conversions on the policy's own pages, a normal interval is far too narrow.
FEWEST_HITS = 5
# Below this effective sample size, an estimate says more about a few rows than about the policy.
FEWEST_EFFECTIVE = 10


class PolicyValue(Struct, frozen=True):
    """Per visit, with a 95% interval where there is enough data for one."""

    estimate: float
    low: float | None = None
    high: float | None = None

    def within(self, highest: float) -> "PolicyValue":
        """A normal interval may reach beyond what is possible, so it is cut to 0 and `highest`."""
        if self.low is None or self.high is None:
            return self
        return PolicyValue(self.estimate, max(self.low, 0.0), min(self.high, highest))


class Evaluation(Struct, frozen=True):
    """An estimate is None if the log cannot support it, and `warning` then says why."""

    inverse_propensity: PolicyValue | None
    self_normalised: PolicyValue | None
    doubly_robust: PolicyValue | None
    effective_sample_size: float
    # Near 1 if the probabilities are right and the log covers all that the policy would show.
    mean_weight: float
    suspect: bool  # True if the mean weight is further from 1 than chance explains.
    warning: str | None = None


def mean_of(terms: Array, *, enough: bool = True) -> PolicyValue:
    mean = float(terms.mean())
    if not enough or len(terms) < 2:
        return PolicyValue(mean)
    margin = Z * float(terms.std(ddof=1)) / len(terms) ** 0.5
    return PolicyValue(mean, mean - margin, mean + margin)


def evaluate(rewards: Array, weights: Array, expected: Array, expected_own: Array) -> Evaluation:
    """All arrays are (visits,). A weight is the policy's propensity over the logged propensity.

    `expected` is a model's reward for the logged page, and `expected_own` for the policy's pages.
    """
    if not weights.any():
        return Evaluation(None, None, None, 0.0, 0.0, False)
    enough = int(np.count_nonzero(rewards * weights)) >= FEWEST_HITS
    ratio = weights @ rewards / weights.sum()
    return Evaluation(
        mean_of(weights * rewards, enough=enough),
        mean_of(ratio + weights * (rewards - ratio) / weights.mean(), enough=enough),
        mean_of(expected_own + weights * (rewards - expected), enough=enough),
        float(weights.sum() ** 2 / (weights @ weights)),
        float(weights.mean()),
        bool(abs(weights.mean() - 1) > 0.05 + 3 * weights.std() / len(weights) ** 0.5),
    )


def vetted(found: Evaluation, highest: float) -> Evaluation:
    """Withholds the estimates that the log cannot support, and says why.

    No visit earned more than `highest`, so a mean per visit lies between that and 0.
    """
    size, weight = found.effective_sample_size, f"the weights average {found.mean_weight:.2f}"
    if not size:
        return replace(found, warning="the log has no page that this would show")

    def possible(one: PolicyValue | None) -> PolicyValue | None:
        if one is None or size < FEWEST_EFFECTIVE or not 0 <= one.estimate <= highest:
            return None
        return one.within(highest)

    kept = [*map(possible, (found.inverse_propensity, found.self_normalised, found.doubly_robust))]
    warning = None
    if found.suspect:
        warning = (
            f"{weight}, not 1. The log's probabilities are wrong, or it lacks pages that this "
            "would show."
        )
    elif None in kept:
        warning = (
            f"too few rows carry the weight: {weight}, and the effective sample size is "
            f"{size:,.0f}. Check the rows with the smallest probabilities, or use a longer log."
        )
    inverse, normalised, robust = kept
    return Evaluation(inverse, normalised, robust, size, found.mean_weight, found.suspect, warning)
