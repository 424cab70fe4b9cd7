"""Deletes an experiment with all that is stored about it.

Workers and trainers take a moment to notice, and may write a few more rows meanwhile. So the
experiment is first hidden, its rows are removed after a pause, and the trainer looks for them once
more a minute later. That also finishes a deletion that was interrupted. Numbers are never used
again, so nothing that is left can reach a new experiment of the same name.
"""

import asyncio

from msgspec import Struct

from pagebandit.model.formatting import count_text, series_text
from pagebandit.model.times import MINUTE
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import State
from pagebandit.store.postgres import columns, queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
# Workers and trainers poll at least twice in this time, so all of them notice a deletion.
NOTICE_SECONDS = 1.0
ROWS_AT_ONCE = 100_000


class Removal(Struct, frozen=True):
    """What deleting an experiment removes."""

    id: int
    name: str
    state: State
    visits: int
    events: int
    versions: int

    @property
    def text(self) -> str:
        counts = {"visit": self.visits, "event": self.events, "version": self.versions}
        parts = [count_text(count, noun) for noun, count in counts.items()]
        rest = "its history", "its results", "all that it has learned"
        return f"{self.name} ({self.state}), with {series_text([*parts, *rest])}"


async def plan(database: Database, name: str) -> Removal:
    entry, now = await experiments.named(database, name), await experiments.now(database)
    ((visits, events),) = await database.fetch(SQL["count"], entry.id)
    return Removal(entry.id, name, entry.state_at(now), visits, events, entry.experiment.version)


async def delete(database: Database, removal: Removal) -> str:
    """Deletes the experiment that was planned, even if another has taken its name since."""
    if not await database.fetch(SQL["hide"], removal.id):
        raise experiments.unknown(removal.name)
    await asyncio.sleep(NOTICE_SECONDS)
    await _remove_rows(database, removal.id)
    return f"deleted {removal.text}"


async def finish(database: Database) -> None:
    for (id,) in await database.fetch(SQL["due"], MINUTE):
        await _remove_rows(database, id)
        await database.fetch(SQL["finished"], id)


async def _remove_rows(database: Database, id: int) -> None:
    for table in await columns.tables_with(database, "experiment"):
        query = SQL["remove_some"].format(table=table)
        while await database.value(query, id, ROWS_AT_ONCE) == ROWS_AT_ONCE:
            pass
    await database.fetch(SQL["remove_experiment"], id)
