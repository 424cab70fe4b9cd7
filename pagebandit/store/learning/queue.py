"""The trainer's work, and what it needs to know about each piece.

Every visit passes through three stages, each of which takes it in exactly once and is told of every
later change to its outcome. A stage's effect and the removal of its queue rows commit together.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import msgspec
from msgspec import Struct

from pagebandit.model.credit.events import Event
from pagebandit.model.credit.exposures import FamilyVisit
from pagebandit.model.credit.outcomes import Outcome
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
MOST_ROWS = 2000  # of the queue, per round
_decode_outcome = msgspec.msgpack.Decoder(Outcome).decode


class Stage(IntEnum):
    COUNT = 0  # at once
    LEARN = 1  # after the delay
    SETTLE = 2  # after the outcome window


class StoredVisit(FamilyVisit, frozen=True, gc=False):
    batch: int
    definition: int
    source: int | None
    group: str
    group_probability: float
    page: bytes
    probability: float
    variant_probabilities: bytes
    context: str  # JSON


class Family(NamedTuple):
    """One visitor's visits to an experiment, and the events that name any of them."""

    visits: list[StoredVisit]
    events: list[Event]


class Progress(Struct, frozen=True):
    definition: int
    outcome_window: float
    recount: bool  # an upgrade has asked for it


async def due(database: Database, stage: Stage, waits: Mapping[int, float]) -> list[int]:
    """The experiments with work to do. `waits` gives the age at which each one's visits are due."""
    rows = await database.fetch(SQL["due"], list(waits), stage, list(waits.values()))
    return [row[0] for row in rows]


async def next_rows(
    database: Database, experiment: int, stage: Stage, *, events: bool, wait: float, most: int
) -> dict[int, list[bytes]]:
    """Visit ids by batch, oldest first: new visits, or with `events` those whose events changed."""
    rows = await database.fetch(SQL["next"], experiment, stage, events, wait, most, MOST_ROWS)
    return {row["batch"]: row["visits"] for row in rows}


async def finish(
    connection: Connection, experiment: int, stage: Stage, batches: Sequence[int]
) -> None:
    later = [Stage.LEARN, Stage.SETTLE] if stage == Stage.COUNT else []
    await connection.execute(SQL["finish"], experiment, stage, batches, later)


async def postpone(
    connection: Connection, experiment: int, stage: Stage, began: Mapping[bytes, float]
) -> None:
    """Has a stage look at these visits again once their displays are old enough."""
    await connection.execute(SQL["postpone"], experiment, stage, list(began), list(began.values()))


async def waiting(database: Database, experiment: int, stage: Stage, of: Iterable[int]) -> set[int]:
    return {row[0] for row in await database.fetch(SQL["waiting"], experiment, stage, list(of))}


async def past(
    database: Database, experiment: int, stage: Stage, of: Iterable[bytes]
) -> set[bytes]:
    return {row[0] for row in await database.fetch(SQL["past"], experiment, stage, sorted(of))}


async def revisit_events(connection: Connection, experiment: int) -> None:
    """Has every outcome worked out again, after a change to how events are credited."""
    await connection.execute(SQL["revisit_events"], experiment)


async def visits(database: Database, experiment: int, ids: Iterable[bytes]) -> list[StoredVisit]:
    return [StoredVisit(*row) for row in await database.fetch(SQL["visits"], experiment, list(ids))]


async def with_families(
    database: Database, experiment: int, ids: Iterable[bytes]
) -> dict[bytes, StoredVisit]:
    """These visits, in order of time, and all others of their visitors."""
    found = {visit.id: visit for visit in await visits(database, experiment, sorted(ids))}
    origins = [visit.origin or visit.id for visit in found.values()]
    later = [row[0] for row in await database.fetch(SQL["followers"], experiment, origins)]
    if others := {*origins, *later} - found.keys():
        found |= {visit.id: visit for visit in await visits(database, experiment, others)}
    return found


async def events(database: Database, experiment: int, ids: Iterable[bytes]) -> list[Event]:
    return [Event(*row) for row in await database.fetch(SQL["events"], experiment, list(ids))]


async def families(
    database: Database, experiment: int, ids: Iterable[bytes]
) -> dict[bytes, Family]:
    """Of the visitors of these visits, by the id of each one's first visit."""
    members, found = await with_families(database, experiment, ids), dict[bytes, Family]()
    for visit in members.values():
        found.setdefault(visit.origin or visit.id, Family([], [])).visits.append(visit)
    for event in await events(database, experiment, members):
        found[members[event.visit].origin or event.visit].events.append(event)
    return found


async def taken(
    database: Database, experiment: int, stage: Stage, ids: Iterable[bytes]
) -> dict[bytes, Outcome]:
    rows = await database.fetch(SQL["taken"], experiment, stage + 1, list(ids))
    return {visit: _decode_outcome(data) for visit, data in rows if data is not None}


async def save_taken(
    connection: Connection, experiment: int, stage: Stage, outcomes: Mapping[bytes, Outcome]
) -> None:
    encoded = [msgspec.msgpack.encode(outcome) for outcome in outcomes.values()]
    await connection.execute(SQL["save_taken"], experiment, stage + 1, list(outcomes), encoded)


async def save_unmatched(
    connection: Connection, experiment: int, found: Iterable[bytes], missing: Mapping[bytes, int]
) -> None:
    await connection.execute(
        SQL["save_unmatched"], experiment, list(found), list(missing), list(missing.values())
    )


async def backlog(database: Database, experiment: int, stage: Stage) -> int:
    """The visits that a stage has yet to take in, whether or not they are due."""
    return int(await database.value(SQL["backlog"], experiment, stage))


async def progress(database: Database, experiments: Iterable[int]) -> dict[int, Progress]:
    rows = await database.fetch(SQL["progress"], list(experiments))
    return {id: Progress(*row) for id, *row in rows}
