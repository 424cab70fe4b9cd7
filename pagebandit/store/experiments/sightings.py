"""Daily counts of what the tag, or a postback, has met."""

from collections.abc import Iterable, Mapping

from pagebandit.model.web.sightings import (
    KEPT_DAYS,
    Sighting,
    SightingKey,
    Sightings,
    variant_subject,
)
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


async def add_counts(database: Database, counts: Mapping[SightingKey, int]) -> None:
    await database.fetch(SQL["add"], *zip(*counts, strict=True), list(counts.values()), KEPT_DAYS)


async def add(
    database: Database,
    entry: Entry,
    found: Iterable[str] = (),
    previewed: Iterable[tuple[str, str]] = (),
) -> None:
    """Notes what the dashboard's editor has seen on a page that has the tag."""
    keys: list[SightingKey] = [(entry.id, "tag", "")]
    keys += [(entry.id, "found", selector) for selector in found]
    keys += [(entry.id, "previewed", variant_subject(entry.experiment, *v)) for v in previewed]
    await add_counts(database, dict.fromkeys(keys, 1))


async def read(source: Database | Connection, entry: Entry) -> Sightings:
    rows = await source.fetch(SQL["read"], entry.id)
    return Sightings(entry.experiment, [Sighting(*row) for row in rows])
