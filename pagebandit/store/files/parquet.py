"""Reads and writes Parquet files, through DuckDB."""

import glob
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec

from pagebandit.model.refusal import Refusal

try:
    import duckdb
except ModuleNotFoundError:
    raise Refusal("Parquet needs DuckDB; run `pip install duckdb`, or use a CSV file") from None

TYPES = {str: "varchar", float: "double", int: "bigint", bool: "boolean", datetime: "timestamptz"}
ROWS_AT_ONCE = 20_000  # This bounds the memory that reading and writing take.


@contextmanager
def _duckdb(failure: str) -> Iterator[duckdb.DuckDBPyConnection]:
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    try:
        with duckdb.connect(config={**offline, "threads": 1}) as connection:
            connection.execute("set enable_progress_bar = false")
            yield connection
    except duckdb.Error as error:
        raise Refusal(f"{failure}: {str(error).splitlines()[0]}") from None


def read_parquet(path: Path) -> Iterator[Sequence[str]]:
    """The header, and then each row, as text."""
    with _duckdb("cannot read this Parquet file") as connection:
        # A file's statistics may be wrong, and deny that a column has empty cells.
        connection.execute("set disabled_optimizers = 'statistics_propagation'")
        # DuckDB reads a path as a pattern, and folders such as `day=1` as columns.
        source, pattern = "from read_parquet(?, hive_partitioning = false)", _pattern(path)
        yield [row[0] for row in connection.execute(f"describe {source}", [pattern]).fetchall()]
        texts = connection.execute(f"select coalesce(columns(*)::varchar, '') {source}", [pattern])
        while rows := texts.fetchmany(ROWS_AT_ONCE):
            yield from rows


@contextmanager
def parquet_writer(
    path: Path, columns: Mapping[str, type]
) -> Iterator[Callable[[Iterable[Sequence[Any]]], None]]:
    """Rows wait on disk beside `path`, which must be in a folder of its own."""
    waiting, encode = path.with_suffix(".jsonl"), msgspec.json.Encoder().encode_lines
    with waiting.open("wb") as file:
        yield lambda rows: file.writelines(encode([row]) for row in rows)
    with _duckdb("cannot write the Parquet file") as connection:
        named = ", ".join(
            f"(json ->> {index})::{TYPES[kind]} as " + _quoted(name, '"')
            for index, (name, kind) in enumerate(columns.items())
        )
        source, target = _quoted(_pattern(waiting), "'"), _quoted(str(path.resolve()), "'")
        connection.execute(
            f"copy (select {named} from read_ndjson_objects({source}, hive_partitioning = false)) "
            f"to {target} (format parquet, row_group_size {ROWS_AT_ONCE})"
        )


def _pattern(path: Path) -> str:
    return glob.escape(str(path.resolve()))


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark
