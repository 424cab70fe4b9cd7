"""A bounded sample of one step's matured visits, read in short statements."""

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.explain.reported import Reported
from pagebandit.model.ids import second_of
from pagebandit.store.experiments import status
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import queue
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
MOST_VISITS = 200_000
MOST_CELLS = 10_000_000  # visits times variants, which is what an analysis's memory grows with
VISITS_PER_READ = 1000  # each read holds up the trainer's other work for a few milliseconds
MOST_POLICIES = 24
EARLY_SHARE = 0.25  # of a sample: the first visits, among which a learner explores most


class SampledVisit(Struct, frozen=True, array_like=True, gc=False):
    id: bytes
    seen: float
    group: str
    group_probability: float
    definition: int
    page: bytes
    probability: float
    variant_probabilities: bytes
    context: str  # JSON
    awaits_display: bool
    checking: bool
    outcome: bytes | None  # MessagePack, if it ever had an event


class Extract(Struct, frozen=True):
    """All that an analysis needs, still encoded, so that another process can do the work."""

    version: int
    step: int
    definitions: list[str]  # `Experiment`s as JSON: that version, and those that the visits name
    reads: list[bytes]  # each a list of `SampledVisit`s in MessagePack, latest first
    sampled: bool
    now: float
    usual_window: float
    trained: int  # the visits that the trainer had learned from before these were read
    policies: dict[str, list[tuple[float, bytes]]]  # by group: when each was published, and itself
    reported: Reported = Reported()


async def extract(database: Database, entry: Entry, step: int) -> Extract:
    """Past the limit, it takes the earliest visits, and runs spread evenly over the time since."""
    experiment = entry.experiment
    most = min(MOST_VISITS, MOST_CELLS // sum(experiment.sizes))
    count = max(1, most // VISITS_PER_READ)
    early = int(count * EARLY_SHARE)
    # One read is spare, since a run starts on a whole second.
    skipped = max(0, early - 1) * VISITS_PER_READ
    (state,) = await status.read(database, entry.id)
    ((now, first, many),) = await database.fetch(SQL["span"], entry.id, most, skipped)
    matured = now - experiment.delay
    # The ids of imported visits without a time are as old as the experiment.
    before = (int(max(matured, entry.created)) + 1).to_bytes(4)
    reads, versions, sampled = [], {experiment.version}, False
    for left in range(count, 0, -1):
        rows = await database.fetch(
            SQL["before"], entry.id, step, before, matured, VISITS_PER_READ, IMPORTED
        )
        reads.append(msgspec.msgpack.encode(list(map(tuple, rows))))
        versions.update([row["definition"] for row in rows])
        if len(rows) < VISITS_PER_READ:
            break
        before = rows[-1]["id"]
        if many and left > early:
            # Each read stands for an equal part of the time that is left.
            latest = second_of(rows[0]["id"])
            onward = (latest - (latest - second_of(first)) // (left - early) + 1).to_bytes(4)
            sampled |= onward < before
            before = min(before, onward)
    else:
        sampled |= many
    definitions = await database.fetch(SQL["definitions"], entry.id, list(versions))
    policies = {
        group.name: [
            (published, data)
            for published, data in await database.fetch(
                SQL["policies"], entry.id, step, group.name, MOST_POLICIES
            )
        ]
        for group in experiment.groups[1:]
    }
    window = (await queue.progress(database, [entry.id]))[entry.id].outcome_window
    bodies = [row[0] for row in definitions]
    return Extract(
        experiment.version, step, bodies, reads, sampled, now, window, state.trained, policies
    )


async def latest_contexts(
    database: Database, experiment: int, step: int, most: int
) -> list[Context]:
    rows = await database.fetch(SQL["contexts"], experiment, step, most)
    return [msgspec.json.decode(row[0], type=Context) for row in rows]


async def context_of(database: Database, experiment: int, visit: bytes) -> Context:
    """As it was stored. A visit that has been erased meanwhile has an empty one."""
    rows = await database.fetch(SQL["context_of"], experiment, visit)
    return msgspec.json.decode(rows[0][0], type=Context) if rows else ()
