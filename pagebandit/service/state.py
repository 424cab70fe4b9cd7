"""All that one worker holds."""

from collections.abc import Coroutine
from typing import Any

from pagebandit.service.access import Gate
from pagebandit.service.catalog import Catalog
from pagebandit.service.countries import Countries
from pagebandit.service.decisions import Decisions
from pagebandit.service.fault_counts import FaultCounts
from pagebandit.service.recorder import Recorder
from pagebandit.service.settings import Settings
from pagebandit.store.database import Database

FAST_SECONDS = 5.0
SLOW_SECONDS = 60.0


class Service:
    """Reports and admin calls have a pool of their own, so they never hold up a decision."""

    def __init__(self, settings: Settings, fast: Database, slow: Database) -> None:
        self.settings, self._fast, self.database = settings, fast, slow
        self.gate = Gate(settings)
        self.catalog = Catalog(fast)
        self.decisions = Decisions(fast, self.catalog)
        self.recorder = Recorder(fast, self.catalog)
        self.countries = Countries(settings, self.gate.proxies)
        self.faults = FaultCounts(slow)

    def chores(self) -> list[Coroutine[Any, Any, None]]:
        """What keeps the worker's state current, for as long as it runs."""
        return [self.gate.keyring.follow(self._fast), self.catalog.follow(), self.faults.follow()]

    @classmethod
    async def open(cls, settings: Settings) -> "Service":
        fast = await Database.open(settings.database_url, connections=6, timeout=FAST_SECONDS)
        slow = await Database.open(settings.database_url, connections=3, timeout=SLOW_SECONDS)
        return cls(settings, fast, slow)

    async def close(self) -> None:
        await self._fast.close()
        await self.database.close()
