"""Counts something in the worker and stores it once a second, so a flood of it costs little."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Generic, TypeVar

from pagebandit.store.postgres.database import Database, Unavailable

Key = TypeVar("Key")


class BufferedCounts(Generic[Key]):
    def __init__(self, store: Callable[[Database, Mapping[Key, int]], Awaitable[None]]) -> None:
        self._store = store
        self.unstored: Counter[Key] = Counter()

    def add(self, key: Key, count: int = 1) -> None:
        """The key is kept, so it must not be a caller's text."""
        self.unstored[key] += count

    async def follow(self, database: Database) -> None:
        while True:
            await asyncio.sleep(1)
            if counts := +self.unstored:
                with suppress(Unavailable):
                    await self._store(database, counts)
                    self.unstored -= counts
