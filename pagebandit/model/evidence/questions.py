"""Which questions are open, what share of the traffic each gets, and how long it will take.

Proving a gap of δ costs about z²/δ conversions whenever it is paid, and paying on gains nothing. So
a question is open only while it is unproven and likely enough to have an answer worth the price.
Its share of the traffic follows from the information that it still lacks.
"""

import math
from statistics import NormalDist
from typing import Literal

from msgspec import Struct

from pagebandit.model.evidence.assisted_lift import lift_reading, predicted_lifts
from pagebandit.model.evidence.estimates import Estimates
from pagebandit.model.evidence.sequences import Reading
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.stats import lift
from pagebandit.model.stats.tally import Tally


class Appetite(Struct, frozen=True):
    """What an aim will pay for."""

    worth: float  # the smallest log effect that is worth proving, at `USUAL_CONVERSIONS`
    odds: float  # the chance of one that large, below which a question is given up
    largest_probe: float  # a larger share proves sooner, but takes visits from the leader's side


APPETITES = {
    "earn": Appetite(0.07, 0.48, 0.0),
    "balanced": Appetite(0.07, 0.48, 0.22),
    "learn": Appetite(0.04, 0.15, 0.25),
}
# A site with more conversions can afford to prove smaller effects, by this power.
USUAL_CONVERSIONS, AFFLUENCE = 2000, 0.2
FIRST_CONVERSIONS = 100  # before these, the learner tries everything by itself
# A question is to be settled within this share of the conversions so far, and a few more. The run's
# length is unknown: shorter risks less that it ends first, and longer wastes fewer visits.
HORIZON, FEW_MORE = 0.5, 75
# In standard errors: how far past its boundary a question is closed, so that it stays proven, and
# how much further a share is planned for, so that average luck is enough.
MARGIN, LUCK = 0.1, 0.35
SMALLEST_SHARE = 0.07  # of an open question
# A large effect is proven by a handful of conversions, which say little of its size. It is measured
# on until its standard error is this small, or its z this large.
USEFUL_ERROR, AMPLE_Z = 0.14, 5.0
WORTHWHILE_LIFT = 0.13  # as a log ratio
LARGEST_HOLDOUT = 0.3
LIFT_HORIZON, LIFT_FEW_MORE = 0.4, 200  # likewise; the lift is the first thing that users ask for
LEARNED_CONVERSIONS = 400  # until about these, the lift is still growing and a holdout is wasted


class Question(Struct, frozen=True):
    status: Literal["early", "open", "proven", "given up"]
    share: float = 0.0  # of the visitors, who are to see the control
    # While it is open and has a share: the further conversions of all visitors that should settle
    # it, counted as `Questions.conversions` are.
    left: float | None = None
    rival: int | None = None  # of a feature: the variant slot that is tested against the control


class Questions:
    """Is there a lift, and does each feature's best rival beat its control?"""

    def __init__(
        self, experiment: Experiment, results: Tally, estimates: Estimates, now: float
    ) -> None:
        self._experiment, self._results, self._estimates = experiment, results, estimates
        self._appetite = APPETITES[experiment.definition.aim]
        self.conversions = effective_conversions(results, estimates.revenue)
        affluence = (self.conversions / USUAL_CONVERSIONS + 0.1) ** AFFLUENCE
        self.worth = self._appetite.worth / affluence  # the smallest log effect that is pursued
        self._out_of_date = Rules(experiment).out_of_date(now)

    def servable(self, f: int) -> list[int]:
        """The slots of a feature's variants that some visitor may see now."""
        return [s for s in self._estimates.features[f].live if (f, s) not in self._out_of_date]

    def of_feature(self, f: int) -> Question:
        feature, control = self._estimates.features[f], self._experiment.features[f].control
        if not (rivals := [slot for slot in self.servable(f) if slot != control]):
            return Question("given up")
        rival = max(rivals, key=lambda slot: (slot == feature.leader, feature.posterior.mean[slot]))
        largest = self._appetite.largest_probe if may_probe(self._experiment) else 0.0
        if (reading := feature.readings.get(rival)) and reading.z > reading.boundary + MARGIN:
            rough = reading.variance > USEFUL_ERROR**2 and reading.z < AMPLE_Z
            return Question("proven", min(largest, SMALLEST_SHARE) * rough, None, rival)
        if feature.leader is None or self.conversions < FIRST_CONVERSIONS:
            return Question("early", rival=rival)
        gap, error = feature.gap(rival, control)
        if 1 - NormalDist(gap, error).cdf(self.worth) <= self._appetite.odds:
            return Question("given up", rival=rival)
        return self._open(reading, max(gap, self.worth), largest, rival)

    def of_lift(self) -> Question:
        """For an automatic holdout."""
        found = lift_reading(self._results, self._estimates)
        if found is None or self.conversions < FIRST_CONVERSIONS:
            return Question("early")
        if found.z > found.boundary + MARGIN or found.verdict == "lower":
            return Question("proven")
        features = [own for own in self._estimates.features.values() if own.leader is not None]
        expected = sum(float(own.as_served.mean[own.live].max()) for own in features)
        expected = max(expected, predicted_lifts(self._results, self._estimates.revenue).whole)
        if not features or len(self._experiment.definition.groups) > 1:
            # A group that explores nothing leaves no effects to go by, so the lift itself counts.
            expected = max(expected, abs(found.estimate) + math.sqrt(found.variance))
        if expected <= WORTHWHILE_LIFT or max(found.high, -found.low) <= WORTHWHILE_LIFT:
            return Question("given up")
        largest = LARGEST_HOLDOUT * min(1.0, self.conversions / LEARNED_CONVERSIONS) ** 2
        return self._open(found, expected, max(largest, SMALLEST_SHARE))

    def _open(
        self, reading: Reading | None, effect: float, largest: float, rival: int | None = None
    ) -> Question:
        if reading is None or not largest:
            return Question("open", largest, None, rival)
        needed = reading.information_needed(effect, MARGIN + LUCK)
        horizon, more = (LIFT_HORIZON, LIFT_FEW_MORE) if rival is None else (HORIZON, FEW_MORE)
        share = needed / (horizon * self.conversions + more)
        share = min(largest, max(SMALLEST_SHARE, share))
        return Question("open", share, needed / (share * (1 - share)), rival)


def may_probe(experiment: Experiment) -> bool:
    """Probes would handicap the network in a race, and any other strategy is meant to be itself."""
    strategies = [group.strategy for group in experiment.definition.groups.values()]
    return strategies == ["network"] and experiment.definition.aim != "earn"


def effective_conversions(results: Tally, revenue: bool) -> float:
    """As many rare conversions would tell as much. Uneven order values make them fewer."""
    everyone = lift.unweighted((lift.revenue if revenue else lift.conversions)(results))
    if everyone.hits < 0.5 or everyone.wy <= 0:
        return 0.0
    return everyone.visitors * everyone.mean**2 / max(everyone.spread, everyone.mean**2 / 100)
