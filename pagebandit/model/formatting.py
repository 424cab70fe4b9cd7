"""Numbers, money and times as people read them, the same in the terminal, dashboard and alerts.

Each function is also a filter in the dashboard's templates. Times are always UTC, as in reports,
so a day has the same label wherever it is read.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from pagebandit.model.times import DAY, HOUR, MINUTE

UNKNOWN = "–"
UNITS = {"year": 365 * DAY, "month": 30 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}


class Bounded(Protocol):
    """An estimate with the two ends of its interval."""

    @property
    def estimate(self) -> float | None: ...
    @property
    def low(self) -> float | None: ...
    @property
    def high(self) -> float | None: ...


def decimal(value: float | None, digits: int = 2, sign: str = "") -> str:
    return UNKNOWN if value is None else f"{value:{sign}z,.{digits}f}"


def count(value: float | None) -> str:
    return decimal(value, 0)


def count_text(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if round(value) == 1 else 's'}"


def compact(value: float) -> str:
    for size, letter in (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"


def percent(share: float | None, digits: int = 1) -> str:
    return UNKNOWN if share is None else decimal(100 * share, digits) + "%"


def short_percent(share: float) -> str:
    return compact(round(100 * share, 9) + 0.0) + "%"


def chance(share: float | None) -> str:
    """A probability, which is never rounded to a certainty."""
    if share is None or 0.01 <= share <= 0.99:
        return percent(share, 0)
    return "<1%" if share < 0.01 else ">99%"


def lift(change: float | None, digits: int = 1) -> str:
    """A relative difference, with its sign."""
    if change is None:
        return UNKNOWN
    if abs(change) < 0.01:
        digits = 1  # The end of an interval must show which side of zero it is on.
    return decimal(100 * change, digits if abs(change) < 1 else 0, "+") + "%"


def size(change: float | None) -> str:
    """How large a relative difference is, for a sentence that says which way it goes."""
    return UNKNOWN if change is None else lift(abs(change), 0).removeprefix("+")


def lift_text(found: Bounded | None, digits: int = 1) -> str:
    """Such as "+18.2% (+7.0% to +30.1%)"."""
    if found is None or found.estimate is None:
        return "not enough data"
    ends = f"{lift(found.low, digits)} to {lift(found.high, digits)}"
    return f"{lift(found.estimate, digits)} ({ends})"


def money(amount: float | None, currency: str | None = None) -> str:
    if amount is None:
        return UNKNOWN
    return f"{decimal(amount, 2 if abs(amount) < 1000 else 0)} {currency or ''}".rstrip()


def duration_text(seconds: float) -> str:
    for unit, size in UNITS.items():
        if seconds >= 2 * size or seconds == size:
            return count_text(seconds / size, unit)
    return count_text(seconds, "second")


def moment(seconds: float, pattern: str = "%Y-%m-%d %H:%M UTC") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?", "!")))


def series_text(items: Sequence[str], conjunction: str = "and", most: int = 5) -> str:
    """Such as "a, b and c", or past `most` items "a, b and 7 more"."""
    shown = [*items[:most], f"{len(items) - most} more"] if len(items) > most + 1 else list(items)
    return f" {conjunction} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
