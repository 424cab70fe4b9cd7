"""An experiment's tallies without a database, and the plan and the report that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import numpy as np
from msgspec.structs import replace

from pagebandit.model.advice.standing import Personalisation
from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels
from pagebandit.model.evidence.assisted_lift import measured_lift
from pagebandit.model.evidence.estimates import Estimates, by_segment
from pagebandit.model.evidence.planner import Knowledge, first_recent_day, knowledge
from pagebandit.model.evidence.questions import Questions
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.reporting import assembly, health
from pagebandit.model.reporting.timeline import EPOCH
from pagebandit.model.stats import segments
from pagebandit.model.stats.report import Filters, Lift, Report
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import PULSE, Tally, total
from pagebandit.model.stats.tallying import ALL_TIME, LAG, Ledger, Part, tallies
from pagebandit.model.times import DAY

UNFILTERED = Filters()
ORIGIN = -1000 * DAY  # The origin is so long before any visit that all periods are whole days.


def ledger_of(
    experiment: Experiment,
    *,
    seen: Array,
    groups: Array,
    holdouts: Array,
    pages: Pages,
    chances: Array,
    labels: Labels,
    step: int = 0,
) -> Ledger:
    """A ledger with one visit per visitor. `groups` index the experiment's; 0 is the holdout."""
    ones, won, spent = np.ones(len(seen)), labels.converted, labels.values
    of_visitor = np.stack([ones, won, spent, spent**2], axis=1) * (step == 0)
    return Ledger(
        experiment,
        [group.name for group in experiment.groups],
        signs=ones,
        seen=seen,
        groups=groups.astype(np.uint8),
        holdouts=holdouts,
        steps=np.full(len(seen), step, np.uint8),
        pages=pages.astype(np.uint8),
        chances=chances.astype(np.float32),
        outcomes=np.c_[ones, won, spent, 0 * ones, of_visitor, labels.lags],
        events={},
    )


class Books:
    """Takes visits with what they will do in the end, and tallies only what has happened by now."""

    def __init__(self, experiment: Experiment, window: float) -> None:
        self.experiment, self.window, self._now = experiment, window, -np.inf
        self._tallies: dict[tuple[int, str], dict[int, Tally]] = defaultdict(dict)
        self._new: list[tuple[Ledger, Sequence[Context]]] = []
        self._unsettled: list[tuple[Ledger, Sequence[Context]]] = []

    def note(self, ledger: Ledger, contexts: Sequence[Context]) -> None:
        self._new.append((ledger, contexts))

    def update(self, now: float) -> None:
        """Counts the new visits and the conversions that came since, and settles what is due."""
        counted = [(_as_of(ledger, now), contexts) for ledger, contexts in self._new]
        for ledger, contexts in self._unsettled:
            arrived = ledger.seen + ledger.outcomes[:, LAG]
            late, own = _take(ledger, contexts, (arrived > self._now) & (arrived <= now))
            counted += [(late, own), (replace(_as_of(late, self._now), signs=-late.signs), own)]
        self._add(counted, settled=False)
        due, waiting = [], []
        for ledger, contexts in self._unsettled + self._new:
            ripe, own = _take(ledger, contexts, ledger.seen <= now - self.window)
            due.append((_as_of(ripe, ripe.seen + self.window), own))
            waiting.append(_take(ledger, contexts, ledger.seen > now - self.window))
        self._add(due, settled=True)
        self._now, self._new = now, []
        self._unsettled = [(ledger, contexts) for ledger, contexts in waiting if contexts]

    def _add(self, parts: list[tuple[Ledger, Sequence[Context]]], settled: bool) -> None:
        if not (contexts := [context for _, own in parts for context in own]):
            return
        ledger = Ledger.joined([ledger for ledger, _ in parts])
        known = {key for _, key in self._tallies}
        members = segments.members(self.experiment, contexts, known, admit=not settled)
        for (part, key, start), tally in tallies(ledger, members, ORIGIN, settled):
            if PULSE not in tally:
                periods = self._tallies[part, key]
                for place in (start, ALL_TIME):
                    periods[place] = total([periods.get(place, {}), tally])

    def _totals(self) -> dict[tuple[int, str], Tally]:
        return {place: periods[ALL_TIME] for place, periods in self._tallies.items()}

    def _between(self, part: int, key: str, first: float, last: float) -> dict[int, Tally]:
        periods = self._tallies.get((part, key), {}).items()
        return {at: tally for at, tally in periods if at != ALL_TIME and first <= at <= last}

    def knowledge(self) -> Knowledge:
        first = first_recent_day(self._now, self.window)
        recent = {part: self._between(part, EVERYONE, first, np.inf) for part in Part}
        return knowledge(self.experiment, self._totals(), recent)

    def estimates(self) -> tuple[Tally, Estimates]:
        """The settled results and estimates, in what the experiment optimizes."""
        totals, revenue = self._totals(), self.experiment.definition.optimize == "revenue"
        results, effects = (totals.get((p, EVERYONE), {}) for p in (Part.RESULTS, Part.EFFECTS))
        return results, Estimates(
            effects, self.experiment, revenue, by_segment(self.experiment, totals)
        )

    def lift(self) -> Lift:
        """The lift that the report would show, in what the experiment optimizes."""
        return measured_lift(*self.estimates())

    def questions(self) -> Questions:
        return Questions(self.experiment, *self.estimates(), self._now)

    def report(self, filters: Filters = UNFILTERED, known: Personalisation | None = None) -> Report:
        experiment, totals = self.experiment, self._totals()
        on_offer = segments.on_offer(experiment, {key for _, key in totals})
        key = on_offer[filters.segment] if filters.segment else EVERYONE
        first, last = (
            (day - EPOCH).days * DAY
            for day in (filters.first or date.min, filters.last or date.max)
        )
        found = {part: self._between(part, key, first, last) for part in Part}
        vitals = health.Vitals(
            experiment=experiment,
            traffic=totals.get((Part.TRAFFIC, EVERYONE), {}),
            now=self._now,
            running=True,
            unmatched=0,
            uncounted=0.0,
            overdue=0.0,
            trainers=1,
        )
        material = assembly.Material(
            vitals=vitals,
            filters=filters,
            state="running",
            currency=experiment.definition.currency,
            window=self.window,
            origin=int(ORIGIN),
            traffic=found[Part.TRAFFIC],
            results=found[Part.RESULTS],
            spending=total(found[Part.SPENDING].values()),
            effects=total(found[Part.EFFECTS].values()),
            totals=totals,
            dated={
                (p, k): total(self._between(p, k, first, last).values())
                for p, k in totals
                if p == Part.EFFECTS
            },
            faults=[],
            trained=0,
            random_share=0.0,
            policy=0,
            personalisation=known or Personalisation(),
        )
        return assembly.report(material)


def _take(
    ledger: Ledger, contexts: Sequence[Context], wanted: Array
) -> tuple[Ledger, Sequence[Context]]:
    if wanted.all():
        return ledger, contexts
    rows = np.flatnonzero(wanted)
    return ledger.take(rows), [contexts[row] for row in rows.tolist()]


def _as_of(ledger: Ledger, moments: Array | float) -> Ledger:
    """The ledger as it stood at these moments, when later conversions were still misses."""
    pending = ledger.seen + ledger.outcomes[:, LAG] > moments
    return ledger.as_misses(pending)
