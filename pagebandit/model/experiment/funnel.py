"""Funnels: what a later step is told about the earlier ones, as context fields."""

from collections.abc import Collection, Iterable, Mapping

from pagebandit.model.experiment.context import Context, category
from pagebandit.model.experiment.definition import DISPLAY, Definition
from pagebandit.model.experiment.experiment import Experiment, Feature, Field
from pagebandit.model.refusal import Refusal

SHOWN, DID = "shown.", "did."  # followed by a feature's name, and by a step's


def journey_fields(definition: Definition, features: Iterable[Feature]) -> list[Field]:
    last = len(definition.steps) - 1
    names = [SHOWN + f.name for f in features if not f.retired and f.step < last]
    names += [DID + step for step in definition.steps[:-1]]
    return [Field(name, "category", journey=True) for name in names]


def with_journey(
    experiment: Experiment, context: Context, journey: Mapping[int, tuple[bytes, Collection[str]]]
) -> Context:
    """`journey` has, for each earlier step that the visitor saw, its page and event names."""
    told: dict[str, str] = {}
    for step, (stored, events) in journey.items():
        done = "+".join(sorted(set(events) - {DISPLAY}))
        told[DID + experiment.definition.steps[step]] = done or "nothing"
        for feature, slot in zip(experiment.features, stored, strict=False):
            if feature.step == step:
                told[SHOWN + feature.name] = feature.variants[slot].name
    values = [*context, *[None] * (len(experiment.fields) - len(context))]
    for name in told.keys() & experiment.live_fields.keys():
        values[experiment.live_fields[name][0]] = category(told[name], name)
    return tuple(values)


def check_funnel(old: Experiment, new: Experiment) -> None:
    before, steps = old.definition.steps, new.definition.steps
    if steps[: len(before)] != before:
        raise Refusal("a running funnel can only gain steps at its end", "steps")
    for was, feature in zip(old.features, new.features, strict=False):
        if was.step != feature.step:
            raise Refusal("cannot move to another step; give it a new name", f"features.{was.name}")
    step_of = {feature.name: feature.step for feature in new.features}
    for index, rule in enumerate(new.definition.rules):
        if (
            len({step_of[name] for name in rule.forbid or rule.variant or () if name in step_of})
            > 1
        ):
            raise Refusal(
                "spans two steps; limit the later variant instead, as in "
                f'`only = {{ "{SHOWN}title" = ["calm", "bold"] }}`',
                f"rules[{index}]",
            )
