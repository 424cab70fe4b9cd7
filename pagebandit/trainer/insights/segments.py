"""The segments that an analysis speaks of, and in which of them a variant stands out."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.conditions import Conditions
from pagebandit.model.explain.descriptions import describe, spell
from pagebandit.model.explain.insights import EVERYONE
from pagebandit.model.explain.parts import Cuts, Part
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.contrast import WORTH_TESTING
from pagebandit.trainer.insights.forest import Lead
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.sample import Sample

MOST_APART = 0.15


class AnalysedSegment(Struct, frozen=True):
    name: str
    others: str  # what to call everyone else
    kind: Literal["everyone", "named", "discovered"]
    conditions: Conditions
    members: Array  # (visits,) bool
    fair: Array  # (visits,) bool: those that played no part in choosing it
    prior: float  # its share among all those of its kind that could have been spoken of
    reported_as: str | None = None  # its name in the report, which may have it too


def declared(sample: Sample) -> list[AnalysedSegment]:
    """Everyone, and the named segments as they are defined today, also for older visits."""
    everyone, experiment = np.ones(len(sample), bool), sample.experiment
    found = [AnalysedSegment(EVERYONE, "nobody", "everyone", {}, everyone, everyone, 1.0, EVERYONE)]
    for slot, holds in experiment.segments.items():
        field = experiment.fields[slot]
        members = np.fromiter(map(holds, sample.contexts), bool, len(sample))
        names, prior = (field.name, f"not ({field.name})"), 1 / len(experiment.segments)
        conditions = field.segment or {}
        found.append(
            AnalysedSegment(*names, "named", conditions, members, everyone, prior, field.name)
        )
    return found


def discovered(leads: Iterable[Lead], cuts: Cuts) -> list[AnalysedSegment]:
    return [replace(of_part(lead.part, cuts), fair=lead.unseen, prior=lead.prior) for lead in leads]


def of_part(part: Part, cuts: Cuts) -> AnalysedSegment:
    name = describe(conditions := cuts.conditions(part))
    opposite, members = cuts.opposite(part), cuts.members(part)
    others = describe(cuts.conditions(opposite)) if opposite else f"not ({name})"
    everyone = np.ones(len(members), bool)
    return AnalysedSegment(name, others, "discovered", conditions, members, everyone, 1.0)


def by_value(parts: Sequence[Part], fields: Collection[str], cuts: Cuts) -> list[AnalysedSegment]:
    """A segment for every value of these fields, and of those that the parts name.

    A number is divided wherever one of the parts divides it.
    """
    found = []
    for at, cut in enumerate(cuts.cuts):
        named = [codes for part in parts for field, codes in part if field == at]
        if cut.ordered and named:
            ends = {1, len(cut.values) + 1, *(min(c) for c in named), *(max(c) + 1 for c in named)}
            ranges = [frozenset(range(*pair)) for pair in pairwise(sorted(ends))]
            found += [of_part(((at, codes),), cuts) for codes in ranges]
        elif not cut.ordered and (named or cut.field in fields):
            for code, value in enumerate(cut.values, 1):
                audience = of_part(((at, frozenset([code])),), cuts)
                found.append(replace(audience, reported_as=f"{cut.field}={spell(value)}"))
    return found


def with_distinct(
    listed: Sequence[AnalysedSegment], more: Iterable[AnalysedSegment]
) -> list[AnalysedSegment]:
    """The listed ones, and those others that are not nearly the same as one before them."""
    kept = list(listed)
    for one in more:
        if not any(alike(one.members, other.members) for other in kept):
            kept.append(one)
    return kept


def alike(some: Array, others: Array) -> bool:
    """Whether they differ in few visits, compared with those inside both, and outside both."""
    smaller = min(np.count_nonzero(some & others), np.count_nonzero(~(some | others)))
    return bool(np.count_nonzero(some ^ others) <= MOST_APART * smaller)


def differing(
    audiences: Sequence[AnalysedSegment], sample: Sample, preferences: Preferences
) -> Array:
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
