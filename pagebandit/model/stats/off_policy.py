"""What a policy would have earned, from visits that another policy served.

Inverse propensity (Horvitz and Thompson, 1952), its self-normalised form (Hájek, 1971) and the
doubly robust estimate (Dudík, Langford and Li, 2011). Intervals are normal ones, which hold for a
policy that learns as it goes, so long as each visit is scored before it is learned from.
"""

from statistics import NormalDist

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array

Z = NormalDist().inv_cdf(0.975)
# With fewer conversions on the policy's own pages, a normal interval is far too narrow.
FEWEST_HITS = 5


class Estimate(Struct, frozen=True):
    """Per visit, with a 95% interval where there is enough data for one."""

    estimate: float
    low: float | None = None
    high: float | None = None


class Evaluation(Struct, frozen=True):
    """The estimates are None if the log holds no page that the policy would show."""

    inverse_propensity: Estimate | None
    self_normalised: Estimate | None
    doubly_robust: Estimate | None
    effective_sample_size: float
    # Near 1 if the probabilities are right and the log covers all that the policy would show.
    mean_weight: float
    suspect: bool  # it is further from 1 than chance explains


def mean_of(terms: Array, *, enough: bool = True) -> Estimate:
    mean = float(terms.mean())
    if not enough or len(terms) < 2:
        return Estimate(mean)
    margin = Z * float(terms.std(ddof=1)) / len(terms) ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


def evaluate(rewards: Array, weights: Array, expected: Array, expected_own: Array) -> Evaluation:
    """All are (visits,). A weight is the policy's chance of the logged page over the logged chance.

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
