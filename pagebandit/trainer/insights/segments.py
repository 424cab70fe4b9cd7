"""The segments that an analysis speaks of, and how each variant does in them."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.conditions import Conditions
from pagebandit.model.descriptions import describe
from pagebandit.model.insights import EVERYONE, Cell
from pagebandit.model.parts import Cuts
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.baseline import Baseline
from pagebandit.trainer.insights.contrast import Contrast
from pagebandit.trainer.insights.forest import Lead
from pagebandit.trainer.insights.lifts import lift
from pagebandit.trainer.insights.sample import Sample

MOST_APART = 0.15


class Audience(Struct, frozen=True):
    name: str
    kind: Literal["everyone", "named", "discovered"]
    conditions: Conditions
    members: Array  # (visits,) bool
    fair: Array  # (visits,) bool: those that played no part in choosing it


def declared(sample: Sample) -> list[Audience]:
    """Everyone, and the named segments as they are defined today, also for older visits."""
    everyone, experiment = np.ones(len(sample), bool), sample.experiment
    found = [Audience(EVERYONE, "everyone", {}, everyone, everyone)]
    for slot, holds in experiment.segments.items():
        field = experiment.fields[slot]
        members = np.fromiter(map(holds, sample.contexts), bool, len(sample))
        found.append(Audience(field.name, "named", field.segment or {}, members, everyone))
    return found


def discovered(leads: Iterable[Lead], sample: Sample, cuts: Cuts) -> list[Audience]:
    found = []
    for part, lead in {lead.part: lead for lead in leads}.items():
        conditions = cuts.conditions(part)
        found.append(
            Audience(describe(conditions), "discovered", conditions, lead.members, sample.checking)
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


def differing(audiences: Sequence[Audience], sample: Sample, baseline: Baseline) -> Array:
    """(audiences, columns) bool: where a variant does better or worse than for the others."""
    found = np.zeros((len(audiences), len(sample.columns)), bool)
    tests = 2 * (len(audiences) - 1) * sum(not column.mirrors for column in sample.columns)
    for row, audience in enumerate(audiences[1:], 1):
        members, fair = audience.members, audience.fair
        contrast = Contrast(sample.luck[fair], baseline.residuals[fair], baseline.variances[fair])
        for at, score in enumerate(contrast.scores(members[fair])):
            if sample.columns[at].mirrors:
                found[row, at] = found[row, at - 1]
            elif abs(score) > 2:
                luck, level = sample.luck[:, at], budget.CELLS / tests
                pattern = np.sign(score) * members * luck
                found[row, at] = baseline.test(pattern, [members, luck], fair, level) is not None
    return found


def cells(audience: Audience, sample: Sample, differs: Array) -> list[Cell]:
    rows = audience.members & audience.fair
    visits, converted = sample.shown[rows].sum(axis=0), sample.converted[rows]
    return [
        Cell(column.feature, column.variant, int(count), lift(luck, converted), bool(flag))
        for column, count, luck, flag in zip(
            sample.columns, visits, sample.luck[rows].T, differs, strict=True
        )
    ]
