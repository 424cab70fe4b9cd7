"""Turns a definition into the next version of an experiment."""

import math
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from pagebandit.model.experiment.audience import audience_test
from pagebandit.model.experiment.definition import Definition, FeatureSection
from pagebandit.model.experiment.experiment import Experiment, Feature, Field, Variant
from pagebandit.model.experiment.funnel import check_funnel, journey_fields
from pagebandit.model.experiment.group_checks import check_groups
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_moment

# Retired slots still cost memory and time, so an experiment's whole history is bounded too.
MOST_FEATURE_SLOTS = 40
MOST_FIELD_SLOTS = 100
MOST_VARIANT_SLOTS = 250  # of one feature: a stored page has a byte for each
MOST_VARIANT_SLOTS_IN_ALL = 600


def revise(old: Experiment | None, definition: Definition, now: float) -> Experiment:
    """The experiment that `definition` describes: `old` itself, if nothing differs."""
    usual = old.usual_holdout if old and definition.holdout != "auto" else "auto"
    if definition.holdout is None:
        definition = replace(definition, holdout=usual)
    if old is None:
        old = Experiment(definition, 0, (), (), now)
    elif msgspec.json.encode(old.definition) == msgspec.json.encode(definition):
        return old
    known = {feature.name: feature for feature in old.features}
    features = {name: replace(feature, retired=True) for name, feature in known.items()}
    for name, section in definition.features.items():
        features[name] = replace(
            _revise_feature(known.get(name), name, section),
            step=definition.steps.index(section.step) if section.step else 0,
        )
    fields = {_meaning(field): replace(field, retired=True) for field in old.fields}
    fields |= {_meaning(field): field for field in _fields(definition, features.values())}
    same_schedule = old.definition.exploration == definition.exploration
    starts = parse_moment(definition.starts) if definition.starts else -math.inf
    new = Experiment(
        definition,
        old.version + 1,
        tuple(features.values()),
        tuple(fields.values()),
        max(min(old.scheduled, now) if same_schedule else now, starts),
        usual_holdout=usual,
    )
    if (
        len(new.features) > MOST_FEATURE_SLOTS
        or len(new.fields) > MOST_FIELD_SLOTS
        or max(new.sizes) > MOST_VARIANT_SLOTS
        or sum(new.sizes) > MOST_VARIANT_SLOTS_IN_ALL
    ):
        raise Refusal(
            "this experiment has retired too many features, variants or fields to take more; "
            f'give the file a new name and `start_from = ["{definition.name}"]`'
        )
    check_funnel(old, new)
    check_groups(new)
    # These three calls are made only to refuse invalid segments, rules and audiences.
    new.context({})
    Rules(new)
    audience_test(new)
    return new


def _fields(definition: Definition, features: Iterable[Feature]) -> list[Field]:
    fields = {name: Field(name, kind) for name, kind in definition.context.items()}
    segments = [Field(name, "flag", segment=c) for name, c in definition.segments.items()]
    for field in [*segments, *journey_fields(definition, features)]:
        if field.segment == {}:
            raise Refusal("needs at least one condition", f"segments.{field.name}")
        if fields.setdefault(field.name, field) is not field:
            raise Refusal(
                "is also the name of a segment or of an earlier step's field",
                f"context.{field.name}",
            )
    return list(fields.values())


def _meaning(field: Field) -> bytes:
    return msgspec.json.encode(replace(field, retired=False), order="sorted")


def _revise_feature(old: Feature | None, name: str, section: FeatureSection) -> Feature:
    control = section.control or (
        old.variants[old.control].name if old and not old.retired else next(iter(section.variants))
    )
    if control not in section.variants:
        raise Refusal(
            f"{control!r} is the control; keep it, or name another with `control = ...` under "
            f"[features.{name}]",
            f"features.{name}.variants",
        )
    # A variant is its name and its value: another text under the same name gets a new slot.
    slots = {_identity(v): replace(v, retired=True) for v in (old.variants if old else ())}
    for listed in dict.fromkeys([control, *section.variants]):
        variant = Variant(listed, section.variants[listed])
        slots[_identity(variant)] = variant
    feature = Feature(name, tuple(slots.values()))
    return replace(feature, control=feature.live[control])


def _identity(variant: Variant) -> bytes:
    return msgspec.json.encode([variant.name, variant.value], order="sorted")
