"""An experiment as it runs: its definition, and the slots of all that it has ever held.

Features, variants and context fields are known by name. Each keeps the position, or slot, that it
got when it first appeared, so stored pages and learned weights outlive every edit.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr, replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.conditions import Conditions, compile_conditions
from pagebandit.model.experiment.context import CLEANERS, Context, Kind, Value
from pagebandit.model.experiment.definition import Definition, Holdout
from pagebandit.model.experiment.groups import HOLDOUT, GroupSection, shares
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_duration, parse_moment

# The shares that an automatic holdout moves between. Each is tallied apart, so they are few.
HOLDOUT_SHARES = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3)
FIRST_HOLDOUT = 0.05  # until the trainer has published a plan

Pages: TypeAlias = Array  # (..., features) uint8: a variant slot for each feature slot


class Variant(Struct, frozen=True):
    name: str
    value: Any
    retired: bool = False


class Feature(Struct, frozen=True):
    """A retired feature is no longer answered, and counts as showing its control."""

    name: str
    variants: tuple[Variant, ...]
    control: int = 0
    retired: bool = False
    step: int = 0

    @property
    def live(self) -> dict[str, int]:
        """The slots of the variants that may be served, by name."""
        return {v.name: slot for slot, v in enumerate(self.variants) if not v.retired}


class Field(Struct, frozen=True):
    name: str
    kind: Kind
    retired: bool = False
    segment: Conditions | None = None  # for a flag that is worked out from the other fields
    journey: bool = False  # what an earlier step showed, or what the visitor did there


class Group(Struct, frozen=True):
    name: str
    share: float
    strategy: str


class Experiment(Struct, frozen=True, dict=True):
    definition: Definition
    version: int
    features: tuple[Feature, ...]
    fields: tuple[Field, ...]
    scheduled: float  # when the exploration schedule began
    group: str | None = None  # set only in a learner's view
    # This applies when the file omits `holdout`. Experiments stored by release 0.1.0 lack this
    # field, and their default was a tenth.
    usual_holdout: Holdout = 0.1

    def __post_init__(self) -> None:
        if self.definition.holdout is None:
            force_setattr(self, "definition", replace(self.definition, holdout=self.usual_holdout))

    @property
    def name(self) -> str:
        return self.definition.name

    @cached_property
    def delay(self) -> float:
        return parse_duration(self.definition.delay)

    @cached_property
    def attribution_window(self) -> float:
        return parse_duration(self.definition.attribution_window)

    @cached_property
    def begins(self) -> float:
        """The moment that the file calls `starts`."""
        starts = self.definition.starts
        return -np.inf if starts is None else parse_moment(starts)

    @cached_property
    def ends(self) -> float:
        ends = self.definition.ends
        return np.inf if ends is None else parse_moment(ends, end_of_day=True)

    @property
    def sizes_holdout(self) -> bool:
        """Whether the holdout's share is up to the evidence plan."""
        return self.definition.holdout == "auto"

    @cached_property
    def groups(self) -> tuple[Group, ...]:
        """The groups, holdout first, with the shares that apply before any evidence plan."""
        holdout = self.definition.holdout
        return self.groups_with(holdout if isinstance(holdout, int | float) else FIRST_HOLDOUT)

    def groups_with(self, holdout: float) -> tuple[Group, ...]:
        sections = self.definition.groups
        parts = shares(sections)
        scale = (1 - holdout) / sum(parts.values())
        others = [
            Group(name, scale * part, sections[name].strategy) for name, part in parts.items()
        ]
        return Group(HOLDOUT, holdout, "control"), *others

    def holdout_when(self, group: str, probability: float) -> float:
        """The holdout's share when a visitor came into a group with this probability."""
        if not self.sizes_holdout:
            return self.groups[0].share
        parts = {own.name: own.share for own in self.groups_with(0.0)}
        share = probability if group == HOLDOUT else 1 - probability / parts.get(group, 1.0)
        return nearest_holdout(share)

    @property
    def options(self) -> GroupSection:
        """The strategy's settings, in a learner's view or where there is only one group."""
        groups = self.definition.groups
        return groups[self.group or next(iter(groups))]

    @property
    def measure(self) -> str:
        """What is optimized: "conversions", or the currency of revenue."""
        definition = self.definition
        return (definition.optimize == "revenue" and definition.currency) or "conversions"

    @property
    def step_count(self) -> int:
        return len(self.definition.steps) or 1

    def view(self, step: int, group: str | None = None) -> "Experiment":
        """The experiment as one learner or policy sees it: other steps' features count as retired.

        What earlier steps showed reaches it as context, so no strategy needs to know of funnels.
        """
        if self.step_count == 1:
            return self if group is None else replace(self, group=group)
        features = [f if f.step == step else replace(f, retired=True) for f in self.features]
        own = {feature.name for feature in features if not feature.retired}
        definition = replace(
            self.definition,
            features={name: s for name, s in self.definition.features.items() if name in own},
            rules=[r for r in self.definition.rules if own >= set(r.forbid or r.variant or ())],
            steps=[],
        )
        return replace(self, definition=definition, features=tuple(features), group=group)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of variant slots of each feature slot, retired ones included."""
        return tuple(len(feature.variants) for feature in self.features)

    @cached_property
    def starts(self) -> Array:
        """(features,): where each begins when all variant slots are put in one row."""
        return np.cumsum([0, *self.sizes[:-1]])

    @cached_property
    def control(self) -> Pages:
        return np.array([feature.control for feature in self.features], np.uint8)

    @cached_property
    def live_features(self) -> dict[str, int]:
        """Slots by name, in the order of the file."""
        slots = {feature.name: slot for slot, feature in enumerate(self.features)}
        return {name: slots[name] for name in self.definition.features}

    @cached_property
    def live_fields(self) -> dict[str, tuple[int, Kind]]:
        return {f.name: (slot, f.kind) for slot, f in enumerate(self.fields) if not f.retired}

    @cached_property
    def _cleaners(self) -> list[tuple[Callable[[Any, str], Value], str, str]]:
        sent = [not (f.retired or f.journey or f.segment) for f in self.fields]
        return [
            (CLEANERS[field.kind] if is_sent else _ignore, field.name, f"context.{field.name}")
            for field, is_sent in zip(self.fields, sent, strict=True)
        ]

    @cached_property
    def segments(self) -> dict[int, Callable[[Context], bool]]:
        """The test for each named segment, by the slot of its flag."""
        declared = {name: self.live_fields[name] for name in self.definition.context}
        return {
            slot: compile_conditions(field.segment, declared, f"segments.{field.name}")
            for slot, field in enumerate(self.fields)
            if field.segment and not field.retired
        }

    def context(self, sent: Mapping[str, Any]) -> Context:
        """The declared fields of what a caller sent, cleaned, and the segments that follow."""
        context = tuple([clean(sent.get(name), where) for clean, name, where in self._cleaners])
        if not (segments := self.segments):
            return context
        return tuple([segments[s](context) if s in segments else v for s, v in enumerate(context)])

    def pages(self, stored: list[bytes]) -> Pages:
        """Stored pages as an array. A feature added since is given its first control."""
        width = len(self.features)
        padded = b"".join([page.ljust(width, b"\0") for page in stored])
        return np.frombuffer(padded, np.uint8).reshape(-1, width)

    def variants(self, page: Pages | bytes) -> dict[str, Variant]:
        """What a page shows, by feature name."""
        return {
            name: self.features[slot].variants[page[slot]]
            for name, slot in self.live_features.items()
        }

    def slots(self, feature: str, variant: str, where: str) -> tuple[int, int]:
        """The slots of a live feature and of one of its live variants."""
        if feature not in self.live_features:
            known = ", ".join(self.live_features)
            raise Refusal(f"there is no feature {feature[:64]!r}; there are: {known}", where)
        slot = self.live_features[feature]
        live = self.features[slot].live
        if variant not in live:
            known = ", ".join(live)
            raise Refusal(f"{feature} has no variant {variant[:64]!r}; it has: {known}", where)
        return slot, live[variant]

    def page(self, names: Mapping[str, str], where: str = "page") -> Pages:
        """The page with these variants, and the control of each feature that is left out."""
        page = self.control.copy()
        for feature, variant in names.items():
            slot, page[slot] = self.slots(feature, variant, where)
        return page


def nearest_holdout(share: float) -> float:
    return min(HOLDOUT_SHARES, key=lambda rung: abs(rung - share))


def _ignore(raw: Any, field: str) -> None:
    return None
