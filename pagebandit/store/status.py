"""How far the trainer has got with each experiment. It is read from Postgres, so it stays true
when the trainer is down."""

from msgspec import Struct

from pagebandit.store import queries
from pagebandit.store.database import Database

SQL = queries.load("status")


class Status(Struct, frozen=True):
    experiment: int
    trained: int
    loss: float | None
    unmatched: int
    oldest_uncounted: float | None  # ages in seconds
    oldest_unlearned: float | None
    policy_age: float | None

    def lag(self, delay: float) -> float:
        """How long the oldest matured visit has been waiting for the trainer."""
        return max(0.0, (self.oldest_uncounted or 0) - delay, (self.oldest_unlearned or 0) - delay)


async def read(database: Database, experiment: int | None = None) -> list[Status]:
    return [Status(*row) for row in await database.fetch(SQL["read"], experiment)]
