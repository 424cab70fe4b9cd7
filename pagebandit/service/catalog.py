"""Every experiment, kept current by polling. Polling needs no session, and misses nothing."""

import asyncio
import logging

from pagebandit.model.definition import EXPERIMENT_NAME
from pagebandit.service.batcher import Batcher
from pagebandit.service.live import Live
from pagebandit.store import experiments, policies
from pagebandit.store.database import Database, Unavailable
from pagebandit.store.policies import Served
from pagebandit.store.schema import installation_secret

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
LOADED_AT_ONCE = 50  # experiments; decisions go on between such loads


class Catalog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.by_name: dict[str, Live] = {}
        self.by_id: dict[int, Live] = {}
        self.secret = b""
        self.ready = False
        self._revisions: dict[int, int] = {}
        self._loading = asyncio.Lock()
        self._refreshes: Batcher[None, None] = Batcher("catalog", self._refresh_for)

    async def named(self, name: str) -> Live:
        if name not in self.by_name and EXPERIMENT_NAME.fullmatch(name):
            await self.refresh()  # it may have been applied a moment ago
        if name not in self.by_name:
            raise experiments.unknown(name)
        return self.by_name[name]

    async def numbered(self, id: int) -> Live | None:
        if id not in self.by_id:
            await self.refresh()
        return self.by_id.get(id)

    async def refresh(self) -> None:
        """Loads all that was committed before this call. Concurrent calls share the work."""
        await self._refreshes.submit(None)

    async def follow(self) -> None:
        away = False
        while True:
            try:
                await self._load()
                away = False
            except Unavailable as error:
                if not away:
                    log.warning("Postgres is away (%s)", error)
                away = True
            except Exception:
                log.exception("could not load the experiments")
            await asyncio.sleep(POLL_SECONDS)

    async def _refresh_for(self, callers: list[None]) -> list[None]:
        await self._load()
        return callers

    async def _load(self) -> None:
        async with self._loading:
            self.secret = self.secret or await installation_secret(self._database)
            revisions = await experiments.revisions(self._database)
            stale = [
                id for id, revision in revisions.items() if self._revisions.get(id) != revision
            ]
            for start in range(0, len(stale), LOADED_AT_ONCE):
                ids = stale[start : start + LOADED_AT_ONCE]
                served: dict[int, list[Served]] = {id: [] for id in ids}
                # Policies first: one can be used with a later definition, but not an earlier one.
                for row in await policies.served(self._database, ids):
                    served[row.experiment].append(row)
                for entry in await experiments.read(self._database, ids=ids):
                    live = Live(entry, served[entry.id], self.by_id.get(entry.id))
                    self.by_id[entry.id] = self.by_name[live.experiment.name] = live
                    self._revisions[entry.id] = revisions[entry.id]
            self.ready = True
