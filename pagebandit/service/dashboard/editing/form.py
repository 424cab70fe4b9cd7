"""The editor's form, and how an experiment is shown in it. `reading.py` is the way back."""

import csv
import io
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from pagebandit.model.experiment.download import as_toml, tables_of
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.explain.descriptions import spell
from pagebandit.model.times import parse_moment
from pagebandit.service.dashboard.looks import one_line_json

SETTINGS: dict[str, Literal["text", "percent", "duration", "moment", "lines", "flag"]] = {
    "name": "text",
    "site": "text",
    "notes": "text",
    "aim": "text",
    "traffic": "percent",
    "holdout": "percent",
    "starts": "moment",
    "ends": "moment",
    "goal": "text",
    "optimize": "text",
    "currency": "text",
    "delay": "duration",
    "outcome_window": "duration",
    "attribution_window": "duration",
    "wait_for_approval": "flag",
    "trust_browser_values": "flag",
    "exploration.start": "percent",
    "exploration.end": "percent",
    "exploration.over": "duration",
    "origins": "lines",
    "paths": "lines",
    "steps": "lines",
}
PART_KINDS = ("text", "src", "alt", "href", "background", "color", "html")


class Row(Struct, kw_only=True):
    id: str = ""  # by which a mistake is marked, and a rule names a variant that has no name yet


class Moment(Struct):
    date: str = ""
    time: str = ""  # UTC


class PartRow(Row):
    """One thing that a variant changes about its element."""

    kind: str = "text"  # one of `PART_KINDS`, or "hidden", "original" or "json"
    value: str = ""


class VariantRow(Row):
    name: str = ""
    parts: list[PartRow] = []
    control: bool = False


class FeatureRow(Row):
    name: str = ""
    role: str = ""  # what the picker took the element for, such as "headline"
    selector: str = ""
    step: str = ""
    variants: list[VariantRow] = []


class FieldRow(Row):
    name: str = ""
    kind: str = "category"


class ConditionRow(Row):
    field: str = ""
    test: Literal["is", "between"] = "is"
    values: str = ""  # as in a line of CSV
    low: str = ""
    high: str = ""


class SegmentRow(Row):
    name: str = ""
    conditions: list[ConditionRow] = []


class ChoiceRow(Row):
    variant: str = ""  # the id of its row


class RuleRow(Row):
    kind: Literal["forbid", "only", "dates", "share"] = "only"  # what it was added as
    choices: list[ChoiceRow] = []
    conditions: list[ConditionRow] = []
    start: Moment | None = None
    until: Moment | None = None
    share: str = ""


class GoalRow(Row):
    kind: Literal["click", "submit", "url", "seconds"] = "click"
    target: str = ""
    event: str = ""


class GroupRow(Row):
    name: str = ""
    strategy: str = "network"
    share: str = ""
    options: str = ""  # TOML


class GuardrailRow(Row):
    name: str = ""
    worse: str = "more"
    pause: bool = False


class Form(Struct):
    settings: dict[str, str | bool | Moment] = {}
    features: list[FeatureRow] = []
    goals: list[GoalRow] = []
    audience: list[ConditionRow] = []
    rules: list[RuleRow] = []
    segments: list[SegmentRow] = []
    context: list[FieldRow] = []
    groups: list[GroupRow] = []
    guardrails: list[GuardrailRow] = []
    more: str = ""  # the keys that have no field, as TOML


def form_of(experiment: Experiment) -> Form:
    tables, form = tables_of(experiment.definition), Form()
    for key, kind in SETTINGS.items():
        section, _, own = key.rpartition(".")
        table = tables.get(section, {}) if section else tables
        if own in table and not isinstance(table[own], dict):
            form.settings[key] = _setting(kind, table.pop(own))
    controls = experiment.variants(experiment.control)
    ids: dict[tuple[str, str], str] = {}
    for name, feature in tables.pop("features").items():
        row = FeatureRow(name, "", feature.get("selector", ""), feature.get("step", ""))
        for variant, value in feature["variants"].items():
            id = ids[name, variant] = f"variant-{len(ids)}"
            control = variant == controls[name].name
            row.variants.append(VariantRow(variant, _parts(value), control, id=id))
        form.features.append(row)
    for goal in tables.pop("goals", []):
        event = goal.pop("event", "")
        form.goals += [GoalRow(kind, str(target), event) for kind, target in goal.items()]
    form.audience = _conditions(tables.pop("audience", {}))
    form.rules = [_rule(rule, ids) for rule in tables.pop("rules", [])]
    form.segments = [SegmentRow(n, _conditions(c)) for n, c in tables.pop("segments", {}).items()]
    form.context = [FieldRow(*field) for field in tables.pop("context", {}).items()]
    for name, group in tables.pop("groups", {}).items():
        strategy, share = group.pop("strategy", "network"), _percent(group.pop("share", None))
        form.groups.append(GroupRow(name, strategy, share, as_toml(group).strip()))
    for name, rail in tables.pop("guardrails", {}).items():
        form.guardrails.append(GuardrailRow(name, rail.get("worse", "more"), "pause" in rail))
    form.more = as_toml({key: value for key, value in tables.items() if value != {}})
    return form


def _setting(kind: str, value: Any) -> Any:
    if kind == "percent":
        return _percent(value)
    if kind == "moment":
        return _moment(value)
    return "\n".join(value) if kind == "lines" else value


def _percent(share: float | str | None) -> str:
    """A share that is left out, or left to the product, is an empty field."""
    if share is None or isinstance(share, str):
        return ""
    return f"{(Decimal(repr(share)) * 100).normalize():f}"


def _moment(text: str | None) -> Moment | None:
    if not text:
        return None
    at = datetime.fromtimestamp(parse_moment(text), UTC)
    return Moment(f"{at:%Y-%m-%d}", f"{at:%H:%M}" if len(text.strip()) > len("2027-03-31") else "")


def _parts(value: Any) -> list[PartRow]:
    if value is False or value == {}:
        return [PartRow("hidden" if value is False else "original")]
    table = value if isinstance(value, dict) else {"text": value}
    # A table with only a text would come back as a plain text, which a program can tell apart.
    lone_text = isinstance(value, dict) and list(value) == ["text"]
    if not lone_text and all(kind in PART_KINDS and _typable(text) for kind, text in table.items()):
        return [PartRow(kind, text) for kind, text in table.items()]
    return [PartRow("json", one_line_json(value))]


def _typable(text: Any) -> bool:
    """A browser's text box would change a carriage return or a NUL."""
    return isinstance(text, str) and bool(text.strip()) and "\r" not in text and "\0" not in text


def _conditions(conditions: dict[str, Any]) -> list[ConditionRow]:
    rows = []
    for field, condition in conditions.items():
        if isinstance(condition, dict):
            low, high = (
                spell(condition[k]) if k in condition else "" for k in ("at_least", "below")
            )
            rows.append(ConditionRow(field, "between", low=low, high=high))
        else:
            listed = condition if isinstance(condition, list) else [condition]
            rows.append(ConditionRow(field, values=", ".join(map(as_listed, listed))))
    return rows


def as_listed(value: str | float | bool) -> str:
    """One value as it is written among others: in quotation marks if it holds a comma."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    cell = io.StringIO()
    csv.writer(cell).writerow([" ".join(spell(value).splitlines())])
    return cell.getvalue().strip()


def _rule(rule: dict[str, Any], ids: dict[tuple[str, str], str]) -> RuleRow:
    choices = [
        ChoiceRow(ids[feature, name])
        for feature, names in (rule.get("forbid") or rule["variant"]).items()
        for name in ([names] if isinstance(names, str) else names)
    ]
    if "forbid" in rule:
        return RuleRow("forbid", choices)
    return RuleRow(
        "only" if "only" in rule else "share" if "min_share" in rule else "dates",
        choices,
        _conditions(rule.get("only", {})),
        _moment(rule.get("from")),
        _moment(rule.get("until")),
        _percent(rule.get("min_share")),
    )
