"""An A/B test for each feature, all at once, which ships each winner as its test ends.

A test ends early when its leader beats every rival in a mixture sequential probability ratio test
(Johari et al., 2017), which may be looked at after every visit. Otherwise it ends at the size that
gives 80% power for the lift that matters, and ships its leader. A new variant starts it afresh.
"""

import math
from statistics import NormalDist

import numpy as np
from msgspec import Struct, field

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.scored_policy import ScoredPolicy, Scores
from pagebandit.trainer.baselines.base import VARIANT_SPREAD, BaselineState, Classic
from pagebandit.trainer.baselines.tally import Tally, Totals, variant_keys

CONFIDENCE, LIFT, POWER = 0.95, 0.2, 0.8
# The normal approximation needs this many conversions per variant, on average.
FEWEST_CONVERSIONS = 10
# The open tests are split evenly over this many pages. Most variant counts divide it exactly.
DRAWS = 120


class FeatureTest(Struct):
    """One feature's test, which counts the visits from `began` to `ended`.

    A late conversion of one of those visits can still change the winner.
    """

    variants: list[int]
    began: float
    ended: float = math.inf
    tally: Tally = field(default_factory=Tally)


class AbState(BaselineState, kw_only=True):
    tests: dict[int, FeatureTest] = {}  # by feature slot
    latest: float = -math.inf  # the time of the last visit


class AbLearner(Classic[AbState]):
    blank = AbState

    def edit(self, experiment: Experiment) -> None:
        super().edit(experiment)
        state = self.state
        for feature, variants in enumerate(self.choices):
            test = state.tests.get(feature)
            if test is None or not np.isin(variants, test.variants).all():
                state.tests[feature] = FeatureTest(variants.tolist(), began=state.latest)

    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        state, keys = self.state, variant_keys(visits.pages)
        state.latest = max(state.latest, float(visits.seen.max()))
        for feature, test in state.tests.items():
            rows = np.flatnonzero((test.began < visits.seen) & (visits.seen <= test.ended))
            if len(rows):
                test.tally.add(keys[rows, feature], labels.take(rows), shown, sign)

    def publish(self, now: float) -> ScoredPolicy:
        state, rng, allowed = self.state, self.state.rng(), self.allowed
        table, still_open = np.zeros((DRAWS, sum(allowed.sizes)), np.float32), []
        for feature, variants in enumerate(self.choices):
            if len(variants) == 1:
                continue
            test, slots = state.tests[feature], allowed.starts[feature] + variants
            totals = test.tally.read(feature * 256 + variants, self.revenue)
            if test.ended == math.inf and self._is_decided(totals):
                test.ended = state.latest
            # Each variant's rank, scaled to below 1, decides what is shown when a rule bars the
            # winner or the variant that a draw is assigned.
            table[:, slots] = totals.shrunk(VARIANT_SPREAD).argsort().argsort() / len(variants)
            still_open.append(test.ended == math.inf)
            if still_open[-1]:
                turns = np.resize(rng.permutation(slots), DRAWS)
                table[np.arange(DRAWS), rng.permutation(turns)] += len(allowed.sizes)
        scores = Scores(table[None, : DRAWS if any(still_open) else 1], allowed.sizes)
        return self.policy(scores, floor=1.0 if all(still_open) else self.explore)

    def _is_decided(self, totals: Totals) -> bool:
        variants, variance = len(totals.visits), totals.variance
        if totals.conversions.mean() < FEWEST_CONVERSIONS or not variance:
            return False
        error = 1 - (self.options.confidence or CONFIDENCE)
        difference = (self.options.lift or LIFT) * totals.mean
        sigmas = NormalDist().inv_cdf(1 - error / 2) + NormalDist().inv_cdf(POWER)
        if totals.visits.mean() >= 2 * variance * (sigmas / difference) ** 2:
            return True
        pairs = variants * (variants - 1) / 2
        return bool(_evidence_for_leader(totals, difference).min() > math.log(pairs / error))


def _evidence_for_leader(totals: Totals, difference: float) -> Array:
    """The log likelihood ratio of a gap of about `difference` to no gap, for each rival."""
    visits = np.maximum(totals.visits, 1)
    means = totals.yields / visits
    leader = means.argmax()
    noise = totals.variance * (1 / visits[leader] + 1 / visits)
    wider = noise + difference**2
    ratios = (means[leader] - means) ** 2 * (1 / noise - 1 / wider) - np.log(wider / noise)
    return np.delete(ratios / 2, leader)
