"""Users' CSV and Parquet files, read and written a row at a time. Only Parquet loads DuckDB."""

import csv
import gzip
import re
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

from pagebandit.model.cells import plain_cell, safe_cell
from pagebandit.model.refusal import Refusal
from pagebandit.store.files.spellings import POINT, Readings, number_readings, time_readings

Row: TypeAlias = dict[str, Any]  # by column: text, a float where one was asked for, or None
Record: TypeAlias = tuple[int, Sequence[str]]  # a line's number, and its cells
Reader: TypeAlias = Callable[[str], Readings]
Write: TypeAlias = Callable[[Iterable[Sequence[Any]]], None]

DELIMITERS = ",;\t|"
# A spreadsheet would not open CSV under such a name, and an experiment file would be lost.
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".numbers", ".json", ".toml")
LONGEST_ROW = 1_000_000  # characters; a small compressed file could hold one that fills the memory
MOST_TITLE_ROWS = 30  # above the header
MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}  # in a column of numbers or times
PLAIN_NUMBER = re.compile(r"-?(?:0\.\d+|\d+(?:\.\d\d?|\.\d{4,})?)")  # the same in every country
EXAMPLES: dict[Reader, str] = {
    number_readings: "number like 1234.5",
    time_readings: "time like 2027-03-31 18:00:00",
}


class Table:
    """A file with a header. Refusals name the line and the column; the caller adds the path.

    Headings match `required` and `optional` whatever their case, and are then spelt as given there.
    """

    def __init__(self, path: Path, required: Collection[str] = (), optional: Collection[str] = ()):
        self._path, self._conventions = path, dict[Reader, set[str]]()
        with path.open("rb") as file:
            start = file.read(4)
        if not path.is_file():
            raise Refusal("must be a file, not a pipe; save it first")
        if start == b"PK\3\4":
            raise Refusal("this is a workbook or an archive; save the sheet as CSV UTF-8")
        self._parquet, self._packed = start == b"PAR1", start.startswith(b"\x1f\x8b")
        known = [*required, *optional]
        self._header, self._delimiter, names = self._find_header({_key(name) for name in known})
        # An exact match comes first, for an experiment that has both `Title` and `title`.
        spelt = {_key(name): name for name in known}
        self._names = [name if name in known else spelt.get(_key(name), name) for name in names]
        self.columns = [name for name in self._names if name]
        for name in known or self.columns:
            if self.columns.count(name) > 1:
                raise Refusal(f"two columns are named {name!r}; rename one")
        if missing := [name for name in required if name not in self.columns]:
            found = ", ".join(repr(name[:40]) for name in self.columns[:20])
            raise Refusal(f"there is no column {missing[0]!r}; the columns are {found}")

    def rows(
        self, *, numbers: Collection[str] = (), times: Collection[str] = ()
    ) -> Iterator[tuple[int, Row]]:
        """Each row with its line. An empty cell is None, and a time is seconds since 1970."""
        typed: dict[str, Reader] = {n: number_readings for n in numbers if n in self.columns}
        typed |= {name: time_readings for name in times if name in self.columns}
        for line, row in self._texts():
            for name, reader in typed.items():
                if (text := row[name]) is None:
                    continue
                if reader is number_readings and PLAIN_NUMBER.fullmatch(text):
                    row[name] = float(text)
                else:
                    row[name] = self._read(text, reader, typed, self.where(line, name))
            yield line, row

    def where(self, line: int, column: str) -> str:
        return f"{'row' if self._parquet else 'line'} {line}, column {column!r}"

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
                yield text

        try:
            with _open(self._path, "rt", "utf-8-sig", packed=self._packed) as file:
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

    def _texts(self) -> Iterator[tuple[int, Row]]:
        names, width = self._names, len(self._names)
        for line, record in self._records(self._delimiter):
            cells = [cell.strip() or None for cell in record]
            if line <= self._header or not any(cells):
                continue
            if len(cells) < width or any(cells[width:]):
                raise Refusal(
                    f"has {len(cells)} cells, but the header has {width}; a cell that holds "
                    f"{self._delimiter!r} needs quotation marks",
                    f"line {line}",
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


def check_target(path: Path) -> None:
    """Refuses a path that a table cannot be written to."""
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise Refusal(f"{path}: name a file in a folder that exists")
    if path.suffix.lower() in OTHER_FORMATS:
        raise Refusal(f"{path}: name a .csv, .csv.gz or .parquet file")


@contextmanager
def table_writer(path: Path | None, columns: Mapping[str, type]) -> Iterator[Write]:
    """Gives a function that appends rows. The file appears only once all of them are written.

    A name that ends in `.parquet` or `.gz` picks the format; no path means CSV on standard output.
    A column's type is `str`, `float`, `int`, `bool` or `datetime`, and any cell may be None.
    """
    if path is None:
        yield _csv_writer(sys.stdout, columns)
        return
    check_target(path)
    with TemporaryDirectory(dir=path.parent, prefix=".pagebandit-") as folder:
        draft, suffix = Path(folder, "draft"), path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            from pagebandit.store.files.parquet import parquet_writer

            with parquet_writer(draft, columns) as write:
                yield write
        else:
            with _open(draft, "wt", "utf-8", packed=suffix == ".gz") as file:
                yield _csv_writer(file, columns)
        draft.replace(path)


def _csv_writer(file: IO[str], columns: Iterable[str]) -> Write:
    writer = csv.writer(file)
    writer.writerow(map(safe_cell, columns))
    return lambda rows: writer.writerows(map(safe_cell, row) for row in rows)


def _open(path: Path, mode: str, encoding: str, *, packed: bool) -> IO[str]:
    opener: Callable[..., IO[str]] = gzip.open if packed else open
    return opener(path, mode, encoding=encoding, newline="")


def _key(heading: str) -> str:
    return re.sub(r"[\s_]+", "_", heading.casefold())
