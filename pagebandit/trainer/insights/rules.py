"""Rules: which variant is best for whom, in parts of the audience that do not overlap.

A finding says only that a variant does better for some visitors than for others, and findings may
overlap. So a feature's findings are used to divide the audience, as a decision tree would, and each
part gets the variant that is clearly best in it. A value of a field whose own visitors do not
bear that out is left out of the rule.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.advice.favourites import favourite_of
from pagebandit.model.arrays import Array
from pagebandit.model.evidence.estimates import FeatureEstimate
from pagebandit.model.experiment.conditions import Conditions
from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import FoundRule
from pagebandit.model.explain.parts import SHARE_BY_FIELDS, Cuts, Part
from pagebandit.model.formatting import lift
from pagebandit.model.stats.report import Favourite
from pagebandit.trainer.insights.comparisons import Comparer, over_the_others
from pagebandit.trainer.insights.findings import Finding
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.insights.segments import AnalysedSegment

# A doubt is the chance that a part's leader is not its best variant. More is tolerated where a
# stricter test has passed already: in a finding's own part, and for one value within a clear part.
DOUBT, DOUBT_OF_A_FINDING, DOUBT_OF_A_MEMBER = 0.05, 0.1, 0.5
# For a value that stands alone. Where a field has many, they share the second figure instead.
DOUBT_OF_A_VALUE, DOUBT_OF_ALL_VALUES = 0.1, 0.3
NEARLY_ALL = 0.95  # of the visitors. A variant that is best for so many is a winner, not a rule.


class Leaf(Struct, frozen=True):
    part: Part
    slot: int  # of the variant that is best in it


def find_rules(
    findings: Sequence[Finding], sample: Sample, cuts: Cuts, comparer: Comparer
) -> list[tuple[FoundRule, Part]]:
    """`findings` are those that are pinned on their variant, the strongest first."""
    found = []
    for f in dict.fromkeys(sample.features.tolist()):
        own = [one for one in findings if sample.features[one.lead.column] == f]
        claims = [Leaf(one.lead.part, sample.columns[one.lead.column].slot) for one in own]
        leaves = _Tree(f, cuts, comparer).leaves(claims)
        shares = [cuts.members(leaf.part).mean() if leaf.part else 1.0 for leaf in leaves]
        if len({leaf.slot for leaf in leaves}) == 1 and sum(shares) > NEARLY_ALL:
            continue
        for leaf in leaves:
            who = cuts.conditions(leaf.part), cuts.members(leaf.part)
            rule = _rule(*who, f, leaf.slot, sample, comparer)
            found.append((replace(rule, p_value=min(one.p_value for one in own)), leaf.part))
    return found


def further_rules(
    known: Sequence[tuple[FoundRule, Array]],
    rows: Sequence[tuple[AnalysedSegment, Array]],
    favourites: Mapping[int, Sequence[Favourite]],
    sample: Sample,
    comparer: Comparer,
) -> Iterator[FoundRule]:
    """For rows of the heat map that no rule covers yet, in features that depend on the visitor.

    A row's leader gets a rule if its cell differs beyond doubt, or if the report's own test names
    it too. `known` are rules with their members, and `rows` are segments with their `differs`.
    """
    for name, f in sample.experiment.live_features.items():
        taken = [members for rule, members in known if rule.feature == name]
        if not (taken or favourites.get(f)):
            continue
        covered = np.any([np.zeros(len(sample), bool), *taken], axis=0)
        fields = {field for rule, _ in known if rule.feature == name for field in rule.conditions}
        for audience, differs in rows:
            # A row names one field, and would hide what a rule of several says of its visitors.
            if (audience.members & covered).any() or fields - audience.conditions.keys():
                continue
            slot, doubt = _leader(comparer.among(audience.members)[f])
            at = [c.feature_slot == f and c.slot == slot for c in sample.columns]
            named = favourite_of(audience.conditions, favourites.get(f, []))
            reported = named and sample.experiment.features[f].live.get(named.variant) == slot
            if slot is not None and doubt <= DOUBT_OF_A_FINDING and (differs[at].any() or reported):
                covered |= audience.members
                yield _rule(audience.conditions, audience.members, f, slot, sample, comparer)


def _leader(found: FeatureEstimate) -> tuple[int | None, float]:
    """The leader's slot, and the chance that another variant is better."""
    if found.leader is None or over_the_others(found, found.leader) is None:
        return None, 1.0
    # A variant that these visitors were never shown, as by a rule, is no rival.
    unseen = [slot for slot, effect in found.effects.items() if effect.low is None]
    rivals = 1 - sum(found.chances.get(slot, 0.0) for slot in unseen)
    return found.leader, 1 - found.chances[found.leader] / rivals


def _rule(
    conditions: Conditions, members: Array, f: int, slot: int, sample: Sample, comparer: Comparer
) -> FoundRule:
    feature, who = sample.experiment.features[f], describe(conditions)
    variant = feature.variants[slot].name
    here = over_the_others(comparer.among(members)[f], slot)
    elsewhere = over_the_others(comparer.elsewhere(members)[f], slot)
    text = f"IF {who} THEN {feature.name} = {variant} does best"
    if here:
        text += f": {lift(here.estimate, 0)} over the other variants"
        text += f", against {lift(elsewhere.estimate, 0)} elsewhere" if elsewhere else ""
    return FoundRule(
        text=text,
        description=who,
        conditions=conditions,
        feature=feature.name,
        variant=variant,
        share=float(members.mean()),
        checked_on=int(members.sum()),
        lift=here,
        lift_elsewhere=elsewhere,
    )


class _Tree:
    """Of one feature."""

    def __init__(self, f: int, cuts: Cuts, comparer: Comparer) -> None:
        self._f, self._cuts, self._comparer = f, cuts, comparer

    def leaves(self, findings: Sequence[Leaf]) -> list[Leaf]:
        parts: list[Part] = [()]
        for finding in findings:
            parts = [piece for part in parts for piece in self._divided(part, finding.part)]
        found = [leaf for part in parts if part for leaf in self._decided(part, findings)]
        return self._merged(found)

    def _divided(self, part: Part, by: Part) -> list[Part]:
        """The piece of a part that is inside another, and pieces that make up what is outside."""
        inside, pieces = dict(part), []
        for at, codes in by:
            cut = self._cuts.cuts[at]
            own = inside.get(at, cut.known)
            if not own & codes:
                return [part]
            left = own - codes
            below = frozenset(code for code in left if cut.ordered and code < min(codes))
            pieces += [inside | {at: side} for side in (below, left - below) if side]
            inside[at] = own & codes
        if len(inside) > len(SHARE_BY_FIELDS):  # A rule of more fields could not be read.
            return [part]
        return [tuple(sorted(piece.items())) for piece in (inside, *pieces)]

    def _decided(self, part: Part, findings: Sequence[Leaf]) -> Iterator[Leaf]:
        """The part with its best variant, but for values that disagree, which may stand alone."""
        leader, doubt = self._best(part)
        found = leader is not None and Leaf(part, leader) in findings
        clear = doubt <= (DOUBT_OF_A_FINDING if found else DOUBT)
        kept = dict(part)
        for at, codes in part:
            if self._cuts.cuts[at].ordered or len(codes) == 1 or not all(kept.values()):
                continue
            agreeing, alone_doubt = set(), min(DOUBT_OF_A_VALUE, DOUBT_OF_ALL_VALUES / len(codes))
            for code in sorted(codes):
                alone = tuple(sorted((kept | {at: frozenset([code])}).items()))
                own, own_doubt = self._best(alone)
                if clear and own == leader and own_doubt <= DOUBT_OF_A_MEMBER:
                    agreeing.add(code)
                elif own is not None and own_doubt <= alone_doubt:
                    yield Leaf(alone, own)
            kept[at] = frozenset(agreeing)
        if clear and leader is not None and all(kept.values()):
            yield Leaf(tuple(sorted(kept.items())), leader)

    def _best(self, part: Part) -> tuple[int | None, float]:
        return _leader(self._comparer.among(self._cuts.members(part))[self._f])

    def _merged(self, leaves: list[Leaf]) -> list[Leaf]:
        """Joins leaves that have the same variant and differ in one field, until none do."""
        for one, other in combinations(leaves, 2):
            if one.slot == other.slot and (part := self._union(one.part, other.part)) is not None:
                rest = [leaf for leaf in leaves if leaf not in (one, other)]
                return self._merged([Leaf(part, one.slot), *rest])
        return leaves

    def _union(self, one: Part, other: Part) -> Part | None:
        mine, theirs = dict(one), dict(other)
        differing = [at for at in mine if mine[at] != theirs.get(at)]
        if mine.keys() != theirs.keys() or len(differing) != 1:
            return None
        cut = self._cuts.cuts[at := differing[0]]
        codes = mine[at] | theirs[at]
        if codes == cut.known:  # No condition is left, unless some visitors have no such value.
            return tuple((a, own) for a, own in one if a != at) if cut.codes.all() else None
        if cut.ordered and max(codes) - min(codes) >= len(codes):
            return None
        return tuple(sorted((mine | {at: codes}).items()))
