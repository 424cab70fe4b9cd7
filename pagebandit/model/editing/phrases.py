"""The parts of an experiment file, in words."""

from typing import Any

import msgspec

from pagebandit.model.experiment.definition import Rule
from pagebandit.model.experiment.targeting import Goal
from pagebandit.model.explain.descriptions import describe

LONGEST_QUOTE = 120
KEPT_BEFORE_A_DIFFERENCE = 30  # characters
VALUE_KEYS = {
    "text": "text",
    "src": "image",
    "href": "link",
    "html": "HTML",
    "color": "text colour",
}


def quoted(text: str, beside: str = "") -> str:
    """A long text is cut around the place where it first differs from `beside`."""
    if len(text) > LONGEST_QUOTE:
        pairs = enumerate(zip(text, beside, strict=False))
        alike = next((at for at, (a, b) in pairs if a != b), min(len(text), len(beside)))
        start = max(0, alike - KEPT_BEFORE_A_DIFFERENCE)
        rest = text[start:]
        text = "…" * bool(start) + rest[:LONGEST_QUOTE] + "…" * (len(rest) > LONGEST_QUOTE)
    return f"“{text}”"


def share_text(share: float) -> str:
    return f"{100 * share:.6g}%"


def value_text(value: Any, beside: Any = None) -> str:
    """A variant's value, or a setting's. `beside` is the one that it is compared with."""
    if isinstance(value, str):
        return quoted(value, beside if isinstance(beside, str) else "")
    if isinstance(value, list):
        return ", ".join(map(value_text, value)) or "none"
    if not isinstance(value, dict):
        return msgspec.json.encode(value).decode()
    other = beside if isinstance(beside, dict) else {}
    parts = [
        f"{VALUE_KEYS.get(key, key[:LONGEST_QUOTE])} {value_text(part, other.get(key))}"
        for key, part in value.items()
    ]
    return ", ".join(parts) or "none"


def variant_text(value: Any, beside: Any = None) -> str:
    if isinstance(value, bool):
        return "shown" if value else "hidden"
    return "what the page has" if value == {} else value_text(value, beside)


def rule_text(rule: Rule) -> str:
    """Such as "show title.bold only where device is mobile, until 2027-03-31"."""
    if rule.forbid:
        sides = [
            " or ".join(f"{feature}.{v}" for v in ([names] if isinstance(names, str) else names))
            for feature, names in rule.forbid.items()
        ]
        return "never show " + " together with ".join(sides)
    limits = [
        f"only where {describe(rule.only)}" if rule.only else "",
        f"from {rule.start}" if rule.start else "",
        f"until {rule.until}" if rule.until else "",
        f"to at least {share_text(rule.min_share)} of visitors" if rule.min_share else "",
    ]
    variants = " and ".join(f"{feature}.{v}" for feature, v in (rule.variant or {}).items())
    return f"show {variants} " + ", ".join(filter(None, limits))


def goal_text(goal: Goal) -> str:
    if goal.click:
        action = f"a click on {quoted(goal.click)}"
    elif goal.submit:
        action = f"sending the form {quoted(goal.submit)}"
    elif goal.url:
        action = f"reaching {quoted(goal.url)}"
    else:
        action = f"staying for {goal.seconds} seconds"
    return f"{action}, as the event {goal.event}" if goal.event else action
