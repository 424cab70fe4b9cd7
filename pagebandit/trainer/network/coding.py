"""Learns the encoding from the visits in the buffer.

The buffer holds each context value as a *mark*, one float32: a number as itself, a category or flag
as a hash, a missing value as NaN. So old visits can be coded afresh whenever the encoding changes.
"""

import zlib
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy.linalg import helmert

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Field
from pagebandit.model.policy.encoding import Encoding, Ranks, Vocabulary, by_field

# For each field, this maps recent marks back to the values that they are hashes of.
Names: TypeAlias = list[dict[int, str | bool]]

# A value gets a code once it has this many rows and this share of them. Lower bars admit values
# sooner, and spend weights on some that will never have evidence.
FEWEST_ROWS, LEAST_SHARE = 8, 0.002
MOST_VALUES = 48
MOST_NAMES = 400  # of one field, admitted or waiting
# More ranges place a threshold more exactly; more waves follow sharper turns, at a weight each.
MOST_RANGES, MOST_WAVES = 32, 8


def mark(contexts: Sequence[Context], fields: Sequence[Field], names: Names) -> Array:
    """(visits, fields): the marks of these contexts. It also records their values in `names`."""
    marks = np.empty((len(contexts), len(fields)), np.float32)
    for slot, values in enumerate(by_field(contexts, len(fields))):
        if fields[slot].kind == "number":
            marks[:, slot] = np.array(values, np.float32)
            continue
        met = dict.fromkeys(values, np.nan)
        for value in met:
            if isinstance(value, str | bool):
                met[value] = hashed = _hash(value)
                names[slot][hashed] = value
        marks[:, slot] = np.fromiter(map(met.__getitem__, values), np.float32, len(values))
    return marks


def prune(names: Names, marks: Array, most: int = MOST_NAMES) -> None:
    """Where a field has over `most` names, keeps only those that are commonest in `marks`."""
    for slot, known in enumerate(names):
        if len(known) > most:
            common, _ = _commonest(marks[:, slot], MOST_NAMES // 2)
            names[slot] = {mark: known[mark] for mark in common if mark in known}


def fit_encoding(marks: Array, fields: Sequence[Field], names: Names) -> Encoding:
    coders: list[Vocabulary | Ranks] = []
    for field, column, known in zip(fields, marks.T, names, strict=True):
        column = column[:0] if field.retired else column
        coders.append(_ranks(column) if field.kind == "number" else _vocabulary(column, known))
    return Encoding(tuple(coders))


def inputs_of(marks: Array, encoding: Encoding) -> Array:
    """What `encoding.inputs` gives for the contexts behind these marks."""
    return encoding.expand(codes_of(marks, encoding), len(marks))


def codes_of(marks: Array, encoding: Encoding) -> list[Array]:
    """(fields, visits): the code that the encoding gives each mark."""
    codes = []
    for coder, column in zip(encoding.coders, marks.T, strict=False):
        if isinstance(coder, Ranks):
            codes.append(coder.codes(column))
        else:
            # `_vocabulary` lists the values in the order of their hashes, so a binary search works.
            hashes = np.array([*map(_hash, coder.values), np.inf], np.float32)
            at = np.minimum(hashes.searchsorted(column), len(coder.values))
            codes.append(np.where(hashes[at] == column, at + 1, 0))
    return codes


def _hash(value: str | bool) -> int:
    return zlib.crc32(str(value).encode(errors="replace")) >> 8  # float32 holds 24 bits exactly


def _commonest(column: Array, most: int) -> tuple[list[int], list[int]]:
    marks, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    top = np.sort(np.argsort(-counts, kind="stable")[:most])
    return marks[top].astype(int).tolist(), counts[top].tolist()


def _enough(rows: int) -> float:
    return max(FEWEST_ROWS, LEAST_SHARE * rows)


def _vocabulary(column: Array, known: dict[int, str | bool]) -> Vocabulary:
    """Codes a category's common values as centred Helmert contrasts."""
    common = zip(*_commonest(column, MOST_VALUES), strict=True)
    admitted = {known[m]: n for m, n in common if n >= _enough(len(column)) and m in known}
    counts = np.array([len(column) - sum(admitted.values()), *admitted.values()])
    levels = np.flatnonzero(counts >= _enough(len(column)))
    table = np.zeros((len(counts), max(len(levels) - 1, 0)))
    if len(levels) > 1:
        table[levels] = _centred(helmert(len(levels)).T, counts[levels])
    return Vocabulary(tuple(admitted), table.astype(np.float32))


def _ranks(column: Array) -> Ranks:
    """Codes a number by a cosine basis over its quantile ranges.

    The k-th wave is scaled by 1/k, which gives the number's effect the prior of a random walk.
    """
    present = np.sort(column[~np.isnan(column)])
    ranges = max(1, min(MOST_RANGES, len(present) // FEWEST_ROWS))
    # Each cut falls just above a quantile, so a value that most visits share gets a range alone.
    cuts = present.searchsorted(present[np.arange(1, ranges) * len(present) // ranges], "right")
    cuts = np.union1d(cuts, present.searchsorted(present[-1:]))
    cuts = cuts[(cuts > 0) & (cuts < len(present)) & (ranges > 1)].astype(int)
    starts = np.r_[np.finfo(np.float32).min, present[cuts]].astype(np.float32)
    waves = np.arange(1, min(len(cuts), MOST_WAVES) + 1)
    angles = np.pi * (np.arange(len(starts)) + 0.5) / len(starts)
    counts = np.diff(np.r_[0, cuts, len(present)])
    table = np.pad(_centred(np.cos(np.outer(angles, waves)) / waves, counts), [(1, 0), (0, 0)])
    missing = len(column) - len(present)
    if min(missing, len(present)) >= _enough(len(column)):
        table = np.c_[table, (np.arange(len(table)) == 0) - missing / len(column)]
    return Ranks(starts, table.astype(np.float32))


def _centred(table: Array, counts: Array) -> Array:
    """Centres the columns, so that an unknown value's row of zeros means the average visitor."""
    return np.asarray(table - counts @ table / max(counts.sum(), 1))
