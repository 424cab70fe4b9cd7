"""Figures as people read them, the same in the terminal, the dashboard and alerts."""

from pagebandit.model.stats.report import Interval
from pagebandit.model.times import DAY, HOUR, MINUTE

UNITS = {"year": 365 * DAY, "month": 30 * DAY, "day": DAY, "hour": HOUR, "minute": MINUTE}


def percent(change: float) -> str:
    return f"{change:+.1%}" if abs(change) < 1 else f"{change:+,.0%}"


def lift_text(lift: Interval) -> str:
    if lift.estimate is None or lift.low is None or lift.high is None:
        return "not enough data"
    return f"{percent(lift.estimate)} ({percent(lift.low)} to {percent(lift.high)})"


def money(amount: float, currency: str | None) -> str:
    digits = 0 if abs(amount) >= 1000 else 2
    return f"{amount:,.{digits}f} {currency or ''}".rstrip()


def count_text(count: float, noun: str) -> str:
    return f"{round(count):,} {noun}{'' if round(count) == 1 else 's'}"


def duration_text(seconds: float) -> str:
    for unit, size in UNITS.items():
        if seconds >= 2 * size or seconds == size:
            return count_text(seconds / size, unit)
    return count_text(seconds, "second")
