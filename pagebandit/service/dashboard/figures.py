"""Numbers and times as the pages write them. Each function is a filter in the templates.

Times are always UTC, as in reports, so a day has the same label wherever it is read.
"""

from datetime import UTC, datetime

UNKNOWN = "–"


def count(value: float | None) -> str:
    return UNKNOWN if value is None else _minus(f"{round(value):,}")


def compact(value: float) -> str:
    for size, letter in (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if abs(value) >= size * 0.9995:
            return _minus(f"{value / size:.3g}{letter}")
    return _minus(f"{value:.3g}")


def decimal(value: float | None, digits: int = 2, sign: str = "") -> str:
    return UNKNOWN if value is None else _minus(f"{value:{sign}z,.{digits}f}")


def percent(share: float | None, digits: int = 1) -> str:
    return UNKNOWN if share is None else decimal(100 * share, digits) + "%"


def short_percent(share: float) -> str:
    return compact(round(100 * share, 9) + 0.0) + "%"


def chance(share: float | None) -> str:
    """Never rounded to a certainty."""
    if share is None or 0.01 <= share <= 0.99:
        return percent(share, 0)
    return "<1%" if share < 0.01 else ">99%"


def lift(share: float | None, digits: int = 1) -> str:
    if share is None:
        return UNKNOWN
    if abs(share) < 0.01:
        digits = 1  # an interval's end must show which side of zero it is on
    return decimal(100 * share, digits if abs(share) < 1 else 0, "+") + "%"


def money(amount: float | None, currency: str | None = None) -> str:
    if amount is None:
        return UNKNOWN
    return f"{decimal(amount, 2 if abs(amount) < 1000 else 0)} {currency or ''}".rstrip()


def moment(seconds: float, pattern: str = "%Y-%m-%d %H:%M UTC") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(pattern)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + "." * (not text.endswith((".", "?", "!")))


def _minus(number: str) -> str:
    return number.replace("-", "−")
