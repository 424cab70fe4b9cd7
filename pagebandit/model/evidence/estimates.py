"""The one set of estimates behind all that is said of variants, and behind the evidence plan.

An effect's interval comes from the likelihood alone, so it is a test at 5% for each feature. Its
estimate, the leader, the chance of being best and the best page all come from one posterior.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
from msgspec import Struct

from pagebandit.model.evidence.bradley_terry import Likelihood, Moments, fit
from pagebandit.model.evidence.heterogeneity import Dependence, Heterogeneity
from pagebandit.model.evidence.sequences import Reading, Test, Trial, read, verdict_of
from pagebandit.model.evidence.shrinkage import against, chances_of_best, shrink
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.stats.intervals import FEWEST_HITS, FEWEST_VISITORS
from pagebandit.model.stats.report import Interval, Lift
from pagebandit.model.stats.segments import EVERYONE, on_offer
from pagebandit.model.stats.tally import Tally
from pagebandit.model.stats.tallying import Part

EFFECT_TEST = Test(better=0.052, worse=0.008, centre=0.145, spread=0.085)
WIDEST_ERROR = 3.0  # of a log effect; an interval that is wider still would say nothing


def by_segment(experiment: Experiment, totals: Mapping[tuple[int, str], Tally]) -> dict[str, Tally]:
    """The settled contrasts of everyone and of each present segment, by its key."""
    keys = [EVERYONE, *on_offer(experiment, {key for _, key in totals}).values()]
    return {key: totals.get((Part.EFFECTS, key), {}) for key in keys}


class FeatureEstimate(Struct, frozen=True, dict=True):
    """Everything is by variant slot, and against the control."""

    live: list[int]
    effects: dict[int, Lift]  # of every variant but the control
    readings: dict[int, Reading]  # of those that have an interval
    posterior: Moments  # of the log effects, for the whole audience
    as_served: Moments  # likewise, for those visitors who were shown each variant
    leader: int | None  # None while there is too little data
    dependence: Dependence | None  # set if some visitors surely do better with another variant
    may_depend: float  # the probability that the effects differ much between segments
    surely_depends: bool  # it is proven that they differ
    personalised: float  # the share of visits whose variant went by their segment

    @cached_property
    def chances(self) -> dict[int, float]:
        """Each live variant's chance of being the best. Empty while there is too little data."""
        if self.leader is None:
            return {}
        mean, covariance = self.posterior
        own = Moments(mean[self.live], covariance[np.ix_(self.live, self.live)])
        chances = chances_of_best(own, self.live.index(self.leader))
        return dict(zip(self.live, chances.tolist(), strict=True))

    def gap(self, slot: int, other: int) -> tuple[float, float]:
        """By how much one variant is expected to beat another, as a log ratio, and its error."""
        mean, cov = self.posterior
        variance = cov[slot, slot] + cov[other, other] - 2 * cov[slot, other]
        return float(mean[slot] - mean[other]), math.sqrt(max(variance, 1e-12))


class Estimates:
    """In conversions or in revenue per visit."""

    def __init__(
        self,
        tally: Tally,
        experiment: Experiment,
        revenue: bool,
        segments: Mapping[str, Tally] | None = None,
    ) -> None:
        """`segments` is from `by_segment`. Without it, nothing depends on the visitor."""
        self._experiment, self._outcomes = experiment, "order values" if revenue else "conversions"
        self.revenue, self._tally, self._segments = revenue, tally, segments or {}

    @cached_property
    def features(self) -> dict[int, FeatureEstimate]:
        """By feature slot, in the order of the file."""
        segments = dict(self._segments)
        everyone = segments.pop(EVERYONE, {})
        if not self._likelihood.hits.any():
            segments = {}
        tastes = Heterogeneity(segments, everyone, self._experiment, self.revenue)
        return {f: self._feature(f, tastes) for f in self._experiment.live_features.values()}

    @cached_property
    def as_served(self) -> dict[int, Moments]:
        """Each feature's `as_served`, which is all that a lift needs and far quicker to get."""
        features = self._experiment.features
        return {f: shrink(pooled, features[f].control) for f, pooled in self._pooled.items()}

    @cached_property
    def _pooled(self) -> dict[int, Moments]:
        """Each feature's log effects against its control, before any shrinking."""
        (mean, covariance), found = self._likelihood.posterior(), {}
        for f in self._experiment.live_features.values():
            feature, start = self._experiment.features[f], int(self._experiment.starts[f])
            own = slice(start, start + len(feature.variants))
            found[f] = against(Moments(mean[own], covariance[own, own]), feature.control)
        return found

    @cached_property
    def _likelihood(self) -> Likelihood:
        return fit(self._tally, self._experiment, self.revenue)

    def _feature(self, f: int, tastes: Heterogeneity) -> FeatureEstimate:
        feature, start = self._experiment.features[f], int(self._experiment.starts[f])
        control, live = feature.control, list(feature.live.values())
        own = slice(start, start + len(feature.variants))
        pooled = self._pooled[f]
        correction, may_depend = tastes.correction(f)
        shift, spread = against(correction, control)
        # A variant that is only for some visitors has its effect among those.
        general = np.array([(f, s) not in self._limited for s in range(len(feature.variants))])
        whole = Moments(
            pooled.mean + shift * general, pooled.covariance + spread * np.outer(general, general)
        )
        posterior = shrink(whole, control)
        effects, readings = {}, {}
        for slot in set(range(len(feature.variants))) - {control}:
            variance = float(whole.covariance[slot, slot])
            if reason := self._too_little(start + slot, start + control, variance):
                effects[slot] = Lift(reason=reason)
                continue
            share = self._share_won(start + slot, start + control)
            trial = Trial.like(float(whole.mean[slot]), variance, share)
            readings[slot] = reading = read([trial], EFFECT_TEST.among(len(live) - 1))
            posterior.mean[slot] = min(max(posterior.mean[slot], reading.low), reading.high)
            effects[slot] = self._effect(
                start + slot, start + control, reading, posterior.mean[slot]
            )
        leader, dependence = None, None
        if self._likelihood.hits[own].sum() >= FEWEST_HITS - 0.5:
            known = [slot for slot in live if slot in readings]
            leader = max([control, *(known or live)], key=posterior.mean.__getitem__)
            dependence = tastes.dependence(f, leader)
        return FeatureEstimate(
            live,
            effects,
            readings,
            posterior,
            self.as_served[f],
            leader,
            dependence,
            may_depend,
            tastes.is_proven(f),
            tastes.personalised(f),
        )

    @cached_property
    def _limited(self) -> set[tuple[int, int]]:
        rules = self._experiment.definition.rules
        named = [pair for rule in rules if rule.only for pair in (rule.variant or {}).items()]
        return {self._experiment.slots(feature, variant, "rules") for feature, variant in named}

    def _too_little(self, variant: int, control: int, variance: float) -> str | None:
        both = [variant, control]
        if self._likelihood.sizes[both].min() < FEWEST_VISITORS - 1e-6:
            return "too few visitors so far"
        if self._likelihood.hits[both].sum() < FEWEST_HITS - 0.5 or variance > WIDEST_ERROR**2:
            return f"too few {self._outcomes} so far"
        return None

    def _share_won(self, variant: int, control: int) -> float:
        """Of the conversions in the two's own pair. It says which side the uncertainty is on."""
        exposures, mode = self._likelihood.exposures, self._likelihood.mode
        own = exposures[variant, control] * math.exp(mode[variant] - mode[control])
        other = exposures[control, variant]
        return min(0.99, max(0.01, float(own / (own + other)))) if own else 0.5

    def _effect(self, variant: int, control: int, reading: Reading, estimate: float) -> Lift:
        ratios = [math.expm1(value) for value in (estimate, reading.low, reading.high)]
        baseline, visits = (
            float(self._likelihood.rates[control]),
            float(self._likelihood.visits[variant]),
        )
        extra = Interval(*(visits * baseline * ratio for ratio in ratios))
        effect, low, high = ratios
        return Lift(
            effect, low, high, reading.verdict, None, baseline * (1 + effect), baseline, extra
        )

    def best_page(self, allowed: Allowed) -> Pages | None:
        """The leaders or, where the rules forbid that page, the allowed one that is worth most."""
        if all(feature.leader is None for feature in self.features.values()):
            return None
        experiment, page = self._experiment, self._experiment.control.copy()
        worth = np.zeros((len(experiment.sizes), max(experiment.sizes)))
        worth[np.arange(len(worth)), page] = 1e-12  # where nothing is known, keep the control
        for f, feature in self.features.items():
            if feature.leader is not None:
                mean = feature.posterior.mean
                worth[f, : len(mean)] = np.minimum(mean, mean[feature.leader] - 1e-9)
                worth[f, feature.leader] = mean[feature.leader]
        for block in allowed.blocks:
            features = list(block.features)
            page[features] = block.options[worth[features, block.options].sum(axis=1).argmax()]
        return page

    def page_lift(self, page: Pages) -> Lift:
        """Of showing everyone this page, over the control page, if the features' effects multiply.

        The effects' intervals are joined by the method of variance estimates recovery (Zou and
        Donner, 2008), so the page's never disagrees with theirs.
        """
        shown = [own.effects.get(int(page[f])) for f, own in self.features.items()]
        effects = [effect for effect in shown if effect]
        if not effects:
            return Lift(0.0, 0.0, 0.0, "unclear")
        if len(effects) == 1 or any(effect.estimate is None for effect in effects):
            return min(effects, key=lambda effect: effect.estimate is not None)
        logs = np.log1p(np.array([[own.estimate, own.low, own.high] for own in effects], float))
        mean, (below, above) = logs[:, 0].sum(), np.linalg.norm(logs[:, 1:] - logs[:, :1], axis=0)
        estimate, low, high = map(math.expm1, (mean, mean - below, mean + above))
        return Lift(estimate, low, high, verdict_of(low, high))

    def control_cost(self) -> float:
        """What was lost, outside the holdout, by showing controls in place of better variants."""
        lost = 0.0
        for f, feature in self.features.items():
            start = int(self._experiment.starts[f])
            control = start + self._experiment.features[f].control
            for slot in feature.readings:
                if side := self._likelihood.pairs.get((control, start + slot)):
                    lost += side.wy * math.expm1(max(0.0, feature.as_served.mean[slot]))
        return max(0.0, lost)
