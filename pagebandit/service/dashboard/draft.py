"""The editor's form, and its way from and back to an experiment file's tables.

Keys without a field of their own are in `more`, as TOML, or are carried over from the entry that
a row `was`. So an edit loses nothing, whatever keys the file format gains.
"""

from copy import deepcopy
from decimal import Decimal
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.download import as_toml, tables_of
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.toml import parse_toml
from pagebandit.model.refusal import Refusal
from pagebandit.service.dashboard.looks import one_line_json

T = TypeVar("T")
Tables: TypeAlias = dict[str, Any]

SETTINGS: dict[str, Literal["text", "percent", "lines", "flag"]] = {
    "name": "text",
    "goal": "text",
    "optimize": "text",
    "currency": "text",
    "holdout": "percent",
    "delay": "text",
    "ends": "text",
    "outcome_window": "text",
    "attribution_window": "text",
    "wait_for_approval": "flag",
    "trust_browser_values": "flag",
    "exploration.start": "percent",
    "exploration.end": "percent",
    "exploration.over": "text",
    "origins": "lines",
    "paths": "lines",
    "steps": "lines",
}
ONE_KEY_VALUES = ("src", "href", "background", "color", "html")


class VariantRow(Struct):
    name: str = ""
    kind: str = "text"  # or "json", "hidden", "original", or one of `ONE_KEY_VALUES`
    value: str = ""
    control: bool = False


class FeatureRow(Struct):
    was: str = ""
    name: str = ""
    selector: str = ""
    step: str = ""
    variants: list[VariantRow] = []


class FieldRow(Struct):
    name: str = ""
    kind: str = "category"


class GoalRow(Struct):
    kind: str = "click"
    target: str = ""
    event: str = ""


class GroupRow(Struct):
    name: str = ""
    strategy: str = "network"
    share: str = ""
    options: str = ""  # TOML


class GuardrailRow(Struct):
    was: str = ""
    name: str = ""
    worse: str = "more"
    pause: bool = False


class Draft(Struct):
    settings: dict[str, str | bool] = {}
    features: list[FeatureRow] = []
    context: list[FieldRow] = []
    goals: list[GoalRow] = []
    groups: list[GroupRow] = []
    guardrails: list[GuardrailRow] = []
    more: str = ""


def draft_of(experiment: Experiment) -> Draft:
    tables, draft = tables_of(experiment.definition), Draft()
    for key, kind in SETTINGS.items():
        table, own = _place(tables, key)
        if own in table and not isinstance(table[own], dict):
            value = table.pop(own)
            shown = "\n".join(value) if kind == "lines" else value
            draft.settings[key] = _percent(value) if kind == "percent" else shown
    controls = experiment.variants(experiment.control)
    for name, feature in tables.pop("features").items():
        variants = [
            VariantRow(variant, *_shown(value), variant == controls[name].name)
            for variant, value in feature["variants"].items()
        ]
        selector = feature.get("selector", "").replace("\n", " ")
        draft.features.append(FeatureRow(name, name, selector, feature.get("step", ""), variants))
    draft.context = [FieldRow(*field) for field in tables.pop("context", {}).items()]
    for goal in tables.pop("goals", []):
        event = goal.pop("event", "")
        draft.goals += [GoalRow(kind, str(target), event) for kind, target in goal.items()]
    for name, group in tables.pop("groups", {}).items():
        strategy, share = group.pop("strategy", "network"), group.pop("share", None)
        share = _percent(share) if share else ""
        draft.groups.append(GroupRow(name, strategy, share, as_toml(group).strip()))
    for name, rail in tables.pop("guardrails", {}).items():
        draft.guardrails.append(
            GuardrailRow(name, name, rail.get("worse", "more"), "pause" in rail)
        )
    draft.more = as_toml({key: value for key, value in tables.items() if value != {}})
    return draft


def tables_from(draft: Draft, old: Experiment | None) -> Tables:
    before = tables_of(old.definition) if old else {}
    controls = {f: v.name for f, v in old.variants(old.control).items()} if old else {}
    features = [(row.name, _feature(row, before, controls)) for row in draft.features]
    rails = [
        (r.name, before.get("guardrails", {}).get(r.was, {}) | {"worse": r.worse, "pause": r.pause})
        for r in draft.guardrails
    ]
    filled: Tables = {
        "features": _named(features, "features"),
        "context": _named([(row.name, row.kind) for row in draft.context], "context"),
        "goals": [_goal(row, f"goals[{index}]") for index, row in enumerate(draft.goals)],
        "groups": _named([(row.name, _group(row)) for row in draft.groups], "groups"),
        "guardrails": _named(rails, "guardrails"),
    }
    filled |= {key: _setting(draft.settings.get(key, ""), key) for key in SETTINGS}
    tables = parse_toml(draft.more, "more")
    for key, value in filled.items():
        if value is not False and value not in ("", [], {}):
            table, own = _place(tables, key)
            if own in table:
                raise Refusal(f"`{key}` is already set in the form above", "more")
            table[own] = value
    return tables


def _place(tables: Tables, key: str) -> tuple[Tables, str]:
    section, _, own = key.rpartition(".")
    table = tables.setdefault(section, {}) if section else tables
    if not isinstance(table, dict):
        raise Refusal("must be a table", section)
    return table, own


def _named(entries: list[tuple[str, T]], where: str) -> dict[str, T]:
    named: dict[str, T] = {}
    for name, entry in entries:
        if name.strip() in named:
            raise Refusal(f"two are named {name.strip()[:64]!r}", where)
        named[name.strip()] = entry
    return named


def _setting(typed: str | bool, key: str) -> Any:
    if isinstance(typed, bool):
        return typed
    if SETTINGS[key] == "lines":
        return [line.strip() for line in typed.splitlines() if line.strip()]
    typed = typed.strip()
    return _share(typed, key) if SETTINGS[key] == "percent" and typed not in ("", "auto") else typed


def _percent(share: float | str) -> str:
    if isinstance(share, str):
        return share
    return f"{(Decimal(repr(share)) * 100).normalize():f}"


def _share(typed: str, where: str) -> float:
    try:
        if 0 <= (percent := Decimal(typed.strip().removesuffix("%"))) <= 100:
            return float(percent / 100)
    except ArithmeticError:
        pass
    raise Refusal("must be a percentage from 0 to 100, such as 12.5", where)


def _shown(value: Any) -> tuple[str, str]:
    """A value's kind and text. A browser's text box would change a carriage return or a NUL."""
    if value is False or value == {}:
        return "hidden" if value is False else "original", ""
    kind, text = "text", value
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in ONE_KEY_VALUES:
        ((kind, text),) = value.items()
    if isinstance(text, str) and "\r" not in text and "\0" not in text:
        return kind, text
    return "json", one_line_json(value)


def _value(row: VariantRow, where: str) -> Any:
    if row.kind != "json":
        plain = {"text": row.value, "hidden": False, "original": {}}
        return plain.get(row.kind, {row.kind: row.value})
    try:
        return msgspec.json.decode(row.value)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(f'{error}; write it like {{"text": "Buy"}}', where) from None


def _feature(row: FeatureRow, before: Tables, controls: dict[str, str]) -> Tables:
    where = f"features.{row.name.strip()}.variants"
    feature: Tables = deepcopy(before.get("features", {}).get(row.was, {}))
    variants = [(v.name, _value(v, f"{where}.{v.name.strip()}")) for v in row.variants]
    feature |= {"variants": _named(variants, where)}
    feature |= {"selector": row.selector.strip() or None, "step": row.step.strip() or None}
    chosen = next((variant.name.strip() for variant in row.variants if variant.control), None)
    implied = controls.get(row.name.strip()) or next(iter(feature["variants"]), None)
    if "control" in feature or chosen != implied:
        feature["control"] = chosen
    return feature


def _goal(row: GoalRow, where: str) -> Tables:
    target = row.target.strip()
    if row.kind == "seconds" and not (target.isdecimal() and len(target) < 10):
        raise Refusal("must be a whole number of seconds", where)
    return {
        row.kind: int(target) if row.kind == "seconds" else target,
        "event": row.event.strip() or None,
    }


def _group(row: GroupRow) -> Tables:
    where = f"groups.{row.name.strip()}"
    share = _share(row.share, f"{where}.share") if row.share.strip() else None
    return parse_toml(row.options, where) | {"strategy": row.strategy, "share": share}
