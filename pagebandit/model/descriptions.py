"""Conditions and estimates in words."""

from pagebandit.model.conditions import Condition, Conditions, Range
from pagebandit.model.context import Value
from pagebandit.model.insights import Estimate
from pagebandit.model.report import Interval
from pagebandit.model.wording import lift_text


def describe(conditions: Conditions) -> str:
    """Such as "source is ads or email and hour is below 5"."""
    return " and ".join(f"{field} is {_wording(c)}" for field, c in conditions.items())


def estimate_text(lift: Estimate | None) -> str:
    return lift_text(Interval(lift.estimate, lift.low, lift.high) if lift else Interval())


def spell(value: Value) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "missing" if value is None else value if isinstance(value, str) else f"{value:.12g}"


def _wording(condition: Condition) -> str:
    if not isinstance(condition, Range):
        return " or ".join(map(spell, condition if isinstance(condition, list) else [condition]))
    low, high = f"at least {spell(condition.at_least)}", f"below {spell(condition.below)}"
    if condition.at_least == Range().at_least:
        return high
    return low if condition.below == Range().below else f"{low} but {high}"
