"""Counts faults in the worker and stores them once a second, so a flood of them costs little."""

import asyncio
from collections import Counter
from contextlib import suppress

from pagebandit.model.faults import FaultKind
from pagebandit.store import faults
from pagebandit.store.database import Database, Unavailable


class FaultCounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._counts: Counter[tuple[int, FaultKind, str]] = Counter()

    def add(self, experiment: int, kind: FaultKind, subject: str) -> None:
        """`subject` must come from the user's settings, never from a caller: it is kept."""
        self._counts[experiment, kind, subject] += 1

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(1)
            await self.store()

    async def store(self) -> None:
        if counts := self._counts.copy():
            with suppress(Unavailable):
                await faults.add(self._database, counts)
                self._counts -= counts
