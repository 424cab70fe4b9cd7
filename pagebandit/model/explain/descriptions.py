"""Conditions and estimates in words."""

from collections.abc import Sequence

from pagebandit.model.experiment.conditions import Condition, Conditions, Range
from pagebandit.model.experiment.context import Value
from pagebandit.model.explain.insights import Contribution, Why
from pagebandit.model.formatting import percent, series_text

# A field is given as a reason if it moves a page's lead by this much, in log-odds: about 5%.
NOTABLE = 0.05
MOST_REASONS = 2


def describe(conditions: Conditions) -> str:
    """Such as "source is ads or email and hour is below 5"."""
    return " and ".join(f"{field} is {_wording(c)}" for field, c in conditions.items())


def why_text(rate: float, control_rate: float | None, parts: Sequence[Contribution]) -> str:
    """Why a page suits a visitor, or does not. `control_rate` is None for the control page."""
    expected = f"About {percent(rate, 2)} of visitors like this one are expected to convert"
    if control_rate is None:
        return f"{expected} on this page, which is your original."
    sign = 1 if rate >= control_rate else -1
    ranked = sorted(parts, key=lambda part: -sign * part.to_advantage)[:MOST_REASONS]
    reasons = [
        f"their {part.field} is {'not known' if part.value is None else spell(part.value)}"
        for part in ranked
        if sign * part.to_advantage >= NOTABLE
    ]
    compared = f"{expected} on this page, against {percent(control_rate, 2)} on your original."
    if not reasons:
        return f"{compared} Nothing that is known about them adds to that difference."
    suits = "suits them better" if sign > 0 else "suits them less"
    return f"{compared} It {suits} than most visitors, mainly because {series_text(reasons)}."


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
        values = condition if isinstance(condition, list) else [condition]
        return " or ".join(map(spell, values))
    low, high = f"at least {spell(condition.at_least)}", f"below {spell(condition.below)}"
    if condition.at_least == Range().at_least:
        return high
    return low if condition.below == Range().below else f"{low} but {high}"
