"""Which visitors are shown to do best with which variant, from the tallies or from an analysis.

The tallies test a few fields at every look. An analysis also searches numbers and combinations of
fields, but only on request. Whichever has found more speaks for a feature.
"""

from collections.abc import Sequence

from pagebandit.model.evidence.estimates import FeatureEstimate
from pagebandit.model.evidence.heterogeneity import REST, Dependence
from pagebandit.model.experiment.conditions import Condition, Conditions
from pagebandit.model.experiment.context import CLEANERS
from pagebandit.model.experiment.experiment import Experiment, Feature
from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import FoundRule
from pagebandit.model.stats.report import Favourite


def favourites(
    experiment: Experiment, f: int, estimate: FeatureEstimate, rules: Sequence[FoundRule]
) -> list[Favourite]:
    """They do not overlap. Empty unless some visitors do better with another than the leader."""
    feature = experiment.features[f]
    if estimate.leader is None:
        return []
    tallied = _tallied(experiment, feature, estimate.dependence) if estimate.dependence else []
    ruled = [
        Favourite(rule.description, rule.conditions, rule.share, rule.variant)
        for rule in rules
        if rule.feature == feature.name and rule.variant in feature.live
    ]

    def exceptions(found: list[Favourite]) -> float:
        return sum(one.share for one in found if feature.live[one.variant] != estimate.leader)

    # The two count different visits, so the same finding has a slightly different share in each.
    best = ruled if exceptions(ruled) > 1.1 * exceptions(tallied) else tallied
    return sorted(best, key=lambda one: (one.conditions is None, -one.share))


def _tallied(experiment: Experiment, feature: Feature, found: Dependence) -> list[Favourite]:
    """The segments with the same leader are named together. Those in doubt are left out."""
    field, listed = experiment.fields[found.field], []
    likely = [preference for preference in found.preferences if preference.likely]
    # The rest is whoever is in none of the segments, so it has a name only if all of those do.
    if len(likely) < len(found.preferences):
        likely = [preference for preference in likely if preference.segment != REST]
    groups = dict.fromkeys((one.leader, one.segment == REST) for one in likely)
    for slot, rest in groups:
        own = [one for one in likely if (one.leader, one.segment == REST) == (slot, rest)]
        share, variant = sum(preference.share for preference in own), feature.variants[slot].name
        if rest:
            listed.append(Favourite("all other visitors", None, share, variant))
        elif field.segment:
            listed.append(Favourite(describe(field.segment), field.segment, share, variant))
        else:
            each = [conditions_of(experiment, one.segment)[field.name] for one in own]
            values = [value for condition in each for value in _listed(condition)]
            conditions: Conditions = {field.name: values if len(values) > 1 else values[0]}
            listed.append(Favourite(describe(conditions), conditions, share, variant))
    return listed


def conditions_of(experiment: Experiment, key: str) -> Conditions:
    """Those of the segment that is tallied under this key."""
    slot, _, text = key.partition("=")
    field = experiment.fields[int(slot)]
    if field.segment:
        return field.segment
    value = CLEANERS[field.kind](text, field.name)
    return {field.name: text if value is None else value}


def favourite_of(segment: Conditions, found: Sequence[Favourite]) -> Favourite | None:
    """The one that covers all of the segment's visitors, if the conditions show that one does."""
    for one in found:
        if one.conditions and _within(segment, one.conditions):
            return one
    named = [one.conditions for one in found if one.conditions]
    if all(_apart(segment, conditions) for conditions in named):
        return next((one for one in found if one.conditions is None), None)
    return None


def _within(some: Conditions, others: Conditions) -> bool:
    def narrower(mine: Condition, theirs: Condition) -> bool:
        values = set(_listed(mine))
        return mine == theirs or (bool(values) and values <= set(_listed(theirs)))

    return all(field in some and narrower(some[field], own) for field, own in others.items())


def _apart(some: Conditions, others: Conditions) -> bool:
    both = [(_listed(some[field]), _listed(others[field])) for field in some.keys() & others.keys()]
    return any(mine and theirs and set(mine).isdisjoint(theirs) for mine, theirs in both)


def _listed(condition: Condition) -> list[str | float | bool]:
    """The values that a condition names. A range names none."""
    if isinstance(condition, list):
        return condition
    return [condition] if isinstance(condition, str | int | float) else []
