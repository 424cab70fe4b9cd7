"""The user's own customer ids, tied to the visits that browsers made."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from pagebandit.model.credit.placement import Candidate
from pagebandit.model.ids import experiment_of
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database
from pagebandit.store.traffic.events import NewEvent

SQL = queries.load(__name__)
# A visit that was stored this long after the second in its id was answered from the spool
# meanwhile, so it began earlier than Postgres saw it.
HELD_UP_SECONDS = 1.5


async def add(connection: Connection, visitor: bytes, visits: Sequence[bytes]) -> None:
    await connection.execute(SQL["add"], visitor, list(map(experiment_of, visits)), visits)


async def visits_of(
    source: Database | Connection, visitors: Collection[bytes]
) -> dict[bytes, list[Candidate]]:
    """Each visitor's own visits and those tied to them, on every site. One may come twice."""
    found = defaultdict(list)
    for visitor, *candidate in await source.fetch(SQL["visits_of"], visitors, HELD_UP_SECONDS):
        found[visitor].append(Candidate(*candidate))
    return dict(found)


async def with_orders(database: Database, events: Sequence[NewEvent]) -> list[tuple[int, bytes]]:
    """Customers, each with an experiment, whose orders these events name by a visit."""
    visits, ids = [event.visit for event in events], [event.id for event in events]
    return [(row[0], row[1]) for row in await database.fetch(SQL["with_orders"], visits, ids)]
