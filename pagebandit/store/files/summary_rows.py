"""The rows that people add around a spreadsheet's data: units below the header, and totals."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

from pagebandit.store.files.spellings import number_readings, time_readings

Row: TypeAlias = dict[str, Any]  # by column: text, a float where one was asked for, or None
Line: TypeAlias = tuple[int, Row]

TOTAL = re.compile(
    r"((grand |sub-?)?total[es]?|total g[eé]n[eé]ral|totaal|sum|summe|somme"
    r"|gesamt(summe|ergebnis)?)( ?:.*| \(.*\))?",
    re.IGNORECASE,
)
MOST_TOTALS = 20  # A longer run of such rows at the end of a file is data.
BRACKETED = re.compile(r"\(\D*\)|\[\D*\]")
UNIT = re.compile(
    r"[-–—%#$€£¥]|(in )?(eur|usd|gbp|chf|cad|aud|jpy|euros?|dollars?|cents|percent)|units?|count"
    r"|id|e-?mail|text|string|number|integer|bool(ean)?|yes/no|true/false|date|time|utc"
    r"|(yyyy|dd|mm)[-./].*|m?s|seconds|min(utes)?|h|hours|days|months|years|kg|km|pcs",
    re.IGNORECASE,
)


def without_summaries(
    lines: Iterator[Line],
    ids: Collection[str],
    quantities: Collection[str],
    leave_out: Callable[[int, str, str], None],
) -> Iterator[Line]:
    """The data rows. `leave_out` is given each other row's line, telling column and kind.

    `ids` and `quantities` are the columns that the caller reads as ids, and as numbers or times.
    """
    top = list(islice(lines, 2))
    if top and (column := _units_column(top[0][1], top[-1][1], ids, quantities)):
        leave_out(top.pop(0)[0], column, "units")
    return _without_totals(chain(top, lines), {*ids, *quantities}, leave_out)


def _units_column(
    row: Row, below: Row, ids: Collection[str], quantities: Collection[str]
) -> str | None:
    """A word such as "email" may also be a category, so it proves nothing in a column of text."""
    filled = {column: text for column, text in row.items() if text}
    units = [c for c, text in filled.items() if UNIT.fullmatch(text) or BRACKETED.fullmatch(text)]
    if not units or any(map(_is_quantity, filled.values())):
        return None
    # A dash is also how people write a missing number, so it counts only beside other units.
    telling = [c for c in units if filled[c] != "-" and (c in quantities or _is_quantity(below[c]))]
    if telling and all(column in units for column in ids if row[column]):
        return telling[0]
    only_dashes = set(filled.values()) == {"-"}
    return units[0] if len(units) == len(filled) and (ids or only_dashes) else None


def _without_totals(
    lines: Iterable[Line], typed: Collection[str], leave_out: Callable[[int, str, str], None]
) -> Iterator[Line]:
    """The word "Total" is never an id, a number or a time, but it may be a category.

    So in a column of text it marks totals only at the end of the file, beside nothing but numbers,
    and if no data row has had it.
    """
    last: list[tuple[Line, str]] = []
    values: set[tuple[str, str]] = set()
    for line, row in lines:
        column = next((column for column, text in row.items() if text), "")
        if column and TOTAL.fullmatch(label := row[column]):
            if column in typed:
                leave_out(line, column, "totals")
                continue
            if (column, label) not in values and len(last) < MOST_TOTALS and _only_numbers(row):
                last.append(((line, row), column))
                continue
        for held, its_column in last:
            values.add((its_column, held[1][its_column]))
            yield held
        last.clear()
        yield line, row
    for (line, _), column in last:
        leave_out(line, column, "totals")


def _only_numbers(row: Row) -> bool:
    """Whether all but the first filled cell are numbers."""
    return all(map(number_readings, [text for text in row.values() if text][1:]))


def _is_quantity(text: str | None) -> bool:
    return bool(text and (number_readings(text) or time_readings(text)))
