"""Numbers and times as spreadsheets write them.

`1,234` and `01/02/2027` mean different things in different countries. So each function gives every
reading of a cell, by the convention that it assumes, and the rest of the file has to decide.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import TypeAlias

Readings: TypeAlias = dict[str, float]
POINT, COMMA, DAY_FIRST, MONTH_FIRST = "point", "comma", "day first", "month first"

DECORATION = re.compile(r"[$€£¥]")
NUMBERS = {
    convention: re.compile(
        rf"([+-]?)(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+)(?:[{mark}](\d*))?(e[+-]?\d{{1,3}})?"
        r"\s?(%?)",
        re.IGNORECASE,
    )
    for convention, mark, group in ((POINT, ".", ","), (COMMA, ",", "."))
}
DATE = re.compile(r"(\d{1,4})([./-])(\d{1,2})\2(\d{1,4})(?:,?\s+(.+))?")
CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
EPOCH = re.compile(r"(\d{9,10})(\d{3}|\.\d+)?")  # seconds or milliseconds since 1970


def number_readings(text: str) -> Readings:
    """Takes thousands separators, either decimal mark, a currency sign and a percent sign."""
    text = DECORATION.sub("", text).strip().replace("−", "-")
    if text.startswith("(") and text.endswith(")"):  # as accountants write a loss
        text = "-" + text[1:-1].strip()
    readings = {}
    for convention, pattern in NUMBERS.items():
        if (match := pattern.fullmatch(text)) and (match[2] or match[3]):
            sign, whole, fraction, exponent, percent = match.groups("")
            digits = "".join(filter(str.isdigit, whole))
            exact = Decimal(f"{sign}{digits}.{fraction}{exponent}")
            readings[convention] = float(exact / 100 if percent else exact)
    return readings


def time_readings(text: str) -> Readings:
    """In seconds since 1970. No zone means UTC."""
    if match := EPOCH.fullmatch(text):
        seconds = float(f"{match[1]}.{(match[2] or '0').lstrip('.')}")
        return {DAY_FIRST: seconds, MONTH_FIRST: seconds}
    text = text.removesuffix(" UTC")
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return {DAY_FIRST: seconds, MONTH_FIRST: seconds}
    if not (match := DATE.fullmatch(text)):
        return {}
    first, separator, second, last, clock = match.groups("0:00")
    orders = {DAY_FIRST: (last, second, first), MONTH_FIRST: (last, first, second)}
    if len(first) == 4:
        orders = dict.fromkeys(orders, (first, second, last))
    elif separator == ".":
        del orders[MONTH_FIRST]
    readings = {}
    for convention, (year, month, day) in orders.items():
        written = f"{'20' * (len(year) == 2)}{year}-{month}-{day} {clock}"
        for form in CLOCKS:
            with suppress(ValueError):
                moment = datetime.strptime(written, f"%Y-%m-%d {form}")
                readings[convention] = moment.replace(tzinfo=UTC).timestamp()
                break
    return readings
