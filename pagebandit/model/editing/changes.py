"""What an edit changes, from what to what, a sentence each. The review and History show these."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from pagebandit.model.editing.phrases import (
    goal_text,
    quoted,
    rule_text,
    share_text,
    value_text,
    variant_text,
)
from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.experiment import Experiment, Feature
from pagebandit.model.explain.descriptions import describe
from pagebandit.model.formatting import count_text

SHARES = ("holdout", "traffic", "start", "end", "share", "explore")  # keys, shown as percentages
LISTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "rules": ("rule", rule_text),
    "goals": ("goal", goal_text),
}


def changes(old: Experiment | None, new: Experiment) -> list[str]:
    if old is None:
        shape = " × ".join(str(size) for size in new.sizes)
        fields = count_text(len(new.definition.context), "context field")
        return [f"create {new.name}, with {shape} variants and {fields}"]
    if new.version == old.version:
        return []
    said = [*_feature_changes(old, new), *_field_changes(old, new)]
    for key in Definition.__struct_fields__:
        before, after = getattr(old.definition, key), getattr(new.definition, key)
        if key in LISTS:
            said += _list_changes(*LISTS[key], before, after)
        elif key not in ("features", "context", "segments"):
            said += _setting_changes(key, before, after)
    # A line break or a control character would garble a terminal, and Postgres cannot hold a NUL.
    said = ["".join(c if c.isprintable() else " " for c in sentence) for sentence in said]
    return said or ["change only the order in which things are listed"]


def _feature_changes(old: Experiment, new: Experiment) -> Iterator[str]:
    for slot, after in enumerate(new.features):
        name = after.name
        if name not in old.live_features:
            if not after.retired:
                listed = [
                    f"{v} ({variant_text(after.variants[s].value)})" for v, s in after.live.items()
                ]
                yield f"add feature {name}, with {', '.join(listed)}"
        elif after.retired:
            yield f"retire feature {name}"
        else:
            was, now = old.definition.selector_of(name), new.definition.selector_of(name)
            if was != now:
                yield f"change the selector of {name} from {quoted(was, now)} to {quoted(now, was)}"
            yield from _variant_changes(old.features[slot], after)


def _variant_changes(before: Feature, after: Feature) -> Iterator[str]:
    for name in dict.fromkeys([*before.live, *after.live]):
        label = f"{after.name}.{name}"
        if name not in after.live:
            text = variant_text(before.variants[before.live[name]].value)
            yield f"retire {label} ({text}): its visitors get a new page, its history is kept"
        elif name not in before.live:
            yield f"add {label} ({variant_text(after.variants[after.live[name]].value)})"
        elif (slot := after.live[name]) != before.live[name]:
            was, now = before.variants[before.live[name]].value, after.variants[slot].value
            known = slot < len(before.variants)
            effect = "what was learned of it is restored" if known else "it is learned afresh"
            texts = variant_text(was, now), variant_text(now, was)
            yield f"change {label} from {texts[0]} to {texts[1]}: {effect}"
    was, now = before.variants[before.control].name, after.variants[after.control].name
    if was != now:
        yield f"change the control of {after.name} from {was} to {now}"


def _field_changes(old: Experiment, new: Experiment) -> Iterator[str]:
    def meanings(experiment: Experiment) -> dict[str, str]:
        definition = experiment.definition
        fields = {f"context field {name}": f"a {kind}" for name, kind in definition.context.items()}
        return fields | {f"segment {n}": describe(c) for n, c in definition.segments.items()}

    before, after = meanings(old), meanings(new)
    for label in dict.fromkeys([*before, *after]):
        if label not in after:
            yield f"retire {label}"
        elif label not in before:
            yield f"add {label} ({after[label]})"
        elif before[label] != after[label]:
            yield f"change {label} from ({before[label]}) to ({after[label]}): it is learned afresh"


def _list_changes(
    noun: str, text_of: Callable[[Any], str], before: list[Any], after: list[Any]
) -> Iterator[str]:
    gone = [text_of(entry) for entry in before if entry not in after]
    come = [text_of(entry) for entry in after if entry not in before]
    if len(gone) == len(come) == 1:
        yield f"change a {noun} from ({gone[0]}) to ({come[0]})"
    else:
        yield from (f"remove the {noun}: {text}" for text in gone)
        yield from (f"add a {noun}: {text}" for text in come)


def _setting_changes(key: str, before: Any, after: Any) -> Iterator[str]:
    """A table of settings is compared key by key, so that only what differs is named."""
    if before == after:
        return
    was, now = _as_table(before), _as_table(after)
    if was is None or now is None or key == "audience":
        texts = _setting_text(key, before, after), _setting_text(key, after, before)
        yield f"change {key} from {texts[0]} to {texts[1]}"
        return
    for name in dict.fromkeys([*was, *now]):
        if name not in now:
            yield f"remove {key}.{name}"
        elif name not in was:
            text = _setting_text(name, now[name])
            yield f"add {key}.{name}" + ("" if text == "none" else f" ({text})")
        else:
            yield from _setting_changes(f"{key}.{name}", was[name], now[name])


def _as_table(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, msgspec.Struct):
        return msgspec.structs.asdict(value)
    return value if isinstance(value, dict) else None


def _setting_text(key: str, value: Any, beside: Any = None) -> str:
    if key == "audience":
        return f"visitors whose {describe(value)}" if value else "all visitors"
    if value is None or value == "":
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if key.rpartition(".")[2] in SHARES and isinstance(value, int | float):
        return share_text(value)
    return value_text(msgspec.to_builtins(value), beside)
