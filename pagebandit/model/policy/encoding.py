"""Contexts as numbers: a small code for each field, and for each code a row of input columns.

An encoding is part of the policy that was learned with it. Code 0 stands for a value that is
missing, or too rare to have a code of its own.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise, repeat

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context, Value


class Vocabulary(Struct, frozen=True, tag=True, dict=True):
    """A category or a flag: `values[i]` has code i + 1."""

    values: tuple[str | bool, ...]
    table: Array  # (codes, columns) float32

    @cached_property
    def _codes(self) -> dict[Value, int]:
        return {value: code for code, value in enumerate(self.values, 1)}

    def codes(self, values: Sequence[Value]) -> Array:
        return np.fromiter(map(self._codes.get, values, repeat(0)), np.intp, len(values))


class Ranks(Struct, frozen=True, tag=True):
    """A number, coded only by its quantile range, so that an extreme value can do no harm."""

    starts: Array  # (ranges,) float32, rising from the lowest float; range i has code i + 1
    table: Array  # (codes, columns) float32

    def codes(self, values: Sequence[Value] | Array) -> Array:
        # None becomes NaN, which `fmax` puts below the first range.
        return self.starts.searchsorted(np.fmax(np.asarray(values, np.float32), -np.inf), "right")


class Cross(Struct, frozen=True):
    """Two fields together: each pair of their codes falls in a cell."""

    fields: tuple[int, int]
    cells: Array  # (codes of one, codes of the other)
    table: Array  # (cells, columns) float32


class Encoding(Struct, frozen=True, dict=True):
    coders: tuple[Vocabulary | Ranks, ...] = ()  # by field slot
    crosses: tuple[Cross, ...] = ()

    @cached_property
    def spans(self) -> list[range]:
        """The input columns of each field. Column 0 is the constant 1."""
        ends = accumulate((coder.table.shape[1] for coder in self.coders), initial=1)
        return [range(start, end) for start, end in pairwise(ends)]

    @cached_property
    def cross_spans(self) -> list[range]:
        """The input columns of each cross. They follow the fields'."""
        widths = (cross.table.shape[1] for cross in self.crosses)
        ends = accumulate(widths, initial=1 + sum(map(len, self.spans)))
        return [range(start, end) for start, end in pairwise(ends)]

    @cached_property
    def width(self) -> int:
        return 1 + sum(map(len, self.spans + self.cross_spans))

    def codes(self, contexts: Sequence[Context]) -> list[Array]:
        """(fields, visits). A context may have fewer fields than the encoding, or more."""
        columns = by_field(contexts, len(self.coders))
        return [coder.codes(values) for coder, values in zip(self.coders, columns, strict=True)]

    def inputs(self, contexts: Sequence[Context]) -> Array:
        """(visits, width) float32."""
        return self.expand(self.codes(contexts), len(contexts))

    def expand(self, codes: Sequence[Array], visits: int) -> Array:
        rows = [coder.table.take(c, axis=0) for coder, c in zip(self.coders, codes, strict=True)]
        for cross in self.crosses:
            one, other = cross.fields
            rows.append(cross.table.take(cross.cells[codes[one], codes[other]], axis=0))
        return np.concatenate([np.ones((visits, 1), np.float32), *rows], axis=1)


def by_field(contexts: Sequence[Context], fields: int) -> list[Sequence[Value]]:
    """(fields, visits): the values of the first so many fields, None where a context has none."""
    if min(map(len, contexts), default=fields) < fields:
        contexts = [(*context, *[None] * (fields - len(context))) for context in contexts]
    return [[context[slot] for context in contexts] for slot in range(fields)]
