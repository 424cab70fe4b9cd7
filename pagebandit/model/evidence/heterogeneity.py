"""Whether a feature's effects depend on the visitor, and what they then are for the whole audience.

A learner that personalises shows a variant mostly to those who like it, so its measured effect is
theirs. Each field divides the audience into segments. A random-effects model of the segments gives
a Bayes factor for the field, and post-stratification gives the effect for everyone. The fields are
averaged by their posterior probabilities, so nothing jumps when one becomes certain.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.evidence.bradley_terry import VAGUE_PRECISION, Likelihood, Moments, fit
from pagebandit.model.evidence.shrinkage import blend
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.stats.tally import CONTRASTS, Tally, negated, total

# How far segments' log effects may lie from the feature's own. The first stands for "not at all".
SPREADS = np.array([1e-3, 0.15, 0.3, 0.6])
LARGE_SPREAD = 0.3  # a smaller taste would cost more to prove than it is worth
PRIOR_ODDS = 0.1  # that a given field matters to a given feature
FALSE_DEPENDENCE = 0.05  # the chance that a report ever shows one, where there is none
SURE = 0.95  # that a segment's own leader beats the overall one
REST = "rest"  # the key of the visitors who are in none of a field's segments


class Preference(Struct, frozen=True):
    """What one segment does best with."""

    segment: str  # its key, or `REST`
    share: float  # of the visits
    leader: int  # a variant slot: the overall leader, unless another is surely better here
    gain: float  # of that variant over the overall leader, as a relative difference
    likely: bool  # that variant is the likeliest best here, and not only the one to fall back on


class Dependence(Struct, frozen=True):
    """Some of a field's segments surely do better with a variant of their own."""

    field: int  # its slot; that of a flag, for a named segment
    preferences: list[Preference]  # they do not overlap, and cover everyone
    gain: float  # of giving each their own over giving all the overall leader


class _Segment(Struct, frozen=True):
    key: str
    likelihood: Likelihood
    rough: Array  # (slots,) its effects, by which other features are held still


class _Stratified(Struct, frozen=True):
    """One feature under one field. The first axis is that of `SPREADS`."""

    field: int
    segments: list[_Segment]
    visits: Array  # (segments, variants)
    log_factors: Array
    means: Array  # (spreads, variants), for the whole audience
    covariances: Array
    own_means: Array  # (spreads, segments, variants)
    own_covariances: Array
    levels: Array  # (spreads, segments): each one's worth, were its effects zero

    @property
    def log_factor(self) -> float:
        return float(np.logaddexp.reduce(self.log_factors[1:]) - math.log(len(SPREADS) - 1))


class Heterogeneity:
    def __init__(
        self, segments: Mapping[str, Tally], everyone: Tally, experiment: Experiment, revenue: bool
    ) -> None:
        self._experiment = experiment
        self._fields: dict[int, list[_Segment]] = {}
        by_field: dict[int, dict[str, Tally]] = defaultdict(dict)
        for key, tally in segments.items():
            if CONTRASTS in tally and CONTRASTS in everyone:
                by_field[int(key.partition("=")[0])][key] = tally
        for field, parts in by_field.items():
            parts[REST] = total([everyone, *map(negated, parts.values())])
            found = [_segment(key, own, experiment, revenue) for key, own in parts.items()]
            if len(kept := [one for one in found if one.likelihood.visits.any()]) > 1:
                self._fields[field] = kept
        self._stratified: dict[int, list[_Stratified]] = {}

    def _by_field(self, feature: int) -> list[_Stratified]:
        if feature not in self._stratified:
            start = int(self._experiment.starts[feature])
            own = slice(start, start + self._experiment.sizes[feature])
            self._stratified[feature] = [
                _stratify(field, segments, own)
                for field, segments in self._fields.items()
                if any(segment.likelihood.rates[own].any() for segment in segments)
            ]
        return self._stratified[feature]

    def correction(self, feature: int) -> tuple[Moments, float]:
        """What to add to the feature's pooled effects and their covariance to make them hold for
        the whole audience, and the probability that some field matters much to it."""
        size, fields = self._experiment.sizes[feature], self._by_field(feature)
        odds = math.log(PRIOR_ODDS / (len(SPREADS) - 1))
        found, weights = blend(
            np.concatenate([[0.0], *(odds + one.log_factors[1:] for one in fields)]),
            np.vstack([np.zeros(size), *(one.means[1:] - one.means[0] for one in fields)]),
            np.vstack(
                [
                    np.zeros((1, size, size)),
                    *(one.covariances[1:] - one.covariances[0] for one in fields),
                ]
            ),
        )
        large = np.tile(SPREADS[1:] >= LARGE_SPREAD, len(fields))
        return found, float(weights[1:][large].sum())

    def _proven(self, feature: int) -> _Stratified | None:
        """A Bayes factor is a valid test at any look. It must outweigh all that were tried."""
        fields = self._by_field(feature)
        best = max(fields, key=lambda one: one.log_factor, default=None)
        tried = len(fields) * len(self._experiment.live_features)
        return best if best and best.log_factor >= math.log(tried / FALSE_DEPENDENCE) else None

    def personalised(self, feature: int) -> float:
        """The largest share of visits that got another variant than if a field had been ignored."""
        shares = [one.visits / one.visits.sum() for one in self._by_field(feature)]
        apart = [own - np.outer(own.sum(axis=1), own.sum(axis=0)) for own in shares]
        return max((float(np.abs(own).sum() / 2) for own in apart), default=0.0)

    def is_proven(self, feature: int) -> bool:
        """That the effects differ between segments, whether or not the best variant does."""
        return self._proven(feature) is not None

    def dependence(self, feature: int, leader: int) -> Dependence | None:
        if (best := self._proven(feature)) is None:
            return None
        live, spread = list(self._experiment.features[feature].live.values()), 1
        spread += int(best.log_factors[1:].argmax())
        visits = best.visits.sum(axis=1)
        preferences = []
        for place, segment in enumerate(best.segments):
            mean, cov = best.own_means[spread, place], best.own_covariances[spread, place]
            own = likeliest = max(live, key=mean.__getitem__)
            gap = float(mean[own] - mean[leader])
            error = math.sqrt(max(0.0, cov[own, own] + cov[leader, leader] - 2 * cov[own, leader]))
            if gap <= NormalDist().inv_cdf(SURE) * error:
                own, gap = leader, 0.0
            share = float(visits[place] / visits.sum())
            preferences.append(
                Preference(segment.key, share, own, math.expm1(gap), own == likeliest)
            )
        worth = best.levels[spread] * np.exp(best.own_means[spread, :, leader])
        # The gain is the expected one, so segments whose own leader is not yet sure count too.
        gaps = best.own_means[spread][:, live].max(axis=1) - best.own_means[spread, :, leader]
        gain = float(worth @ np.expm1(gaps) / worth.sum())
        shown = any(preference.gain for preference in preferences)
        return Dependence(best.field, preferences, gain) if shown else None


def _segment(key: str, tally: Tally, experiment: Experiment, revenue: bool) -> _Segment:
    # Where one variant wins every conversion, a likelihood is flat at its own distant peak.
    likelihood = fit(tally, experiment, revenue, precision=SPREADS[-1] ** -2)
    prior = np.eye(len(likelihood.score)) / SPREADS[-2] ** 2
    return _Segment(
        key, likelihood, np.linalg.solve(likelihood.information + prior, likelihood.score)
    )


def _stratify(field: int, segments: list[_Segment], own: slice) -> _Stratified:
    """Axes are (spreads, segments, variants), as far as an array has them."""
    information = np.array([one.likelihood.information[own, own] for one in segments])
    scores = np.array(
        [
            (one.likelihood.score - one.likelihood.information @ one.rough)[own]
            + one.likelihood.information[own, own] @ one.rough[own]
            for one in segments
        ]
    )[..., None]
    eye, precision = np.eye(information.shape[-1]), SPREADS[:, None, None, None] ** -2
    within = np.linalg.inv(information + precision * eye)  # given the feature's own effects
    follows = precision * within  # how a segment's effects move with those
    shared = np.linalg.inv(VAGUE_PRECISION * eye + (follows @ information).sum(axis=1))
    pull = (follows @ scores).sum(axis=1)
    centre = shared @ pull
    fits = (scores * (within @ scores)).sum(axis=(1, 2, 3)) + (pull * centre).sum(axis=(1, 2))
    fits += np.linalg.slogdet(follows)[1].sum(axis=1) + np.linalg.slogdet(shared)[1]
    own_means = (within @ scores + follows @ centre[:, None])[..., 0]
    visits = np.array([one.likelihood.visits[own] for one in segments]) + 1e-9
    worth = (visits * [one.likelihood.rates[own] for one in segments]).sum(axis=1)
    levels = worth * visits.sum(axis=1) / (visits * np.exp(own_means)).sum(axis=-1)
    weights = (worth / worth.sum())[:, None, None]
    whole = (weights * follows).sum(axis=1)
    return _Stratified(
        field,
        segments,
        visits,
        (fits - fits[0]) / 2,
        np.log((levels[..., None] * np.exp(own_means)).sum(axis=1)),
        (weights**2 * within).sum(axis=1) + whole @ shared @ whole.mT,
        own_means,
        within + follows @ shared[:, None] @ follows.mT,
        levels,
    )
