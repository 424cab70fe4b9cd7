"""Turns visits and their outcomes into tallies, by segment and period."""

from collections.abc import Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.credit.outcomes import MISS, Outcome
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats import effects, lags, orders, periods, ranking
from pagebandit.model.stats.lift import split_of
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import (
    ARM,
    EVENT,
    LAGS,
    ORDERS,
    PULSE,
    VARIANTS,
    Name,
    Table,
    Tally,
    table,
)
from pagebandit.model.times import DAY

ALL_TIME = -1  # in place of a period's start
# A tally of effects grows with the square of the variants. Past this many, segments have none.
MOST_SEGMENT_VARIANTS = 60


class Part(IntEnum):
    """The first two take visits in at once, and the others once their outcome window has closed."""

    TRAFFIC = 0  # by period: arms, events, variants, lags, and for all time the pulse
    SPENDING = 1  # by day: orders
    RESULTS = 2  # by period: arms, events
    EFFECTS = 3  # by day: contrasts, surprises, their pairs, orders


class Place(NamedTuple):
    part: int
    segment: str
    start: int


# The columns of an outcome. The first eight are those of an arm.
_CONVERTED, _VALUE, _REVENUE, _LAG = 1, 2, 6, 8


def columns_of(outcome: Outcome) -> tuple[float, ...]:
    visit, visitor = outcome.visit or MISS, outcome.visitor or MISS
    return (
        *(outcome.visit is not None, visit.converted, visit.value, visit.unverified),
        *(outcome.visitor is not None, visitor.converted, visitor.value, visitor.value**2),
        visit.lag,
    )


class Ledger(Struct, frozen=True):
    """Outcomes to add or take back, of visits that were made under one version."""

    experiment: Experiment  # that version
    group_names: list[str]
    signs: Array  # (rows,) 1 or -1
    seen: Array
    groups: Array  # places in `group_names`
    steps: Array
    pages: Pages
    chances: Array  # (rows, variant slots); needed only for settling
    outcomes: Array  # (rows, columns), see `columns_of`
    events: dict[str, Array]  # (rows,) bool: whether the visitor had it


def tallies(
    ledger: Ledger, segments: Mapping[str, Array], origin: float, settled: bool
) -> Iterator[tuple[Place, Tally]]:
    """`segments` has each one's rows. `origin` is when the experiment's first visit came."""
    starts = periods.starts(ledger.seen, origin)
    amounts = ledger.outcomes[:, :_LAG] * ledger.signs[:, None]
    split, everyone = split_of(ledger.experiment), np.arange(len(starts))
    if not settled:
        pulse = table(ledger.seen.astype(np.int64), amounts[:, :2])
        yield Place(Part.TRAFFIC, EVERYONE, ALL_TIME), {PULSE: pulse}
    brief, detailed = (Part.RESULTS, Part.EFFECTS) if settled else (Part.TRAFFIC, Part.SPENDING)
    variants = _Variants(ledger) if settled else None
    days = starts // DAY * DAY
    for segment, members in {EVERYONE: everyone, **segments}.items():
        for start, rows in _grouped(starts, members):
            tally = _arms(ledger, split, amounts, rows)
            if not settled:
                tally |= _traffic(ledger, amounts, rows)
            yield Place(brief, segment, start), tally
        for start, rows in _grouped(days, members):
            tally = _orders(ledger, split, rows)
            if variants and (segment == EVERYONE or len(variants.keys) <= MOST_SEGMENT_VARIANTS):
                tally |= variants.tables(rows)
            if tally:
                yield Place(detailed, segment, start), tally


class _Variants:
    """What the visits say about variants, worked out once for all segments."""

    def __init__(self, ledger: Ledger) -> None:
        shown = ledger.experiment, ledger.steps, ledger.pages, ledger.chances
        self._ledger, self._weights = ledger, effects.weights(*shown)
        self.keys, self._surprises = ranking.surprises(*shown)
        self._telling = (ledger.outcomes[:, 0] != 0) & self._surprises.any(axis=1)

    def tables(self, rows: Array) -> Tally:
        ledger, rows = self._ledger, rows[self._telling[rows]]
        if not len(rows) or not len(self._weights.keys):
            return {}
        own = ledger.signs[rows], ledger.outcomes[rows, _CONVERTED], ledger.outcomes[rows, _VALUE]
        weights = effects.Weights(self._weights.keys, self._weights.sides.take(rows, axis=0))
        surprises = self._surprises.take(rows, axis=0)
        return effects.tables(weights, *own) | ranking.tables(self.keys, surprises, *own)


def _grouped(keys: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    if not len(own := keys[rows]):
        return
    if own.min() == own.max():
        yield int(own[0]), rows
        return
    order = own.argsort(kind="stable")
    for part in np.split(rows[order], np.flatnonzero(np.diff(own[order])) + 1):
        yield int(keys[part[0]]), part


def _arms(ledger: Ledger, split: str, amounts: Array, rows: Array) -> Tally:
    steps, names = ledger.experiment.step_count, ledger.group_names
    groups = ledger.groups[rows]
    cells = np.arange(len(names) * steps)[:, None] == groups * steps + ledger.steps[rows]
    sums = (cells @ amounts.take(rows, axis=0)).reshape(len(names), steps, -1)
    tally = {Name(ARM, split, n): Table(np.arange(steps), sums[g]) for g, n in enumerate(names)}
    for event, had in ledger.events.items():
        counts = np.bincount(groups, had[rows] * ledger.signs[rows], len(names))
        for g in np.flatnonzero(counts):
            tally[Name(EVENT, split, names[g], event)] = Table(np.arange(1), counts[g, None, None])
    return tally


def _traffic(ledger: Ledger, amounts: Array, rows: Array) -> Tally:
    tally, experiment = {}, ledger.experiment
    if len(won := rows[amounts[rows, _CONVERTED] != 0]):
        tally[LAGS] = lags.histogram(ledger.outcomes[won, _LAG], ledger.signs[won])
    if HOLDOUT in ledger.group_names:
        rows = rows[ledger.groups[rows] != ledger.group_names.index(HOLDOUT)]
    width = len(experiment.features)
    keys = ledger.pages.take(rows, axis=0) + (np.arange(width) << 8)  # as `variant_key`
    if experiment.step_count > 1:  # other steps' features go to a key that is dropped
        keys[ledger.steps[rows, None] != [f.step for f in experiment.features]] = width << 8
    sums = np.zeros(((width << 8) + 1, 4))
    for column, own in enumerate(amounts[rows, :4].T):
        some = np.flatnonzero(own)
        sums[:, column] = np.bincount(keys[some].ravel(), own[some].repeat(width), len(sums))
    slots = np.flatnonzero(np.arange(256) < np.array(experiment.sizes)[:, None])
    return tally | {VARIANTS: Table(slots, sums[slots])}


def _orders(ledger: Ledger, split: str, rows: Array) -> Tally:
    spent = ledger.outcomes[:, _REVENUE]
    return {
        Name(ORDERS, split, ledger.group_names[g]): orders.histogram(spent[own], ledger.signs[own])
        for g, own in _grouped(ledger.groups, rows[spent[rows] > 0])
    }
