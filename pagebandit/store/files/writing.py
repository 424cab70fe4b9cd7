"""Writes CSV and Parquet files, a row at a time. Only Parquet loads DuckDB."""

import csv
import gzip
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, TypeAlias

from pagebandit.model.cells import safe_cell
from pagebandit.model.refusal import Refusal

Write: TypeAlias = Callable[[Iterable[Sequence[Any]]], None]

# A spreadsheet would not open CSV under such a name, and an experiment file would be lost.
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".numbers", ".json", ".toml")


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
            opener = gzip.open if suffix == ".gz" else open
            with opener(draft, "wt", encoding="utf-8", newline="") as file:
                yield _csv_writer(file, columns)
        draft.replace(path)


def _csv_writer(file: IO[str], columns: Iterable[str]) -> Write:
    writer = csv.writer(file)
    writer.writerow(map(safe_cell, columns))
    return lambda rows: writer.writerows(map(safe_cell, row) for row in rows)
