"""Thompson sampling for each feature on its own (Thompson, 1933), overall or per named segment.

A variant's conversion rate has a Beta posterior. For revenue, each draw of it is multiplied by one
of the mean order's, from a Gamma. A segment starts from what the other visitors have shown.
"""

import numpy as np
from msgspec import field

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.policy.scored_policy import ScoredPolicy, Scores
from pagebandit.trainer.baselines.base import Classic, State
from pagebandit.trainer.baselines.tally import Tally, Totals, slot_keys, variant_keys

DRAWS = 64  # more give finer probabilities, and cost time per decision
# A prior is worth this many conversions: more waste less on flukes, and follow real gaps later.
PRIOR_CONVERSIONS = 8.0
PRIOR_ORDERS = 3.0
LEAST_DISPERSION = 0.05  # the squared spread of orders' values, relative to their mean


class ThompsonState(State, kw_only=True):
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
    """(draws, parts, slots)"""
    visits, won = totals.visits, np.minimum(totals.conversions, totals.visits)
    rates = (won.sum(axis=1, keepdims=True) + 0.5) / (visits.sum(axis=1, keepdims=True) + 1)
    # How each variant has done in the other parts, against what their rates would give.
    expected = visits * rates
    lifts = (won.sum(axis=0) - won + PRIOR_CONVERSIONS) / (
        expected.sum(axis=0) - expected + PRIOR_CONVERSIONS
    )
    prior = rates * lifts / (1 - rates + rates * lifts)
    weight = PRIOR_CONVERSIONS / np.maximum(rates, 0.001)
    hits, misses = won + weight * prior, visits - won + weight * (1 - prior)
    return np.asarray(rng.beta(hits, misses, (DRAWS, *visits.shape)))


def _order_values(totals: Totals, rng: np.random.Generator) -> Array:
    """(draws, parts, slots)"""
    orders = totals.conversions
    mean = totals.yields.sum() / orders.sum()
    dispersion = max(LEAST_DISPERSION, totals.squares.sum() / orders.sum() / mean**2 - 1)
    means = (totals.yields + PRIOR_ORDERS * mean) / (orders + PRIOR_ORDERS)
    shapes = (orders + PRIOR_ORDERS) / dispersion
    return np.asarray(rng.gamma(shapes, means / shapes, (DRAWS, *orders.shape)))
