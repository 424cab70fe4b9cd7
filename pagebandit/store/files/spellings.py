"""Numbers and times as spreadsheets write them.

`1,234` and `01/02/2027` mean different things in different countries. So each function gives every
reading of a cell, by the convention that it assumes, and the rest of the file has to decide.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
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
MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(MONTHS, 1) for end in (3, 4, None)}
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
MONTH, YEAR = r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d\d|\d{4})"
CLOCK = (
    r"(?:(?:,? | at |t)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:utc|gmt|z)?(?P<zone>[+-]\d\d(?::?\d\d)?)?)?"
)
# Each way to write a date, with the conventions under which it is read so.
DATES = [
    (re.compile(WEEKDAY + date + CLOCK), conventions)
    for date, conventions in (
        (r"(?P<year>\d{4})([./-])(?P<month>\d\d?)\2(?P<day>\d\d?)", (DAY_FIRST, MONTH_FIRST)),
        (r"(?P<day>\d\d?)([./-])(?P<month>\d\d?)\2" + YEAR, (DAY_FIRST,)),
        (r"(?P<month>\d\d?)([/-])(?P<day>\d\d?)\2" + YEAR, (MONTH_FIRST,)),
        (f"{DAY}[ /-]{MONTH},?[ /-]{YEAR}", (DAY_FIRST, MONTH_FIRST)),
        (f"{MONTH}[ /-]{DAY},?[ /-]{YEAR}", (DAY_FIRST, MONTH_FIRST)),
    )
]
# A spreadsheet keeps a time as days since the end of 1899. These are the years 1982 to 2091.
SERIAL, SERIAL_ZERO = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?"), datetime(1899, 12, 30, tzinfo=UTC)
EPOCH = re.compile(r"(\d{9,10})(\d{3}|\.\d+)?")  # seconds or milliseconds since 1970


def number_readings(text: str) -> Readings:
    """Takes thousands separators, either decimal mark, a currency sign and a percent sign."""
    text = DECORATION.sub("", text).strip().replace("−", "-")
    if text.startswith("(") and text.endswith(")"):  # Accountants write a loss in brackets.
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
    if (seconds := _plain_time(text)) is not None:
        return {DAY_FIRST: seconds, MONTH_FIRST: seconds}
    text, readings = " ".join(text.lower().split()), Readings()
    for pattern, conventions in DATES:
        if match := pattern.fullmatch(text):
            with suppress(ValueError):  # There may be no such day or hour.
                readings |= dict.fromkeys(conventions, _written_time(match))
    return readings


def _plain_time(text: str) -> float | None:
    if match := EPOCH.fullmatch(text):
        return float(f"{match[1]}.{(match[2] or '0').lstrip('.')}")
    # A serial number's fraction is cut short, so it is rounded to the second.
    if SERIAL.fullmatch(text):
        return float(round((SERIAL_ZERO + timedelta(float(text.replace(",", ".")))).timestamp()))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _written_time(match: re.Match[str]) -> float:
    year, hour = int(match["year"]) + 2000 * (len(match["year"]) == 2), int(match["hour"] or 0)
    if match["half"] and hour <= 12:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    month = MONTH_NUMBERS.get(match["month"]) or int(match["month"])
    day = f"{year:04}-{month:02}-{int(match['day']):02}"
    moment = f"{day}T{hour:02}:{match['minute'] or '00'}{match['zone'] or 'Z'}"
    return datetime.fromisoformat(moment).timestamp() + float(match["second"] or 0)
