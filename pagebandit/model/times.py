"""Durations and moments as users write them. Inside, both are seconds, and days are UTC days."""

import re
from datetime import UTC, datetime

from pagebandit.model.refusal import Refusal

MINUTE, HOUR, DAY = 60, 3600, 86400
UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
LONGEST = 3650 * DAY


def parse_duration(text: str, field: str = "duration") -> float:
    match = re.fullmatch(r"\s*([0-9]{1,9}(?:\.[0-9]+)?)\s*([smhdw])\s*", text.lower())
    if not match or not 0 < (seconds := float(match[1]) * UNITS[match[2]]) <= LONGEST:
        raise Refusal(
            f'{text[:40]!r} is not a duration; write it like "30s", "15m", "2h" or "10d", '
            "above zero and up to ten years",
            field,
        )
    return seconds


def format_duration(seconds: float) -> str:
    unit = next((unit for unit in "dhm" if seconds >= UNITS[unit]), "s")
    count = seconds / UNITS[unit]
    return f"{count:.3g}{unit}" if count < 100 else f"{count:.0f}{unit}"


def parse_moment(text: str, field: str = "time", *, end_of_day: bool = False) -> float:
    """Reads an ISO 8601 time, in UTC unless it has a zone.

    A bare date means the start of that day, or with `end_of_day` its end.
    """
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(
            f"{text[:40]!r} is not a date; write it like 2027-03-31 or 2027-03-31T18:00:00Z", field
        ) from None
    if not 1970 <= moment.year <= 2100:
        raise Refusal("the year must be between 1970 and 2100", field)
    whole_day = end_of_day and len(text.strip()) <= len("2027-03-31")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() + DAY * whole_day
