"""The parts of an audience that can be described: each field is cut into a few codes, and a part
allows some codes of some fields.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import repeat
from operator import and_, or_
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.conditions import Condition, Conditions, Range
from pagebandit.model.experiment.context import Context, Value
from pagebandit.model.experiment.experiment import Experiment, Field
from pagebandit.model.policy.encoding import by_field

MOST_VALUES = 32  # of a category, the commonest; and ranges of a number
MOST_LISTED = 5  # a longer list of values is no readable description
SHARE_BY_FIELDS = (0.7, 0.22, 0.08)  # of the prior, for parts of one, two and three fields
# Sorted (position among the cuts, the codes allowed). Code 0, missing or rare, is never allowed.
Part: TypeAlias = tuple[tuple[int, frozenset[int]], ...]


def own_fields(experiment: Experiment) -> dict[int, Field]:
    """By slot, those that callers send or a funnel adds. Named segments follow from them."""
    return {at: f for at, f in enumerate(experiment.fields) if not (f.retired or f.segment)}


class Cut(Struct, frozen=True):
    """One field. Code i + 1 stands for `values[i]`, or for the numbers from there to the next."""

    field: str
    ordered: bool
    values: list[str | float | bool]
    codes: Array  # (visits,) uint8

    @property
    def known(self) -> frozenset[int]:
        return frozenset(range(1, len(self.values) + 1))

    def members(self, codes: frozenset[int]) -> Array:
        if self.ordered:
            return (min(codes) <= self.codes) & (self.codes <= max(codes))
        return np.asarray(reduce(or_, [self.codes == code for code in codes]))

    def condition(self, codes: frozenset[int]) -> Condition:
        if not self.ordered:
            values = sorted((self.values[code - 1] for code in codes), key=str)
            return values if len(values) > 1 else values[0]
        edges = [*map(float, self.values), Range().below]
        return Range(edges[min(codes) - 1], edges[max(codes)])

    def clauses(self, codes: frozenset[int]) -> int:
        """How many values or bounds its condition names."""
        if self.ordered:
            return (min(codes) > 1) + (max(codes) < len(self.values))
        return len(codes)

    def prior(self, codes: frozenset[int]) -> float:
        """Adds up to at most 1 over the field's conditions, and favours the short ones."""
        count, clauses = len(self.values), self.clauses(codes)
        if self.ordered:
            return 0.8 / (2 * count - 2) if clauses == 1 else 0.2 / math.comb(count - 1, 2)
        return 0.75 / 4.0 ** (clauses - 1) / math.comb(count, clauses)

    def choices(self) -> Iterator[frozenset[int]]:
        """Each condition of one clause."""
        for code in sorted(self.known):
            if not self.ordered:
                yield frozenset([code])
            elif code > 1:
                yield frozenset(range(1, code))
                yield self.known - frozenset(range(1, code))

    def near(self, codes: frozenset[int]) -> Iterator[frozenset[int]]:
        """With one value more or less, or one bound moved."""
        low, high = min(codes), max(codes)
        for code in sorted(self.known):
            if not self.ordered:
                yield codes ^ {code}
            else:
                yield frozenset(range(code, high + 1))
                yield frozenset(range(low, code + 1))


class Cuts(Struct, frozen=True):
    """Those of an experiment's own fields that tell visitors apart."""

    cuts: list[Cut]

    @classmethod
    def of(cls, experiment: Experiment, contexts: Sequence[Context], rarest: int) -> "Cuts":
        """A value that is seen less often than `rarest` is never named, so an id never is."""
        columns = by_field(contexts, len(experiment.fields))
        cuts = [
            _ranges(field.name, columns[slot])
            if field.kind == "number"
            else _values(field.name, columns[slot], rarest)
            for slot, field in own_fields(experiment).items()
        ]
        return cls([cut for cut in cuts if cut.values and np.ptp(cut.codes)])

    def take(self, rows: Array) -> "Cuts":
        return Cuts([replace(cut, codes=cut.codes[rows]) for cut in self.cuts])

    def members(self, part: Part) -> Array:
        """(visits,) bool."""
        return reduce(and_, [self.cuts[at].members(codes) for at, codes in part])

    def conditions(self, part: Part) -> Conditions:
        return {self.cuts[at].field: self.cuts[at].condition(codes) for at, codes in part}

    def prior(self, part: Part) -> float:
        """Adds up to at most 1 over all readable parts, so it can divide a budget among them."""
        fields = SHARE_BY_FIELDS[len(part) - 1] / math.comb(len(self.cuts), len(part))
        return fields * math.prod(self.cuts[at].prior(codes) for at, codes in part)

    def readable(self, part: Part) -> bool:
        return 1 <= len(part) <= len(SHARE_BY_FIELDS) and all(
            codes and 1 <= self.cuts[at].clauses(codes) <= MOST_LISTED for at, codes in part
        )

    def opposite(self, part: Part) -> Part | None:
        """Exactly the other visitors, if a part can describe them."""
        at, codes = part[0]
        other = ((at, self.cuts[at].known - codes),)
        exact = self.readable(other) and (self.members(other) != self.members(part)).all()
        return other if exact else None

    def simplest(self) -> list[Part]:
        """Each part of one clause."""
        return [((at, codes),) for at, cut in enumerate(self.cuts) for codes in cut.choices()]

    def near(self, part: Part) -> list[Part]:
        """The parts that differ by one value, one bound or one field less."""
        found: list[Part] = []
        for index, (at, codes) in enumerate(part):
            before, after = part[:index], part[index + 1 :]
            found.append(before + after)
            found += [(*before, (at, other), *after) for other in self.cuts[at].near(codes)]
        return [other for other in dict.fromkeys(found) if self.readable(other)]


def _values(field: str, column: Sequence[Value], rarest: int) -> Cut:
    common = Counter(value for value in column if value is not None).most_common(MOST_VALUES)
    values = [value for value, count in common if count >= rarest]
    code_of: dict[Value, int] = {value: code for code, value in enumerate(values, 1)}
    codes = np.fromiter(map(code_of.get, column, repeat(0)), np.uint8, len(column))
    return Cut(field, False, values, codes)


def _ranges(field: str, column: Sequence[Value]) -> Cut:
    numbers = np.array(column, float)  # None becomes NaN
    known = np.sort(numbers[~np.isnan(numbers)])
    bounds = np.unique(known)[1:]
    if len(bounds) >= MOST_VALUES:
        # Round figures read better: to the digit below a quarter of the middle half's width.
        width = known[len(known) * 3 // 4] - known[len(known) // 4] or np.ptp(known)
        quantiles = known[np.arange(1, MOST_VALUES) * len(known) // MOST_VALUES]
        digits = -int(np.floor(np.log10(width) - 0.6))
        bounds = np.unique([round(quantile, digits) for quantile in quantiles.tolist()])
        bounds = bounds[(known[0] < bounds) & (bounds <= known[-1])]
    starts = np.r_[Range().at_least, bounds]
    codes = starts.searchsorted(np.fmax(numbers, -np.inf), "right").astype(np.uint8)
    return Cut(field, True, starts.tolist() if len(bounds) else [], codes)
