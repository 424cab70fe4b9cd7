"""What the visits of one source did, by what they were shown, and what all the others did."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.ids import variant_key

# By event, and then by cell: the visits that had the event. A cell is a `variant_key`, or one of
# the two below. Every visit has the event `DECIDED`, and those that count have `DISPLAY`.
SourceCounts: TypeAlias = dict[str, dict[int, float]]
ALL_VISITS, IN_HOLDOUT = -1, -2
DECIDED = ""

# In the pool that each source is compared with, no source weighs more than this many visits, so a
# flood cannot make itself the norm.
MOST_WEIGHT = 20
# A source of which over this share had an event, in some cell, is no part of the pool at all.
# Otherwise a few addresses that act together would vouch for each other.
EXTREME_SHARE = 0.75
FEWEST_HITS = 5  # with fewer, a source is neither extreme nor set aside


class Rate(NamedTuple):
    hits: float
    trials: float


class Split(NamedTuple):
    """A source's visits in two parts: those of a cell, or with `outside` the rest, come first."""

    event: str
    cell: int
    outside: bool

    def rates(self, counts: SourceCounts) -> tuple[Rate, Rate]:
        """For `DISPLAY` a hit is a page that was not displayed, since that is the rare outcome."""
        every, cell = _rate(counts, self.event, ALL_VISITS), _rate(counts, self.event, self.cell)
        rest = _bounded(every.hits - cell.hits, every.trials - cell.trials)
        return (rest, cell) if self.outside else (cell, rest)


def _rate(counts: SourceCounts, event: str, cell: int) -> Rate:
    shown = counts.get(DISPLAY, {}).get(cell, 0.0)
    if event != DISPLAY:
        return _bounded(counts.get(event, {}).get(cell, 0.0), shown)
    decided = counts.get(DECIDED, {}).get(cell, 0.0)
    return _bounded(decided - shown, decided)


def _bounded(hits: float, trials: float) -> Rate:
    """Rounding, or a correction to a visit that retention has dropped, can cross the bounds."""
    return Rate(max(0.0, min(hits, trials)), max(0.0, trials))


def splits(counts: SourceCounts, event: str, fewest_hits: int) -> Iterator[Split]:
    """Those whose first part has at least this many hits."""
    if _rate(counts, event, ALL_VISITS).hits >= fewest_hits:
        for cell in counts[DECIDED]:
            for split in Split(event, cell, False), Split(event, cell, True):
                if split.rates(counts)[0].hits >= fewest_hits:
                    yield split


def most_hits(counts: SourceCounts) -> float:
    return max(_rate(counts, event, ALL_VISITS).hits for event in {DISPLAY, *counts} - {DECIDED})


@lru_cache(4096)
def cells_of(page: bytes, holdout: bool) -> tuple[int, ...]:
    variants = (variant_key(feature, slot) for feature, slot in enumerate(page))
    return ALL_VISITS, *[IN_HOLDOUT] * holdout, *variants


def note(counts: SourceCounts, event: str, cells: tuple[int, ...], step: int) -> None:
    table = counts.setdefault(event, {})
    for cell in cells:
        table[cell] = table.get(cell, 0) + step


def add(total: SourceCounts, counts: SourceCounts, factor: float = 1) -> None:
    for event, table in counts.items():
        sums = total.setdefault(event, {})
        for cell, count in table.items():
            sums[cell] = sums.get(cell, 0) + factor * count


def decided(counts: SourceCounts) -> float:
    return counts.get(DECIDED, {}).get(ALL_VISITS, 0)


def weight(counts: SourceCounts) -> float:
    """Of each of the source's visits, in the pool."""
    for event in {DISPLAY, *counts} - {DECIDED}:
        for split in splits(counts, event, FEWEST_HITS):
            inside, rest = split.rates(counts)
            # Displays may still be on their way, so missing ones tell only on some pages alone.
            telling = event != DISPLAY or rest.hits < (1 - EXTREME_SHARE) * rest.trials
            if telling and inside.hits > EXTREME_SHARE * inside.trials:
                return 0.0
    return MOST_WEIGHT / max(decided(counts), MOST_WEIGHT)
