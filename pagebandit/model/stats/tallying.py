"""Turns visits and their outcomes into tallies, by segment and period."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.credit.outcomes import MISS, Outcome
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats import lags, orders, periods
from pagebandit.model.stats.contrasts import Showings
from pagebandit.model.stats.lift import split_of
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import (
    ARM,
    CONVERSIONS,
    EVENT,
    LAGS,
    ORDERS,
    PULSE,
    REVENUE,
    VALUE,
    VARIANTS,
    VISITORS,
    VISITS,
    WIDTH,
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
    """The parts that tallies are stored in.

    The first two count a visit at once, and the others when its outcome window has closed.
    """

    TRAFFIC = 0  # by period: arms, events, variants, lags, and for all time the pulse
    SPENDING = 1  # by day: orders, and for the evidence plan everyone's contrasts and design
    RESULTS = 2  # by period: arms, events, controls, mix
    EFFECTS = 3  # by day: contrasts, design, orders


class Place(NamedTuple):
    part: int
    segment: str
    start: int


LAG = WIDTH  # an outcome has the columns of an arm, and then this one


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
    holdouts: Array  # the holdout's share when the visitor came
    steps: Array
    pages: Pages
    chances: Array  # (rows, variant slots)
    outcomes: Array  # (rows, columns), see `columns_of`
    events: dict[str, Array]  # (rows,) bool: whether the visitor had it
    # (rows, conversions or revenue, the page shown or the control page); zero where unknown
    predicted: Array | None = None

    def take(self, rows: Array) -> "Ledger":
        events = {name: had[rows] for name, had in self.events.items()}
        return replace(self, events=events, **{n: getattr(self, n)[rows] for n in self._by_row})

    def as_misses(self, rows: Array) -> "Ledger":
        """The ledger with the conversions in these rows taken out."""
        outcomes = self.outcomes.copy()
        outcomes[rows] *= np.isin(np.arange(LAG + 1), [VISITS, VISITORS])
        return replace(self, outcomes=outcomes)

    @staticmethod
    def joined(ledgers: Sequence["Ledger"]) -> "Ledger":
        """Concatenates ledgers that have the same version, groups and events."""
        columns = {
            n: np.concatenate([getattr(one, n) for one in ledgers]) for n in ledgers[0]._by_row
        }
        events = {n: np.concatenate([one.events[n] for one in ledgers]) for n in ledgers[0].events}
        return replace(ledgers[0], events=events, **columns)

    @property
    def _by_row(self) -> list[str]:
        return [n for n in self.__struct_fields__ if isinstance(getattr(self, n), np.ndarray)]


def tallies(
    ledger: Ledger, segments: Mapping[str, Array], origin: float, settled: bool
) -> Iterator[tuple[Place, Tally]]:
    """Yields the ledger's tallies, each with the place that it is added to.

    `segments` has each segment's rows. `origin` is the time of the experiment's first visit.
    """
    starts = periods.starts(ledger.seen, origin)
    amounts = ledger.outcomes[:, :LAG] * ledger.signs[:, None]
    experiment, everyone = ledger.experiment, np.arange(len(starts))
    if not settled:
        pulse = table(ledger.seen.astype(np.int64), amounts[:, :2])
        yield Place(Part.TRAFFIC, EVERYONE, ALL_TIME), {PULSE: pulse}
    brief, detailed = (Part.RESULTS, Part.EFFECTS) if settled else (Part.TRAFFIC, Part.SPENDING)
    showings, days = _showings(ledger), starts // DAY * DAY
    few = sum(len(f.live) for f in experiment.features if not f.retired) <= MOST_SEGMENT_VARIANTS
    with_controls = _controls_add_up(experiment)
    for segment, members in {EVERYONE: everyone, **segments}.items():
        of_variants = segment == EVERYONE or (settled and few)
        for start, rows in _grouped(starts, members):
            tally = _by_split(_arms, ledger, amounts, rows)
            if not settled:
                tally |= _traffic(ledger, amounts, rows)
            if of_variants and experiment.sizes_holdout:
                tally |= showings.of_lift(rows, ledger.holdouts, ledger.predicted, with_controls)
            yield Place(brief, segment, start), tally
        for start, rows in _grouped(days, members):
            tally = _by_split(_orders, ledger, amounts, rows)
            if of_variants:
                tally |= showings.of_variants(rows)
            if tally:
                yield Place(detailed, segment, start), tally


def _controls_add_up(experiment: Experiment) -> bool:
    """Whether the visits that showed single controls are a fair trial of the whole control page.

    Under a `forbid` rule, showing one control can change a second feature, which would then count
    twice.
    """
    definition = experiment.definition
    tied = any(rule.forbid for rule in definition.rules)
    return experiment.step_count == len(definition.groups) == 1 and not tied


def _showings(ledger: Ledger) -> Showings:
    """The showings of the visits that count and are outside the holdout."""
    served = np.array([name != HOLDOUT for name in ledger.group_names])[ledger.groups]
    signs = ledger.signs * ledger.outcomes[:, VISITS] * served
    outcomes = ledger.outcomes[:, CONVERSIONS], ledger.outcomes[:, VALUE]
    return Showings(ledger.experiment, ledger.steps, ledger.pages, ledger.chances, signs, *outcomes)


def _by_split(
    tables: Callable[[Ledger, str, Array, Array], Tally],
    ledger: Ledger,
    amounts: Array,
    rows: Array,
) -> Tally:
    tally: Tally = {}
    for _, own in _grouped(ledger.holdouts, rows):
        split = split_of(ledger.experiment, float(ledger.holdouts[own[0]]))
        tally |= tables(ledger, split, amounts, own)
    return tally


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
    if len(won := rows[amounts[rows, CONVERSIONS] != 0]):
        tally[LAGS] = lags.histogram(ledger.outcomes[won, LAG], ledger.signs[won])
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


def _orders(ledger: Ledger, split: str, amounts: Array, rows: Array) -> Tally:
    spent = ledger.outcomes[:, REVENUE]
    return {
        Name(ORDERS, split, ledger.group_names[g]): orders.histogram(spent[own], ledger.signs[own])
        for g, own in _grouped(ledger.groups, rows[spent[rows] > 0])
    }
