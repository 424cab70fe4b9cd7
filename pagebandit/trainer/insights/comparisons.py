"""How the variants compare among some visitors, by the very estimates that a report uses.

The heat map and the rules both come from here, so neither can contradict the other.
"""

import math
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.evidence.estimates import Estimates, FeatureEstimate
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.explain.insights import Cell, Estimate
from pagebandit.model.explain.reported import LEAST_SHARE, Reported
from pagebandit.model.stats.contrasts import Showings
from pagebandit.model.stats.tally import Tally, negated, total
from pagebandit.trainer.insights.sample import Sample

CREDIBLE = 1.96  # standard deviations on either side hold 95% of a posterior
ByFeature: TypeAlias = dict[int, FeatureEstimate]


class Comparer:
    def __init__(self, sample: Sample, step: int, reported: Reported) -> None:
        self._sample, self._reported = sample, reported
        self._showings = Showings(
            sample.experiment,
            np.full(len(sample), step),
            sample.pages,
            _chances(sample),
            signs=1.0 - sample.held,
            converted=sample.converted,
            values=sample.labels.values,
        )
        self._tallies: dict[bytes, Tally] = {}

    def among(self, members: Array) -> ByFeature:
        found = self._estimates(self._tally(members))
        return self._as_reported(found) if members.all() else found

    def elsewhere(self, members: Array) -> ByFeature:
        everyone = self._tally(np.ones(len(members), bool))
        return self._estimates(total([everyone, negated(self._tally(members))]))

    def cells(self, members: Array, differs: Array) -> list[Cell]:
        """A row of the heat map. `differs` is (columns,) bool."""
        sample, found, cells = self._sample, self.among(members), []
        visits = np.count_nonzero(sample.shown[members], axis=0).tolist()
        for column, count, flag in zip(sample.columns, visits, differs.tolist(), strict=True):
            own = found[column.feature_slot]
            lift = over_the_others(own, column.slot)
            best = lift is not None and own.leader == column.slot
            effect = Estimate.of(own.effects.get(column.slot))
            cells.append(Cell(column.feature, column.variant, count, lift, flag, effect, best))
        return cells

    def _tally(self, members: Array) -> Tally:
        if (key := np.packbits(members).tobytes()) not in self._tallies:
            self._tallies[key] = self._showings.of_variants(np.flatnonzero(members))
        return self._tallies[key]

    def _estimates(self, tally: Tally) -> ByFeature:
        return Estimates(tally, self._sample.experiment, self._sample.by_revenue).features

    def _as_reported(self, found: ByFeature) -> ByFeature:
        """Everyone's effects are the report's, which also allow for who was shown what."""
        reported = self._reported
        if reported.settled < LEAST_SHARE * len(self._sample):
            return found
        for f, own in found.items():
            feature = self._sample.experiment.features[f]
            name, slots = feature.name, feature.live
            if (answer := reported.answers.get(name)) and answer.leader in slots:
                effects = {slots[v]: e for v, e in reported.effects[name].items() if v in slots}
                for slot, effect in effects.items():
                    own.posterior.mean[slot] = math.log1p(effect.estimate or 0.0)
                found[f] = replace(own, effects=own.effects | effects, leader=slots[answer.leader])
        return found


def over_the_others(found: FeatureEstimate, slot: int) -> Estimate | None:
    """A variant's lift over the average of those others of its feature that have been measured."""
    measured = [s for s in found.live if s not in found.effects or found.effects[s].low is not None]
    if slot not in measured or len(measured) < 2:
        return None
    weights = np.zeros(len(found.posterior.mean))
    weights[measured], weights[slot] = -1 / (len(measured) - 1), 1
    gap, variance = weights @ found.posterior.mean, weights @ found.posterior.covariance @ weights
    reach = CREDIBLE * math.sqrt(variance)
    return Estimate(*(math.expm1(gap + shift) for shift in (0, -reach, reach)))


def _chances(sample: Sample) -> Array:
    """An imported visit has each unshown variant's even chance times its weight w. With 2 − w times
    that chance for the shown one, the tallies take its variance to grow with w², as it does."""
    chances, experiment = sample.chances.copy(), sample.experiment
    rows = np.flatnonzero(sample.groups == IMPORTED)
    for f in np.unique(sample.features):
        count = len(experiment.features[f].live)
        shown = rows, experiment.starts[f] + sample.pages[rows, f]
        chances[shown] = 2 / count - (1 - chances[shown]) / (count - 1)
    return chances
