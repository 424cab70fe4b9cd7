"""Storing visits, finding the one that a returning visitor has, and noting its interruptions."""

from collections.abc import Sequence
from operator import attrgetter

import asyncpg
from msgspec import Struct
from msgspec.structs import astuple

from pagebandit.model.ids import second_of
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
INSERT, INSERT_ALIASES, INTERRUPT, RESUME = (
    SQL[name].format_map(SQL) for name in ("insert", "insert_aliases", "interrupt", "resume")
)


class NewVisit(Struct, gc=False, array_like=True):
    """Its fields are in the order of the `offered` query's arrays."""

    id: bytes
    visitor: bytes
    keyed: bool
    awaits_display: bool
    source: int | None
    origin: bytes | None
    group: str
    group_probability: float
    policy: int
    page: bytes
    probability: float
    variant_probabilities: bytes
    context: str  # JSON


class Assigned(Struct, frozen=True, gc=False):
    visitor: bytes
    keyed: bool
    id: bytes
    step: int
    definition: int
    origin: bytes | None
    group: str
    group_probability: float
    page: bytes
    awaits_display: bool
    interrupted: bool  # the last page that the visitor was given was not this one
    first_seen: float  # when the visitor's first visit was decided
    now: float  # Postgres's clock, by which visits and events are dated


async def insert(
    database: Database,
    experiment: int,
    step: int,
    definition: int,
    visits: Sequence[NewVisit],
    *,
    replacing: Sequence[Assigned] = (),
    seen: float | None = None,
) -> set[bytes]:
    """Returns the ids that were not stored, because their visitors already have a visit.

    `replacing` lists the visits that new ones are meant to follow.
    """
    columns = zip(*map(astuple, sorted(visits, key=attrgetter("visitor", "keyed"))), strict=True)
    arguments = (experiment, step, definition, seen, *columns)

    async def attempt() -> set[bytes]:
        async with database.transaction() if replacing else database.connection() as connection:
            if replacing:
                visitors, ids = [old.visitor for old in replacing], [old.id for old in replacing]
                await connection.execute(SQL["release"], experiment, visitors, ids)
            return {row[0] for row in await connection.fetch(INSERT, *arguments)}

    try:
        return await attempt()
    except asyncpg.DeadlockDetectedError:
        # Replacing visits takes its locks in two statements, so two workers can deadlock.
        return await attempt()
    except asyncpg.CheckViolationError:  # the first visit of a month finds no partition
        await add_partitions(database, [visit.id for visit in visits])
        return await attempt()


async def insert_aliases(
    database: Database,
    experiment: int,
    step: int,
    definition: int,
    visits: Sequence[NewVisit],
    seen: float,
) -> None:
    """Stores spooled visits that `insert` has refused, each as an alias of its visitor's visit."""
    await add_partitions(database, [visit.id for visit in visits])
    columns = zip(*map(astuple, visits), strict=True)
    await database.fetch(INSERT_ALIASES, experiment, step, definition, seen, *columns)


async def add_partitions(database: Database, ids: Sequence[bytes]) -> None:
    for second in {second_of(id) // 86400 * 86400 for id in ids}:
        await database.fetch(SQL["add_partition"], second)


async def assigned(
    database: Database, experiment: int, visitors: Sequence[bytes]
) -> list[Assigned]:
    """The visitors' current visits, of every step."""
    return [Assigned(*row) for row in await database.fetch(SQL["assigned"], experiment, visitors)]


async def interrupt(
    database: Database,
    experiment: int,
    visitors: Sequence[tuple[bytes, bool]],
    seen: float | None = None,
) -> None:
    """Notes that these visitors, each given with `keyed`, got the stopped experiment's page."""
    await database.fetch(INTERRUPT, experiment, seen, *zip(*visitors, strict=True))


async def resume(
    database: Database, experiment: int, ids: Sequence[bytes], seen: float | None = None
) -> None:
    """Notes that the visitors of these interrupted visits were given their own pages again."""
    await database.fetch(RESUME, experiment, seen, ids)


async def visitor_of(database: Database, experiment: int, visit: bytes) -> bytes | None:
    visitor: bytes | None = await database.value(SQL["visitor_of"], experiment, visit)
    return visitor
