"""What the learners have taken in since their checkpoint, so that a restart can redo it exactly."""

import msgspec
from msgspec import Struct

from pagebandit.model.credit.outcomes import Outcome
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


class JournalEntry(Struct, frozen=True):
    """One round of learning."""

    now: float
    changes: list[tuple[bytes, Outcome, Outcome]]  # a visit's id, and its outcome before and after
    published: bool


_decode = msgspec.msgpack.Decoder(JournalEntry).decode


async def append(connection: Connection, experiment: int, entry: JournalEntry) -> None:
    await connection.execute(SQL["append"], experiment, msgspec.msgpack.encode(entry))


async def read(database: Database, experiment: int) -> list[JournalEntry]:
    return [_decode(row[0]) for row in await database.fetch(SQL["read"], experiment)]


async def clear(connection: Connection, experiment: int) -> None:
    """Call it in the transaction that stores or drops the checkpoints."""
    await connection.execute(SQL["clear"], experiment)
