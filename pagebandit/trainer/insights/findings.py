"""Findings: the forest's leads that hold on the visits that it never saw."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.explain.insights import FieldWeight
from pagebandit.model.explain.parts import Cuts, own_fields
from pagebandit.trainer.insights import budget
from pagebandit.trainer.insights.baseline import ODDS, Baseline
from pagebandit.trainer.insights.forest import Forest, Lead
from pagebandit.trainer.insights.preferences import Preferences
from pagebandit.trainer.insights.sample import Sample


class Finding(Struct, frozen=True):
    lead: Lead
    p_value: float
    pinned: bool = False  # on its variant, which makes it a rule; otherwise it is only a segment

    @property
    def evidence(self) -> float:
        """About half its squared standard score. A p-value can be too small for a float."""
        return float(-np.log(self.p_value)) if self.p_value else 2 * self.lead.strength


def confirm_rates(leads: Sequence[Lead], baseline: Baseline) -> list[Finding]:
    """The parts that convert more or less, beyond what those before them account for."""
    found: list[Finding] = []
    for lead in leads:
        known = [finding.lead.members for finding in found]
        level = budget.SEGMENTS / len(leads)
        p_value = baseline.test(lead.sign * lead.members, known, lead.unseen, level, [ODDS])
        if p_value is not None:
            found.append(Finding(lead, p_value))
    return found


def find_preferences(
    forests: Sequence[Forest], preferences: Preferences, sample: Sample
) -> list[Finding]:
    """The parts for which a variant does better. Their `column` is among the sample's.

    A learner stops trying a variant once it is fairly sure, so evidence is too scarce to rest on
    half of it. A lead must hold on the half that its forest never saw, and over all visits it must
    pass at a level that pays for every rule that could have been proposed.
    """
    leads: list[Lead] = []
    for feature in np.unique(sample.features):
        columns = np.flatnonzero(sample.features == feature)
        for forest in forests:
            proposed = forest.leads(preferences.centred[:, columns], preferences.baseline)
            leads += [replace(lead, column=int(columns[lead.column])) for lead in proposed]
    found: list[Finding] = []
    # The best is allowed for before the next, or it would be found again in other words.
    while best := _best(leads, preferences, sample):
        found.append(best)
        preferences = preferences.knowing(terms(best.lead, sample))
    return found


def _best(leads: list[Lead], preferences: Preferences, sample: Sample) -> Finding | None:
    """The likeliest lead that holds, if possible a pinned one. It and those that fail are removed.

    A test takes far longer than a screening, so they are tested in the order of their screenings.
    """

    def promise(lead: Lead) -> float:
        score = max(0.0, preferences.contrast.scores(lead.members)[lead.column])
        return float(score**2 / 2 + np.log(lead.prior))

    leads.sort(key=promise)
    unpinned: list[Finding] = []
    while leads:
        finding = _confirm(leads.pop(), preferences, sample)
        if finding and finding.pinned:
            leads += [other.lead for other in unpinned]
            return finding
        unpinned += [finding] if finding else []
    leads += [other.lead for other in unpinned[1:]]
    return unpinned[0] if unpinned else None


def rule_level(prior: float, sample: Sample) -> float:
    """The share of the budget for one variant, in a part with this prior."""
    return budget.RULES * prior / len(sample.columns)


def _confirm(lead: Lead, preferences: Preferences, sample: Sample) -> Finding | None:
    level = rule_level(lead.prior, sample)
    p_value = preferences.test(lead.members, lead.column, np.ones(len(sample), bool), level)
    if p_value is None or not preferences.holds(lead.members, lead.column, lead.unseen):
        return None
    return Finding(lead, p_value, preferences.pinned(lead.members, lead.column))


def terms(lead: Lead, sample: Sample) -> list[Array]:
    """What a regression needs to allow for a preference."""
    return [lead.members, lead.members & sample.shown[:, lead.column]]


def field_weights(
    sample: Sample,
    cuts: Cuts,
    preferences: Iterable[Finding],
    rates: Iterable[Finding],
    reported: Collection[str],
) -> list[FieldWeight]:
    """Each finding's evidence is divided among its fields, so a field in none has no weight.

    The `reported` fields are those that the report's own test has shown to matter.
    """
    names = [field.name for field in own_fields(sample.experiment).values()]
    weights = np.zeros((len(names), 2))
    for kind, findings in enumerate((preferences, rates)):
        for finding in findings:
            fields = cuts.conditions(finding.lead.part)
            weights[[names.index(name) for name in fields], kind] += finding.evidence / len(fields)
    # The report's test is passed with about as much evidence as the weakest finding has.
    weights[[name in reported for name in names], 0] -= np.log(budget.RULES)
    shares = (weights / np.maximum(weights.sum(axis=0), 1e-9)).tolist()
    found = [FieldWeight(name, *row) for name, row in zip(names, shares, strict=True)]
    return sorted(found, key=lambda weight: (-weight.choice, -weight.rate))
