"""Reads who sees what: the conditions of the audience and of segments, and the rules."""

import csv
import re
from collections.abc import Collection, Mapping
from typing import Any

from pagebandit.model.editing.merge import Tables
from pagebandit.model.experiment.context import category, flag, number
from pagebandit.model.formatting import series_text
from pagebandit.model.web.automatic import AUTOMATIC, WEEKDAYS
from pagebandit.service.dashboard.editing.features import ReadVariant
from pagebandit.service.dashboard.editing.form import ConditionRow, Row, RuleRow
from pagebandit.service.dashboard.editing.mistakes import Mistakes

# All that the tag ever fills in. Another value is taken only if a visitor has been seen with it.
CHOICES = {"device": ("desktop", "mobile", "tablet"), "weekday": WEEKDAYS}
CODES = {
    "country": ("[a-z]{2}", "Type a country’s two-letter code, such as US or DE"),
    "language": ("[a-z]{2,3}", "Type a language’s code, such as en or de"),
    "referrer": (r"(?!www\.)[^/\s]+", "Type a bare domain, such as google.com"),
}
YES_AND_NO = {"yes": "true", "no": "false"}


class Targeting:
    def __init__(
        self, context: dict[str, str], seen: Mapping[str, Collection[str]], mistakes: Mistakes
    ) -> None:
        """An automatic field is added to `context` when a condition first names it."""
        self._context, self._seen, self._mistakes = context, seen, mistakes
        self.segments: Collection[str] = ()  # their names, which a later condition can use as flags

    def conditions(self, rows: list[ConditionRow], where: str) -> Tables:
        table: Tables = {}
        for row in rows:
            field, key = row.field, "values" if row.test == "is" else "low"
            self._mistakes.stands_for(row, key, f"{where}.{field}")
            if not field:
                self._mistakes.note(row, "field", "Choose what this depends on.")
            elif field in table:
                self._mistakes.note(row, "field", "This is used above. List all its values there.")
            else:
                if field in AUTOMATIC and field not in self.segments:
                    self._context.setdefault(field, AUTOMATIC[field][0])
                kind = "flag" if field in self.segments else self._context.get(field, "category")
                table[field] = (self._values if row.test == "is" else self._range)(row, kind)
        return table

    def _values(self, row: ConditionRow, kind: str) -> Any:
        line = " ".join(row.values[: csv.field_size_limit()].splitlines())
        typed = [c.strip() for c in next(csv.reader([line], skipinitialspace=True)) if c.strip()]
        if not typed:
            self._mistakes.note(row, "values", "Choose or type at least one value.")
        values: list[Any] = []
        for text in dict.fromkeys(typed):
            if kind == "number":
                values.append(self._number(row, "values", text))
            elif kind == "flag":
                with self._mistakes.at(row, "values", "Type yes or no."):
                    values.append(flag(YES_AND_NO.get(text.lower(), text), row.field))
            else:
                self._check_possible(row, text)
                values.append(text)
        return values[0] if len(values) == 1 else values

    def _check_possible(self, row: ConditionRow, text: str) -> None:
        value = category(text, row.field) or ""
        if value in self._seen.get(row.field, ()):
            return
        if row.field in CHOICES and value not in CHOICES[row.field]:
            choices = series_text(CHOICES[row.field])
            message = f"No visitor’s {row.field} is “{value}”. The values are {choices}."
            self._mistakes.note(row, "values", message)
        elif row.field in CODES and not re.fullmatch(CODES[row.field][0], value):
            self._mistakes.note(row, "values", f"{CODES[row.field][1]}, not “{value}”.")

    def _range(self, row: ConditionRow, kind: str) -> Tables:
        typed = {"at_least": ("low", row.low), "below": ("high", row.high)}
        ends = {
            end: read
            for end, (key, text) in typed.items()
            if (read := self._number(row, key, text)) is not None
        }
        if kind != "number":
            self._mistakes.note(row, "test", "Only a number can lie between two others.")
        elif not (row.low + row.high).strip():
            self._mistakes.note(row, "low", "Type a lowest value, a limit, or both.")
        elif len(ends) == 2 and ends["at_least"] >= ends["below"]:
            self._mistakes.note(row, "high", "This must be greater than the lowest value.")
        return ends

    def _number(self, row: Row, key: str, text: str) -> float | None:
        with self._mistakes.at(row, key, f"Type a number, not “{text[:20]}”."):
            return number(text, key)
        return None

    def rule(self, row: RuleRow, variants: Mapping[str, ReadVariant], where: str) -> Tables:
        mistakes, chosen = self._mistakes, []
        mistakes.stands_for(row, "choices", where)
        for choice in row.choices:
            if choice.variant in variants:
                chosen.append(variants[choice.variant])
            else:
                mistakes.note(choice, "variant", "Choose a variant.")
        if not row.choices:
            mistakes.note(row, "choices", "Choose a variant, or remove this rule.")
        if row.kind == "forbid":
            return self._never_together(row, chosen)
        start = mistakes.moment(row, "start", row.start)
        until = mistakes.moment(row, "until", row.until, end=True)
        mistakes.check_order(row, "until", start, until)
        only = self.conditions(row.conditions, f"{where}.only")
        if (only or start or until) and any(variant.control for variant in chosen):
            message = "The control is what all others see, so it cannot be limited. Choose another."
            mistakes.note(row, "choices", message)
        share = mistakes.share(row, "share", row.share, 0.01) if row.share.strip() else None
        limits = {"only": only, "from": start, "until": until, "min_share": share}
        if not (any(limits.values()) or row.conditions):
            key, wanted = {
                "only": ("conditions", "Add a condition"),
                "dates": ("start", "Choose a first day, a last day or both"),
                "share": ("share", "Type a percentage"),
            }[row.kind]
            mistakes.note(row, key, f"{wanted}, or remove this rule.")
        named = {variant.feature: variant.name for variant in chosen}
        return {"variant": named} | {key: limit for key, limit in limits.items() if limit}

    def _never_together(self, row: RuleRow, chosen: list[ReadVariant]) -> Tables:
        names: dict[str, list[str]] = {}
        for variant in chosen:
            names.setdefault(variant.feature, []).append(variant.name)
        if chosen and len(chosen) == len(row.choices):
            if {variant.feature for variant in chosen if variant.control} == names.keys():
                message = "The original page must stay allowed. Choose at least one other variant."
                self._mistakes.note(row, "choices", message)
            elif len(names) == 1:
                message = (
                    f"These are all of {chosen[0].feature}. Choose one of another element too."
                )
                self._mistakes.note(row, "choices", message)
        return {"forbid": {f: own[0] if len(own) == 1 else own for f, own in names.items()}}
