"""Where an experiment stands: the facts from which every answer and the advice are worded."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from pagebandit.model.advice.favourites import favourite_of, favourites
from pagebandit.model.evidence.estimates import Estimates, FeatureEstimate
from pagebandit.model.evidence.questions import MARGIN, Question, Questions
from pagebandit.model.evidence.sequences import Reading
from pagebandit.model.experiment.conditions import Conditions
from pagebandit.model.experiment.experiment import Experiment, Feature, Pages
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.explain.insights import FoundRule
from pagebandit.model.stats import lift
from pagebandit.model.stats.report import Favourite, Lift
from pagebandit.model.stats.tally import Tally

WORTHWHILE = 0.1  # the smallest gain over the original that makes a variant worth having
# A feature needs new ideas once the chance of a worthwhile variant is below `HOPE`. Until there are
# so many conversions the bar is lower in proportion, since a little patience then teaches much.
HOPE, SEASONED_CONVERSIONS = 0.4, 2000
UNTRIED_ERROR = 0.15  # of a log effect. Above it, the prior alone must not rule a variant out.
DRAWS = 2000  # from a feature's posterior; the chances that follow are right to about a point


class Personalisation(Struct, frozen=True):
    """What is known, beyond the tallies, of visitors who do better with a page of their own."""

    rules: Sequence[FoundRule] = ()  # of the latest analysis
    forecast: Mapping[str, float] = {}  # by feature: what the learner's model expects to gain


class FeatureStanding(Struct, frozen=True):
    feature: Feature
    estimate: FeatureEstimate
    question: Question
    servable: list[int]  # the slots of the variants that some visitor may see now
    shipped: int  # the slot on the best page, which is the leader's unless a rule forbids that
    favourites: list[Favourite]
    gain: float  # of giving each visitor their own best variant, over giving all the same
    limited: list[int]  # the slots of the variants that a rule keeps for some visitors
    wait: float | None  # the seconds until an open question should be settled
    hopeful: bool  # some variant may well beat the original by `WORTHWHILE`
    regret: float  # the log ratio that is expected to be lost by settling on one variant now

    def proven(self, slot: int | None) -> bool:
        effect = None if slot is None else self.estimate.effects.get(slot)
        return effect is not None and effect.verdict == "higher"

    @property
    def restricted(self) -> bool:
        """Whether the leader is proven, but only some visitors may see it."""
        return self.proven(self.estimate.leader) and self.estimate.leader in self.limited

    @property
    def rivals(self) -> list[int]:
        return [slot for slot in self.servable if slot != self.feature.control]

    @property
    def measured(self) -> bool:
        """Whether every variant that could be shipped has an interval."""
        return all(slot in self.estimate.readings or slot in self.limited for slot in self.rivals)


class Standing:
    """For one set of estimates. `pace` is in visitors a second, and 0 while nobody comes."""

    def __init__(
        self,
        experiment: Experiment,
        results: Tally,
        estimates: Estimates,
        known: Personalisation,
        *,
        now: float,
        pace: float,
    ) -> None:
        self.experiment, self._estimates, self._known = experiment, estimates, known
        self.revenue, self._pace = estimates.revenue, pace
        self._rules, self.questions = (
            Rules(experiment),
            Questions(experiment, results, estimates, now),
        )
        self._settled = lift.unweighted(lift.conversions(results)).visitors
        # A shipped page is shown to everyone, so it must suit a visitor of whom nothing is known.
        self._for_all = self._rules.allowed((), now)
        self.page = estimates.best_page(self._for_all)

    @cached_property
    def features(self) -> dict[str, FeatureStanding]:
        return {name: self._feature(f) for name, f in self.experiment.live_features.items()}

    @cached_property
    def page_lift(self) -> Lift | None:
        return None if self.page is None else self._estimates.page_lift(self.page)

    def names(self, page: Pages | None) -> dict[str, str] | None:
        if page is None:
            return None
        return {name: variant.name for name, variant in self.experiment.variants(page).items()}

    def own_page(self, segment: Conditions) -> Pages | None:
        """The best page of a segment, if that is shown to be another than everyone's."""
        if self.page is None:
            return None
        page = self.page.copy()
        for name, f in self.experiment.live_features.items():
            if found := favourite_of(segment, self.features[name].favourites):
                swapped = page.copy()
                swapped[f] = self.experiment.features[f].live[found.variant]
                page = swapped if self._rules.widest.holds(swapped[None])[0] else page
        return page if (page != self.page).any() else None

    def time_for(self, growth: float) -> float | None:
        """The seconds until the settled visitors have grown by this share, at today's traffic."""
        if not (self._pace and self._settled):
            return None
        # Visitors settle as fast as they come, so the outcome window adds nothing to the wait.
        return growth * self._settled / self._pace

    def time_to_settle(self, question: Question) -> float | None:
        if question.status != "open" or question.left is None:
            return None
        return self.time_for(question.left / self.questions.conversions)

    def _feature(self, f: int) -> FeatureStanding:
        feature, estimate = self.experiment.features[f], self._estimates.features[f]
        question, servable = self.questions.of_feature(f), self.questions.servable(f)
        shipped = feature.control if self.page is None else int(self.page[f])
        found = favourites(self.experiment, f, estimate, self._known.rules)
        gain = self._known.forecast.get(feature.name, 0.0)
        draws = np.random.default_rng(0).multivariate_normal(
            *estimate.posterior, DRAWS, "ignore", method="eigh"
        )
        open_to_all = self._for_all.shares[self.experiment.starts[f] :] > 0
        shippable = draws[:, [slot for slot in servable if open_to_all[slot]]]
        worthwhile = draws[:, servable].max(axis=1) > math.log1p(WORTHWHILE)
        hope = HOPE * min(1.0, self.questions.conversions / SEASONED_CONVERSIONS)
        readings = [estimate.readings[slot] for slot in servable if slot in estimate.readings]
        return FeatureStanding(
            feature=feature,
            estimate=estimate,
            question=question,
            servable=servable,
            shipped=shipped,
            favourites=found,
            gain=estimate.dependence.gain if estimate.dependence else gain,
            limited=[slot for slot in servable if not open_to_all[slot]],
            wait=self.time_to_settle(question) or self._time_without_probes(question, estimate),
            hopeful=bool(worthwhile.mean() > hope) or any(map(_untried, readings)),
            regret=float(shippable.max(axis=1).mean() - shippable.mean(axis=0).max()),
        )

    def _time_without_probes(self, question: Question, estimate: FeatureEstimate) -> float | None:
        """If evidence goes on coming as fast as it has. A learner may well make it slower."""
        rival = question.rival
        if question.status == "proven" or rival is None or rival not in estimate.readings:
            return None
        found = estimate.readings[rival]
        effect = max(float(estimate.posterior.mean[rival]), math.log1p(WORTHWHILE))
        return self.time_for(found.information_needed(effect, MARGIN) * found.variance)


def _untried(reading: Reading) -> bool:
    """Whether a variant's own visits are few, and leave room for it to be worthwhile."""
    error = math.sqrt(reading.variance)
    return error > UNTRIED_ERROR and reading.estimate + error > math.log1p(WORTHWHILE)
