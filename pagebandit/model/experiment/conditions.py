"""Conditions on the context, such as `{ source = ["ads", "email"], hour = { below = 5 } }`."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from msgspec import Struct

from pagebandit.model.experiment.context import CLEANERS, LARGEST_NUMBER, Context, Kind, Value
from pagebandit.model.refusal import Refusal


class Range(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    at_least: float = -2 * LARGEST_NUMBER
    below: float = 2 * LARGEST_NUMBER


Condition: TypeAlias = str | float | bool | list[str | float | bool] | Range
Conditions: TypeAlias = dict[str, Condition]


def compile_conditions(
    conditions: Conditions, fields: Mapping[str, tuple[int, Kind]], where: str
) -> Callable[[Context], bool]:
    """A test that all conditions hold. `fields` gives each name's slot and kind."""
    tests = []
    for name, condition in conditions.items():
        if name not in fields:
            raise Refusal("is not declared under [context]", f"{where}.{name}")
        slot, kind = fields[name]
        tests.append((slot, _value_test(condition, kind, f"{where}.{name}")))

    def holds(context: Context) -> bool:
        for slot, test in tests:  # noqa: SIM110 (a generator would double its time)
            if slot >= len(context) or not test(context[slot]):
                return False
        return True

    return holds


def _value_test(condition: Condition, kind: Kind, where: str) -> Callable[[Value], bool]:
    if not isinstance(condition, Range):
        listed = condition if isinstance(condition, list) else [condition]
        _check_finite(listed, where)
        return ({CLEANERS[kind](value, where) for value in listed} - {None}).__contains__
    if kind != "number":
        raise Refusal(f"a range needs a number field, and this is a {kind}", where)
    low, high = condition.at_least, condition.below
    _check_finite([low, high], where)
    if not low < high:
        raise Refusal("`at_least` must be less than `below`", where)
    return lambda value: isinstance(value, int | float) and low <= value < high


def _check_finite(values: Sequence[Value], where: str) -> None:
    """TOML has `inf` and `nan`, but JSON, in which an experiment is stored, has neither."""
    if any(isinstance(value, float) and not math.isfinite(value) for value in values):
        raise Refusal("a number must be finite; for a range with no end, leave that out", where)
