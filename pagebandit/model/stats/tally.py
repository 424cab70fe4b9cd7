"""Tallies: named tables of sums. They add and subtract, so a correction is one more tally."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array


class Name(NamedTuple):
    kind: str
    split: str = ""  # the shares of all groups when the visits were made, as JSON
    group: str = ""
    event: str = ""


class Table(Struct, frozen=True):
    keys: Array  # (keys,) int64, ascending
    sums: Array  # (keys, columns), or in a series (periods, keys, columns)


Tally: TypeAlias = dict[Name, Table]

# These are the kinds of table. The comment on each gives its keys and then its columns.
ARM = "arm"  # a group during one split of the traffic; by step: the columns below
WIDTH = 8
VISITS, CONVERSIONS, VALUE, UNVERIFIED, VISITORS, BUYERS, REVENUE, REVENUE_SQUARED = range(WIDTH)
EVENT = "event"  # one key: visitors who had it
ORDERS = "orders"  # by bin of value: count, sum, sum of squares
VARIANTS = Name("variants")  # by `variant_key`: the first four columns of an arm
LAGS = Name("lags")  # by bin of lag: conversions
PULSE = Name("pulse")  # by second, coarser with age: visits, conversions
CONTRASTS = Name("contrasts")  # these five are explained in contrasts.py
DESIGN = Name("design")
CONTROLS = Name("controls")
MIX = Name("mix")
PREDICTED = Name("predicted")
# Release 0.1.0 stored the design as this table's first column.
FIRST_DESIGN = Name("surprise pairs")
PAIR_SHIFT = 24

_decode = msgspec.msgpack.Decoder(list[tuple[Name, int, bytes, bytes]]).decode


def table(keys: Array, columns: Array) -> Table:
    """Adds up the rows of `columns` that have the same key."""
    unique, places = np.unique(keys, return_inverse=True)
    sums = [np.bincount(places, column, len(unique)) for column in columns.T]
    return Table(unique.astype(np.int64), np.stack(sums, axis=1))


def pair_table(keys: Array, squares: Sequence[Array]) -> Table:
    """A row for each pair of keys, and a column for each square matrix."""
    pairs = (keys[:, None] << PAIR_SHIFT | keys).ravel()
    return Table(pairs, np.stack(squares, axis=2).reshape(len(pairs), -1))


def matrices(pairs: Table, keys: Array) -> Array:
    """Undoes `pair_table`. Two keys that never ran together have no row, and get zeros."""
    wanted = keys[:, None] << PAIR_SHIFT | keys
    rows = np.minimum(pairs.keys.searchsorted(wanted), len(pairs.keys) - 1)
    return np.asarray(pairs.sums[rows].transpose(2, 0, 1) * (pairs.keys[rows] == wanted))


def total(tallies: Iterable[Tally]) -> Tally:
    parts: dict[Name, list[Table]] = defaultdict(list)
    for tally in tallies:
        for name, part in tally.items():
            parts[name].append(part)
    return {name: _added(tables) for name, tables in parts.items()}


def _added(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    alike: dict[bytes, Table] = {}  # tables with the same keys add without any sorting
    for part in tables:
        known = alike.get(keys := part.keys.tobytes())
        alike[keys] = part if known is None else Table(part.keys, known.sums + part.sums)
    first, *others = parts = list(alike.values())
    if not others:
        return first
    return table(np.concatenate([p.keys for p in parts]), np.concatenate([p.sums for p in parts]))


def negated(tally: Tally) -> Tally:
    return {name: Table(part.keys, -part.sums) for name, part in tally.items()}


def series(tallies: Sequence[Tally], places: Sequence[int], periods: int, name: Name) -> Table:
    """One table of each tally, added up by the period that `places` gives it."""
    parts = [
        (place, tally[name]) for place, tally in zip(places, tallies, strict=True) if name in tally
    ]
    keys, columns = np.unique(np.concatenate([p.keys for _, p in parts]), return_inverse=True)
    rows = np.repeat([place for place, _ in parts], [len(p.keys) for _, p in parts])
    values = np.concatenate([p.sums for _, p in parts])
    sums = np.zeros((periods, len(keys), values.shape[1]))
    np.add.at(sums, (rows, columns), values)
    return Table(keys, sums)


def encode(tally: Tally) -> bytes:
    return msgspec.msgpack.encode(
        [
            (name, t.sums.shape[1], t.keys.astype("<i8").tobytes(), t.sums.astype("<f8").tobytes())
            for name, t in tally.items()
        ]
    )


def decode(data: bytes) -> Tally:
    return {
        name: Table(np.frombuffer(keys, "<i8"), np.frombuffer(sums, "<f8").reshape(-1, columns))
        for name, columns, keys, sums in _decode(data)
    }
