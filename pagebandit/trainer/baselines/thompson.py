"""Beta-Bernoulli Thompson sampling (Thompson, 1933) per feature, overall or by named segment.

A variant's conversion rate has a Beta posterior. For revenue, each draw of the rate is multiplied
by a draw of the mean order value from a Gamma distribution. A segment's prior comes from how the
variant did among the other visitors.
"""

import numpy as np
from msgspec import field

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.policy.scored_policy import ScoredPolicy, Scores
from pagebandit.trainer.baselines.base import BaselineState, Classic
from pagebandit.trainer.baselines.tally import Tally, Totals, slot_keys, variant_keys

DRAWS = 64  # More draws give finer propensities, but slow each decision.
# The prior is worth this many conversions. A stronger one wastes less on flukes, but follows real
# differences later.
PRIOR_CONVERSIONS = 8.0
PRIOR_ORDERS = 3.0
LEAST_DISPERSION = 0.05  # the squared spread of orders' values, relative to their mean


class ThompsonState(BaselineState, kw_only=True):
    tally: Tally = field(default_factory=Tally)


class ThompsonLearner(Classic[ThompsonState]):
    blank = ThompsonState

    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        self.state.tally.add(variant_keys(visits.pages, self.parts(visits)), labels, shown, sign)

    def publish(self, now: float) -> ScoredPolicy:
        sizes, rng = self.allowed.sizes, self.state.rng()
        totals = self.state.tally.read(slot_keys(sizes, self.segments.width), self.revenue)
        draws = _rates(totals, rng)
        if self.revenue and totals.yields.any():
            draws *= _order_values(totals, rng)
        table = np.log(draws + 1e-30).swapaxes(0, 1).astype(np.float32)
        return self.policy(Scores(table, sizes, self.segments), floor=0.0)


def _rates(totals: Totals, rng: np.random.Generator) -> Array:
    """(draws, parts, slots): posterior draws of the conversion rates."""
    visits, won = totals.visits, np.minimum(totals.conversions, totals.visits)
    rates = (won.sum(axis=1, keepdims=True) + 0.5) / (visits.sum(axis=1, keepdims=True) + 1)
    # The prior uses each variant's conversions in the other parts, relative to what those parts'
    # rates would give.
    expected = visits * rates
    lifts = (won.sum(axis=0) - won + PRIOR_CONVERSIONS) / (
        expected.sum(axis=0) - expected + PRIOR_CONVERSIONS
    )
    prior = rates * lifts / (1 - rates + rates * lifts)
    weight = PRIOR_CONVERSIONS / np.maximum(rates, 0.001)
    hits, misses = won + weight * prior, visits - won + weight * (1 - prior)
    return np.asarray(rng.beta(hits, misses, (DRAWS, *visits.shape)))


def _order_values(totals: Totals, rng: np.random.Generator) -> Array:
    """(draws, parts, slots): posterior draws of the mean order values."""
    orders = totals.conversions
    mean = totals.yields.sum() / orders.sum()
    dispersion = max(LEAST_DISPERSION, totals.squares.sum() / orders.sum() / mean**2 - 1)
    means = (totals.yields + PRIOR_ORDERS * mean) / (orders + PRIOR_ORDERS)
    shapes = (orders + PRIOR_ORDERS) / dispersion
    return np.asarray(rng.gamma(shapes, means / shapes, (DRAWS, *orders.shape)))
