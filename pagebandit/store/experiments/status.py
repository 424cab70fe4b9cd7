"""How far the trainer has got with each experiment. It is read from Postgres, so it stays true
when the trainer is down."""

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.reporting.health import Vitals
from pagebandit.model.stats.dropped import RECENT_DAYS, Dropped
from pagebandit.model.stats.report import SourceVerdict
from pagebandit.model.stats.tally import Tally
from pagebandit.model.times import parse_duration
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
_decode_dropped = msgspec.json.Decoder(list[Dropped]).decode


class TrainingStatus(Struct, frozen=True):
    experiment: int
    trained: int
    loss: float | None
    unmatched: int
    oldest_uncounted: float | None  # ages in seconds
    oldest_unlearned: float | None
    policy_age: float | None
    requeued: float | None  # since a recount or a retraining began
    automatic_window: float
    counted: float | None  # when the tallies last changed
    dropped: list[Dropped]
    sources: list[SourceVerdict]

    def lag(self, delay: float) -> float:
        """How long the oldest matured visit has been waiting for the trainer."""
        return self._waited(max(self.oldest_uncounted or 0, self.oldest_unlearned or 0) - delay)

    def overdue(self, delay: float) -> float:
        """Like `lag`, but counting is due at once."""
        return max(self._waited(self.oldest_uncounted or 0), self.lag(delay))

    def _waited(self, age: float) -> float:
        """A visit that was queued again has waited only since then, however old it is."""
        return max(0.0, age if self.requeued is None else min(age, self.requeued))

    def window(self, experiment: Experiment) -> float:
        given = experiment.definition.outcome_window
        return parse_duration(given) if given else self.automatic_window

    def vitals(self, entry: Entry, traffic: Tally, now: float, trainers: int) -> Vitals:
        """What the health checks go by."""
        return Vitals(
            experiment=entry.experiment,
            traffic=traffic,
            now=now,
            running=entry.state_at(now) == "running",
            unmatched=self.unmatched,
            uncounted=self.oldest_uncounted or 0.0,
            overdue=self.overdue(entry.experiment.delay),
            trainers=trainers,
            dropped=self.dropped,
            sources=self.sources,
        )


async def read(database: Database, experiment: int | None = None) -> list[TrainingStatus]:
    found = []
    for *row, dropped, verdicts in await database.fetch(SQL["read"], experiment, RECENT_DAYS):
        row += _decode_dropped(dropped), [SourceVerdict(*v) for v in msgspec.json.decode(verdicts)]
        found.append(TrainingStatus(*row))
    return found
