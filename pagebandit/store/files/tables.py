"""Users' CSV and Parquet files, read a row at a time. Only Parquet loads DuckDB."""

import csv
import gzip
import re
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, TypeAlias

from pagebandit.model.cells import plain_cell
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.spellings import POINT, Readings, number_readings, time_readings
from pagebandit.store.files.summary_rows import Line, without_summaries

Record: TypeAlias = tuple[int, Sequence[str]]  # a line's number, and its cells
Reader: TypeAlias = Callable[[str], Readings]

DELIMITERS = ",;\t|"
# Files of .xlsx and .ods begin with the first of these, and those of .xls with the second.
WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
# A small compressed file could hold a row that fills the memory, so its characters are limited.
LONGEST_ROW = 1_000_000
MOST_TITLE_ROWS = 30  # The header is looked for in this many rows.
# In a column of numbers or times, these stand for an empty cell.
MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}
# These numbers mean the same in every country, so they need no second look.
PLAIN_NUMBER = re.compile(r"-?(?:0\.\d+|\d+(?:\.\d\d?|\.\d{4,})?)")
# A spreadsheet turns an id of digits into 1001.0, or into 1.23457E+11 if it is long.
WHOLE_ID, ROUNDED_ID = re.compile(r"(\d+)[.,]0+"), re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)
EXAMPLES: dict[Reader, str] = {
    number_readings: "number like 1234.5",
    time_readings: "time like 2027-03-31 18:00:00",
}


class TableFile:
    """A file with a header. Refusals name the line and the column; the caller adds the path.

    Headings match `required` and `optional` whatever their case, and are then spelt as given there.
    """

    def __init__(self, path: Path, required: Collection[str] = (), optional: Collection[str] = ()):
        self._path, self._conventions = path, dict[Reader, set[str]]()
        self._left_out: dict[int, str] = {}
        with path.open("rb") as file:
            start = file.read(4)
        if not path.is_file():
            raise Refusal("must be a file, not a pipe; save it first")
        if start in WORKBOOKS:
            raise Refusal("this is a workbook or an archive; save the sheet as CSV UTF-8")
        self._parquet, self._packed = start == b"PAR1", start.startswith(b"\x1f\x8b")
        known = [*required, *optional]
        self._header, self._delimiter, names = self._find_header({_key(name) for name in known})
        # An exact match comes first, for an experiment that has both `Title` and `title`.
        spelt = {_key(name): name for name in known}
        self._names = [name if name in known else spelt.get(_key(name), name) for name in names]
        self._headings = dict(zip(self._names, names, strict=True))
        self.columns = [name for name in self._names if name]
        for name in known or self.columns:
            if self.columns.count(name) > 1:
                raise Refusal(f"two columns are named {name!r}; rename one")
        if missing := [name for name in required if name not in self.columns]:
            found = ", ".join(repr(name[:40]) for name in self.columns[:20])
            raise Refusal(f"there is no column {missing[0]!r}; the columns are {found}")

    def rows(
        self,
        *,
        ids: Collection[str] = (),
        numbers: Collection[str] = (),
        times: Collection[str] = (),
    ) -> Iterator[Line]:
        """Each data row with its line. An empty cell is None, and a time is seconds since 1970."""
        typed: dict[str, Reader] = {n: number_readings for n in numbers if n in self.columns}
        typed |= {name: time_readings for name in times if name in self.columns}
        ids = [name for name in ids if name in self.columns]
        for line, row in without_summaries(self._texts(), ids, typed, self._leave_out):
            for name in ids:
                if (text := row[name]) and text[0].isdigit() and not text.isdigit():
                    row[name] = _read_id(text, self.where(line, name))
            for name, reader in typed.items():
                if (text := row[name]) is None:
                    continue
                if reader is number_readings and PLAIN_NUMBER.fullmatch(text):
                    row[name] = float(text)
                else:
                    row[name] = self._read(text, reader, typed, self.where(line, name))
            yield line, row

    @property
    def notes(self) -> list[str]:
        """Which of the rows that were read so far are no data, and so were left out."""
        return list(self._left_out.values())

    def heading(self, column: str) -> str:
        """As the file spells it."""
        return self._headings.get(column, column)

    def where(self, line: int, column: str) -> str:
        return f"{'row' if self._parquet else 'line'} {line}, column {self.heading(column)!r}"

    def _leave_out(self, line: int, column: str, kind: str) -> None:
        self._left_out[line] = f"{self.where(line, column)}: left out as a row of {kind}"

    def _find_header(self, wanted: set[str]) -> tuple[int, str, list[str]]:
        """The first line with most of the wanted names or, failing that, with the most cells."""
        best, found = (0, 0), None
        for delimiter in DELIMITERS[: 1 if self._parquet else None]:
            top = self._records(delimiter, strict=False)
            for line, cells in islice(top, 1 if self._parquet else MOST_TITLE_ROWS):
                names = [plain_cell(cell.strip()) for cell in cells]
                matches = len(wanted & set(map(_key, names)))
                width = len(names) if any(names[1:]) else int(any(names))
                if (score := (matches, 0 if matches else width)) > best:
                    best, found = score, (line, delimiter, names)
        if found is None:
            raise Refusal("the file is empty; it needs a header row that names its columns")
        while not found[2][-1]:
            found[2].pop()
        return found

    def _records(self, delimiter: str, *, strict: bool = True) -> Iterator[Record]:
        if self._parquet:
            from pagebandit.store.files.parquet import read_parquet

            yield from enumerate(read_parquet(self._path))
            return
        line, room = 1, LONGEST_ROW

        def lines(file: IO[str]) -> Iterator[str]:
            nonlocal room
            while text := file.readline(room + 1):
                if (room := room - len(text)) < 0:
                    raise csv.Error(f"a row may hold at most {LONGEST_ROW:,} characters")
                yield unicodedata.normalize("NFC", text)  # macOS may store é as an e and an accent.

        opener = gzip.open if self._packed else open
        try:
            with opener(self._path, "rt", encoding="utf-8-sig", newline="") as file:
                reader = csv.reader(
                    lines(file), delimiter=delimiter, skipinitialspace=True, strict=strict
                )
                for cells in reader:
                    yield line, cells
                    line, room = reader.line_num + 1, LONGEST_ROW
        except UnicodeDecodeError:
            raise Refusal("the file is not UTF-8 text; save it again as CSV UTF-8") from None
        except csv.Error as error:
            if room < 0 and (strict or line == 1):
                raise Refusal(str(error), f"line {line}") from None
            if strict:
                raise Refusal(f"check the quotation marks ({error})", f"line {line}") from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise Refusal("the compressed file is damaged or cut short") from None

    def _texts(self) -> Iterator[Line]:
        names, width = self._names, len(self._names)
        for line, record in self._records(self._delimiter):
            cells = [cell.strip() or None for cell in record]
            if line <= self._header or not any(cells):
                continue
            if len(cells) < width or any(cells[width:]):
                remedy = f"a cell that holds {self._delimiter!r} needs quotation marks"
                if len(cells) < width:
                    remedy = f"complete or delete the row that begins {record[0][:40]!r}"
                raise Refusal(
                    f"has {len(cells)} cells, but the header has {width}; {remedy}", f"line {line}"
                )
            if not self._parquet and "'" in "".join(record):
                cells = [cell and plain_cell(cell) for cell in cells]
            row = dict(zip(names, cells, strict=False))
            row.pop("", None)
            yield line, row

    def _read(self, text: str, reader: Reader, typed: dict[str, Reader], at: str) -> float | None:
        if text.lower() in MISSING:
            return None
        readings = reader(text)
        if not readings:
            raise Refusal(f"cannot read {text[:40]!r}; write a {EXAMPLES[reader]}", at)
        if len(values := set(readings.values())) == 1:
            return values.pop()
        if reader not in self._conventions:
            columns = [name for name in typed if typed[name] is reader]
            self._conventions[reader] = self._find_conventions(reader, columns)
        if len(conventions := self._conventions[reader]) != 1:
            raise Refusal(f"{text[:40]!r} can be read in two ways; write a {EXAMPLES[reader]}", at)
        return readings[next(iter(conventions))]

    def _find_conventions(self, reader: Reader, columns: list[str]) -> set[str]:
        """Those that the file's other cells prove, as 0,5 and 31/01/2027 do."""
        if self._parquet and reader is number_readings:
            return {POINT}
        cells = (row[name] for _, row in self._texts() for name in columns if row[name])
        proven = {next(iter(found)) for found in map(reader, cells) if len(found) == 1}
        # Where a comma is the decimal mark, spreadsheets put semicolons between cells.
        if not proven and reader is number_readings and self._delimiter != ";":
            cells = (row[name] for _, row in self._texts() for name in columns if row[name])
            return set() if any("," in cell for cell in cells) else {POINT}
        return proven


def _read_id(text: str, at: str) -> str:
    if ROUNDED_ID.fullmatch(text):
        raise Refusal(
            f"{text[:40]!r} is an id that a spreadsheet has rounded; export the file again, or "
            "open it with this column formatted as text",
            at,
        )
    return whole[1] if (whole := WHOLE_ID.fullmatch(text)) else text


def _key(heading: str) -> str:
    return re.sub(r"[\s_]+", "_", heading.casefold())
