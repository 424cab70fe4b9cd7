"""The segments that an analysis speaks of, and how each variant does in them."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.conditions import Conditions
from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import EVERYONE, Cell
from pagebandit.model.explain.parts import Cuts
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.contrast import WORTH_TESTING
from pagebandit.trainer.insights.forest import Lead
from pagebandit.trainer.insights.lifts import lift
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.sample import Sample

MOST_APART = 0.15


class Audience(Struct, frozen=True):
    name: str
    others: str  # what to call everyone else
    kind: Literal["everyone", "named", "discovered"]
    conditions: Conditions
    members: Array  # (visits,) bool
    fair: Array  # (visits,) bool: those that played no part in choosing it
    prior: float  # its share among all those of its kind that could have been spoken of


def declared(sample: Sample) -> list[Audience]:
    """Everyone, and the named segments as they are defined today, also for older visits."""
    everyone, experiment = np.ones(len(sample), bool), sample.experiment
    found = [Audience(EVERYONE, "nobody", "everyone", {}, everyone, everyone, 1.0)]
    for slot, holds in experiment.segments.items():
        field = experiment.fields[slot]
        members = np.fromiter(map(holds, sample.contexts), bool, len(sample))
        names, prior = (field.name, f"not ({field.name})"), 1 / len(experiment.segments)
        found.append(Audience(*names, "named", field.segment or {}, members, everyone, prior))
    return found


def discovered(leads: Iterable[Lead], cuts: Cuts) -> list[Audience]:
    found = []
    for lead in leads:
        name = describe(conditions := cuts.conditions(lead.part))
        opposite = cuts.opposite(lead.part)
        others = describe(cuts.conditions(opposite)) if opposite else f"not ({name})"
        found.append(
            Audience(name, others, "discovered", conditions, lead.members, lead.unseen, lead.prior)
        )
    return found


def distinct(audiences: Iterable[Audience]) -> list[Audience]:
    """Without those discovered ones that have nearly the same members as one before them."""
    kept: list[Audience] = []
    for one in audiences:
        if one.kind != "discovered" or not any(alike(one.members, k.members) for k in kept):
            kept.append(one)
    return kept


def alike(some: Array, others: Array) -> bool:
    """Whether they differ in few visits, compared with those inside both, and outside both."""
    smaller = min(np.count_nonzero(some & others), np.count_nonzero(~(some | others)))
    return bool(np.count_nonzero(some ^ others) <= MOST_APART * smaller)


def differing(audiences: Sequence[Audience], sample: Sample, preferences: Preferences) -> Array:
    """(audiences, columns) bool: where a variant does better or worse than for the others."""
    found = np.zeros((len(audiences), len(sample.columns)), bool)
    tests = 2 * (len(audiences) - 1) * sum(not column.mirrors for column in sample.columns)
    for row, audience in enumerate(audiences[1:], 1):
        for at, score in enumerate(preferences.contrast.scores(audience.members)):
            if sample.columns[at].mirrors:
                found[row, at] = found[row, at - 1]
            elif abs(score) >= WORTH_TESTING:
                better = audience.members == (score > 0)
                p_value = preferences.test(better, at, audience.fair, budget.CELLS / tests)
                found[row, at] = p_value is not None and preferences.pinned(better, at)
    return found


def cells(audience: Audience, sample: Sample, differs: Array) -> list[Cell]:
    rows = audience.members & audience.fair
    visits, converted = sample.shown[rows].sum(axis=0), sample.converted[rows]
    return [
        Cell(column.feature, column.variant, int(count), lift(centred, converted), bool(flag))
        for column, count, centred, flag in zip(
            sample.columns, visits, sample.centred[rows].T, differs, strict=True
        )
    ]
