"""Conditions and estimates in words."""

from pagebandit.model.experiment.conditions import Condition, Conditions, Range
from pagebandit.model.experiment.context import Value
from pagebandit.model.explain.insights import Estimate, Why
from pagebandit.model.formatting import lift_text
from pagebandit.model.stats.report import Interval


def describe(conditions: Conditions) -> str:
    """Such as "source is ads or email and hour is below 5"."""
    return " and ".join(f"{field} is {_wording(c)}" for field, c in conditions.items())


def estimate_text(lift: Estimate | None) -> str:
    return lift_text(Interval(lift.estimate, lift.low, lift.high) if lift else Interval())


def hidden_layer_text(why: Why) -> str:
    """What part the hidden layer has in a page, in a sentence."""
    if why.units:
        fired = sum(unit.fired for unit in why.units)
        return f"{fired or 'None'} of the {len(why.units)} hidden units in use fired."
    rest = "single fields and combinations" if why.combinations else "single fields"
    return f"The hidden layer is not in use: it has not predicted better than {rest} do."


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
