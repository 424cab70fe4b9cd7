"""Tallies over time: counts by period and by day, lifts so far, and the exploration schedule."""

import math
from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.evidence.assisted_lift import measured_lift
from pagebandit.model.evidence.estimates import Estimates
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats import lift, periods
from pagebandit.model.stats.report import Counts, Interval, Point, SchedulePoint
from pagebandit.model.stats.tally import (
    ARM,
    CONTROLS,
    CONVERSIONS,
    MIX,
    PREDICTED,
    VARIANTS,
    VISITORS,
    VISITS,
    WIDTH,
    Table,
    Tally,
    series,
)
from pagebandit.model.times import DAY, parse_duration

EPOCH = date(1970, 1, 1)
MOST_POINTS = 200
PACE_SECONDS = 7 * DAY


def counts_of(sums: Array) -> Counts:
    visits, conversions, value, unverified = sums[:4].tolist()
    return Counts(
        visits=round(visits),
        conversions=round(conversions),
        value=round(value, 6) + 0.0,  # never a negative zero
        unverified_value=round(unverified, 6) + 0.0,
    )


class Timeline:
    """`traffic` and `results` are keyed by period start. `origin` is the first period's start."""

    def __init__(
        self, traffic: Mapping[int, Tally], results: Mapping[int, Tally], origin: int
    ) -> None:
        self._traffic, self._results = traffic, results
        first, last = min([*traffic, *results], default=0), max([*traffic, *results], default=-1)
        shortest = int(periods.width(max(abs(first - origin), abs(last - origin))))
        self.period = shortest * max(1, math.ceil((last - first) / shortest / MOST_POINTS))
        self._starts = range(first // shortest * shortest, last + 1, self.period)
        self._arms = lift.arms(self._series(traffic, ARM, self._starts))

    @staticmethod
    def _series(tallies: Mapping[int, Tally], kind: str, starts: range) -> Tally:
        places = [(start - starts.start) // starts.step for start in tallies]
        names = {name for tally in tallies.values() for name in tally if name.kind == kind}
        rows = list(tallies.values())
        return {name: series(rows, places, len(starts), name) for name in sorted(names)}

    def points(self, estimates: Sequence[Estimates]) -> list[Point]:
        """The timeline's points. `estimates` has those in conversions, and then in revenue."""
        so_far = {
            name: Table(table.keys, table.sums.cumsum(axis=0))
            for kind in (ARM, CONTROLS.kind, MIX.kind, PREDICTED.kind)
            for name, table in self._series(self._results, kind, self._starts).items()
        }
        sums = sum(self._arms.values(), np.zeros((len(self._starts), WIDTH))).tolist()
        points = []
        for place, (at, row) in enumerate(zip(self._starts, sums, strict=True)):
            results = {name: Table(t.keys, t.sums[place]) for name, t in so_far.items()}
            lifts = [measured_lift(results, own) for own in estimates]
            bands = [Interval(found.estimate, found.low, found.high) for found in lifts]
            points.append(Point(at, round(row[VISITS]), round(row[CONVERSIONS]), *bands))
        return points

    def shares(self, experiment: Experiment) -> list[list[list[float | None]]]:
        """By feature slot, variant slot and point: its share of the feature's visits."""
        visits = np.zeros((len(experiment.sizes) << 8, len(self._starts)))
        for table in self._series(self._traffic, VARIANTS.kind, self._starts).values():
            visits[table.keys] = table.sums[:, :, VISITS].T
        found = []
        for feature, size in enumerate(experiment.sizes):
            own = visits[feature << 8 :][:size].clip(0)
            shares = (own / np.maximum(own.sum(axis=0), 1)).round(4).astype(object)
            shares[:, own.sum(axis=0) < 0.5] = None
            found.append(shares.tolist())
        return found

    def days(self) -> dict[date, Counts]:
        starts = range(self._starts.start // DAY * DAY, max(self._traffic, default=-1) + 1, DAY)
        arms = lift.arms(self._series(self._traffic, ARM, starts))
        sums = sum(arms.values(), np.zeros((len(starts), WIDTH)))
        return {
            EPOCH + timedelta(start // DAY): counts_of(row)
            for start, row in zip(starts, sums, strict=True)
            if row[VISITS] > 0.5
        }

    def pace(self, now: float) -> float:
        """Visitors a second, over the last week."""
        recent = np.array(self._starts) + self.period > now - PACE_SECONDS
        if not recent.any():
            return 0.0
        visitors = sum(float(sums[recent, VISITORS].sum()) for sums in self._arms.values())
        return visitors / max(1.0, now - self._starts[recent.argmax()])

    def schedule(self, experiment: Experiment, now: float) -> list[SchedulePoint]:
        """The random share at each point, and its future course if the schedule goes by time."""
        learned = [a[:, CONVERSIONS] for name, a in self._arms.items() if name.group != HOLDOUT]
        each = sum(learned, np.zeros(len(self._starts))) / len(experiment.definition.groups)
        plan, began = experiment.definition.exploration, experiment.scheduled
        points = [
            SchedulePoint(at, plan.share(conversions, at - began), False)
            for at, conversions in zip(self._starts, (each.cumsum() - each).tolist(), strict=True)
        ]
        if plan.over and (end := began + parse_duration(plan.over)) > now:
            points += [SchedulePoint(at, plan.share(0, at - began), at > now) for at in (now, end)]
        return points
