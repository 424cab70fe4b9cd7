"""From the form to an experiment file's tables, with every mistake in the form's own words."""

import re
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import fields

from pagebandit.model.editing.merge import Tables
from pagebandit.model.experiment.definition import EXPERIMENT_NAME, Definition
from pagebandit.model.experiment.targeting import ORIGIN, as_browsers_send, check_path, is_url
from pagebandit.model.experiment.toml import parse_toml
from pagebandit.service.dashboard.editing.features import read_features
from pagebandit.service.dashboard.editing.form import SETTINGS, Form, GoalRow, GroupRow, Moment, Row
from pagebandit.service.dashboard.editing.mistakes import TOP, Mistakes
from pagebandit.service.dashboard.editing.names import names_of, slug
from pagebandit.service.dashboard.editing.targeting import Targeting

DEFAULTS = {field.name: field.default for field in fields(Definition)}
PERCENT_RANGES = {"holdout": (0, 99)}
LONGEST_STAY = 3600  # seconds


def read_form(
    form: Form, stored: Collection[str], seen: Mapping[str, Collection[str]], mistakes: Mistakes
) -> Tables:
    """`stored` names the experiment's features so far, and `seen` its visitors' values by field."""
    tables = _settings(form, mistakes)
    tables["features"], variants = read_features(form.features, stored, mistakes)
    tables["goals"] = [_goal(row, f"goals[{n}]", mistakes) for n, row in enumerate(form.goals)]
    context = tables["context"] = {
        name: row.kind for name, row in _named(form.context, "context", mistakes)
    }
    targeting = Targeting(context, seen, mistakes)
    ideas = [slug(" ".join(f"{c.field} {c.values}" for c in s.conditions)) for s in form.segments]
    tables["segments"] = {}
    for name, row in _named(form.segments, "segments", mistakes, ideas):
        tables["segments"][name] = targeting.conditions(row.conditions, f"segments.{name}")
        if not row.conditions:
            mistakes.note(row, "conditions", "Add a condition, or remove this segment.")
    targeting.segments = tables["segments"].keys()
    tables["audience"] = targeting.conditions(form.audience, "audience")
    tables["rules"] = [targeting.rule(r, variants, f"rules[{n}]") for n, r in enumerate(form.rules)]
    groups = _named(form.groups, "groups", mistakes, [row.strategy for row in form.groups])
    tables["groups"] = {name: _group(row, mistakes) for name, row in groups}
    tables["guardrails"] = {
        name: {"worse": row.worse, "pause": row.pause}
        for name, row in _named(form.guardrails, "guardrails", mistakes)
    }
    for key in Form.__struct_fields__:
        mistakes.stands_for(TOP, key, key)
    with mistakes.at(TOP, "more"):
        _add(tables, parse_toml(form.more), mistakes)
    return tables


def _named(
    rows: list[Any], where: str, mistakes: Mistakes, ideas: list[str] | None = None
) -> list[tuple[str, Any]]:
    """Without `ideas`, the name is one that the user's own code sends, so it must be typed."""
    for row in rows:
        if ideas is None and not row.name.strip():
            mistakes.note(row, "name", "Type its name, or remove this line.")
    names = names_of(rows, [idea or "unnamed" for idea in ideas or [""] * len(rows)], mistakes)
    for name, row in zip(names, rows, strict=True):
        mistakes.stands_for(row, "name", f"{where}.{name}")
    return list(zip(names, rows, strict=True))


def _settings(form: Form, mistakes: Mistakes) -> Tables:
    tables: Tables = {"holdout": "auto", "exploration": {}}
    for key in SETTINGS:
        mistakes.stands_for(TOP, key, key)
        value = _setting(key, form.settings.get(key, ""), mistakes)
        # A value that equals its default is left out, so that spelling it out is not an edit.
        if value is not None and value != DEFAULTS.get(key):
            section, _, own = key.rpartition(".")
            (tables[section] if section else tables)[own] = value
    if not EXPERIMENT_NAME.fullmatch(name := tables.get("name", "")):
        tables["name"] = "-".join(re.findall("[a-z0-9]+", name.lower()))
        if not EXPERIMENT_NAME.fullmatch(tables["name"]) or not name.isascii():
            message = "Give it a short name of letters a to z and digits, such as spring-sale."
            mistakes.note(TOP, "name", message)
    if "currency" in tables:
        tables["currency"] = tables["currency"].upper()
    wanted = "currency" in tables or tables.get("optimize") == "revenue"
    if wanted and not re.fullmatch("[A-Z]{3}", tables.get("currency", "")):
        mistakes.note(TOP, "currency", "Type the currency’s three letters, such as USD or EUR.")
    mistakes.check_order(TOP, "ends", tables.get("starts"), tables.get("ends"))
    for origin in tables["origins"]:
        if not ORIGIN.fullmatch(as_browsers_send(origin)):
            message = f"Write “{origin[:80]}” like https://www.example.com, without a path."
            mistakes.note(TOP, "origins", message)
    tables["paths"] = [_path(TOP, "paths", path, mistakes) for path in tables["paths"]]
    return tables


def _setting(key: str, typed: str | bool | Moment, mistakes: Mistakes) -> Any:
    """None stands for a field that was left empty."""
    kind = SETTINGS[key]
    if kind == "flag":
        return typed is True or None
    if kind == "moment":
        moment = typed if isinstance(typed, Moment) else None
        return mistakes.moment(TOP, key, moment, end=key == "ends")
    text = typed.strip() if isinstance(typed, str) else ""
    if kind == "lines":
        return [line.strip() for line in text.splitlines() if line.strip()]
    if not text or (key, text.lower()) == ("holdout", "auto"):
        return None
    if kind == "percent":
        return mistakes.share(TOP, key, text, *PERCENT_RANGES.get(key, (0, 100)))
    return mistakes.duration(TOP, key, text) if kind == "duration" else text


def _path(row: Row, key: str, typed: str, mistakes: Mistakes) -> str:
    """People paste a page's whole address, so that stands for its path."""
    path = urlsplit(typed).path or "/" if is_url(typed) else typed
    message = f"Write “{typed[:80]}” as a path, such as /thanks or /blog/*, without a ?."
    with mistakes.at(row, key, message):
        check_path(path, key)
    return path


def _goal(row: GoalRow, where: str, mistakes: Mistakes) -> Tables:
    mistakes.stands_for(row, "target", where)
    mistakes.stands_for(row, "event", f"{where}.event")
    typed = row.target.strip()
    target: str | int = typed
    if row.kind == "seconds":
        target = int(typed) if typed.isdecimal() and len(typed) < 10 else 0
        if not 1 <= target <= LONGEST_STAY:
            mistakes.note(row, "target", f"Type a number of seconds from 1 to {LONGEST_STAY}.")
    elif not typed:
        wanted = (
            "Type the page’s path, such as /thanks" if row.kind == "url" else "Pick it on the page"
        )
        mistakes.note(row, "target", f"{wanted}, or remove this goal.")
    elif row.kind == "url":
        target = _path(row, "target", typed, mistakes)
    return {row.kind: target} | ({"event": row.event.strip()} if row.event.strip() else {})


def _group(row: GroupRow, mistakes: Mistakes) -> Tables:
    table: Tables = {"strategy": row.strategy}
    if row.share.strip():
        table["share"] = mistakes.share(row, "share", row.share, 0.01)
    with mistakes.at(row, "options"):
        return parse_toml(row.options) | table
    return table


def _add(tables: Tables, more: Tables, mistakes: Mistakes) -> None:
    """What is written as TOML comes on top of what the fields say."""
    for key, value in more.items():
        own = tables.get(key)
        if isinstance(own, list) and isinstance(value, list):
            tables[key] = own + value
        elif isinstance(own, dict) and isinstance(value, dict):
            _add(own, value, mistakes)
        elif own in (None, [], "auto"):
            tables[key] = value
        else:
            mistakes.note(TOP, "more", f"“{key[:64]}” is already set in a field above.")
