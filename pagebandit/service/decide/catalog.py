"""Every experiment, kept current by polling. Polling needs no session, and misses nothing."""

import asyncio
import logging
import time
from collections import Counter
from contextlib import suppress

import msgspec
from msgspec import Struct

from pagebandit.model.experiment.definition import DEFAULT_SITE, EXPERIMENT_NAME
from pagebandit.model.refusal import Refusal
from pagebandit.service.batcher import Batcher
from pagebandit.service.decide.live import Live
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import policies
from pagebandit.store.learning.policies import Served
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.postgres.schema import installation_secret, migrate

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
# Experiments are loaded this many at a time, so that decisions go on between the loads.
LOADED_AT_ONCE = 20
COPY_SECONDS = 30.0  # a policy is copied to the spool at most this often; any other change at once


class Copy(Struct, frozen=True):
    """All that it takes to serve an experiment without Postgres."""

    entry: Entry
    served: list[Served]


class ByNumber(dict[int, Live]):
    def __missing__(self, id: int) -> Live:
        """A request that found its experiment by name may outlast it."""
        raise Refusal("this experiment has just been deleted", "experiment", 404)


class Catalog:
    def __init__(self, database: Database, breaker: CircuitBreaker | None = None) -> None:
        """With `breaker`, it keeps a copy of itself in the spool, and can start from that."""
        self._database, self._breaker = database, breaker
        self.by_name: dict[str, Live] = {}
        self.by_id = ByNumber()
        self.sites: Counter[str] = Counter()  # how many experiments each has, if any
        self.secret = b""
        self.ready = False
        self._connected = False
        self._revisions: dict[int, int] = {}
        self._copied: dict[int, float] = {}
        self._uncopied: dict[int, Copy] = {}
        self._in_spool: set[int] | None = None  # not known until the spool has been pruned once
        self._loading = asyncio.Lock()
        self._refreshes: Batcher[None, None] = Batcher("catalog", self._refresh_for)

    @property
    def usual_site(self) -> str:
        """The site of a call that names none: the only one, or else the default."""
        return next(iter(self.sites)) if len(self.sites) == 1 else DEFAULT_SITE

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
        if self._breaker and self._breaker.away:
            await self._start_from_copy(self._breaker)
            raise Unavailable("it has not come back yet")
        await self._refreshes.submit(None)

    async def follow(self) -> None:
        assert self._breaker
        while True:
            try:
                await self.load()
                await self._copy(self._breaker)
            except Unavailable as error:
                self._breaker.begin(error)
                await self._start_from_copy(self._breaker)
            except Refusal as refusal:
                log.error("%s", refusal)
                await asyncio.sleep(10)
            await asyncio.sleep(POLL_SECONDS)

    async def _refresh_for(self, callers: list[None]) -> list[None]:
        await self.load()
        return callers

    async def load(self) -> None:
        async with self._loading:
            if not self._connected:
                await self._connect()
            revisions = await experiments.revisions(self._database)
            for id in self.by_id.keys() - revisions.keys():
                self._drop(id)
            stale = [
                id for id, revision in revisions.items() if self._revisions.get(id) != revision
            ]
            for start in range(0, len(stale), LOADED_AT_ONCE):
                ids = stale[start : start + LOADED_AT_ONCE]
                served: dict[int, list[Served]] = {id: [] for id in ids}
                # Policies are read before definitions, because a policy works with a definition
                # that is newer than itself, but not with an older one.
                for row in await policies.served(self._database, ids):
                    served[row.experiment].append(row)
                for entry in await experiments.read(self._database, ids=ids):
                    if self._install(Copy(entry, served[entry.id])).damaged:
                        log.error(
                            "%s: a policy is damaged; asking for a new one", entry.experiment.name
                        )
                        await policies.republish(self._database, entry.id)
                    self._revisions[entry.id] = revisions[entry.id]
            self.ready = True

    def _install(self, copy: Copy) -> Live:
        entry, old = copy.entry, self.by_id.get(copy.entry.id)
        live = self.by_id[entry.id] = self.by_name[entry.experiment.name] = Live(
            entry, copy.served, old
        )
        self.sites[entry.experiment.definition.site] += 1
        self.sites -= Counter([old.experiment.definition.site] if old else [])
        if self._breaker and not live.damaged:
            self._uncopied[entry.id] = copy
            if not old or _without_revision(old.entry) != _without_revision(entry):
                self._copied.pop(entry.id, None)
        return live

    def _drop(self, id: int) -> None:
        """Forgets an experiment that has been deleted."""
        definition = self.by_id.pop(id).experiment.definition
        self.by_name.pop(definition.name, None)
        self.sites -= Counter([definition.site])
        for known in self._revisions, self._copied, self._uncopied:
            known.pop(id, None)

    async def _connect(self) -> None:
        await migrate(self._database)  # in case the service started while Postgres was away
        secret = await installation_secret(self._database)
        if self._breaker:
            with suppress(Unavailable):
                await self._breaker.locally(self._breaker.spool.belong_to, secret)
        if secret != self.secret:
            self.by_id.clear()
            self.by_name.clear()
            self.sites.clear()
            self._uncopied.clear()
        self.secret, self._connected = secret, True

    async def _copy(self, breaker: CircuitBreaker) -> None:
        if self._in_spool != (numbers := set(self.by_id)):
            # A copy of a deleted experiment would bring it back on a start during an outage.
            with suppress(Unavailable):
                names = [f"experiment {id}" for id in numbers]
                await breaker.locally(breaker.spool.keep_only, "experiment ", names)
            self._in_spool = numbers
        now = time.monotonic()
        due = [
            id for id in self._uncopied if now - self._copied.get(id, -COPY_SECONDS) >= COPY_SECONDS
        ]
        for start in range(0, len(due), LOADED_AT_ONCE):
            copies = {id: self._uncopied.pop(id) for id in due[start : start + LOADED_AT_ONCE]}
            self._copied |= dict.fromkeys(copies, now)
            named = {
                f"experiment {id}": msgspec.msgpack.encode(copy) for id, copy in copies.items()
            }
            with suppress(Unavailable):  # `locally` logs why, and the old copy still serves
                await breaker.locally(breaker.spool.keep, named)

    async def _start_from_copy(self, breaker: CircuitBreaker) -> None:
        """Lets a worker that starts during an outage serve what the spool last knew."""
        if self.ready:
            return
        with suppress(Unavailable):
            secret = await breaker.locally(breaker.spool.kept, "secret")
            copies = await breaker.locally(breaker.spool.kept, "experiment ")
            if secret and not self._connected and not self.ready:
                for data in copies:
                    self._install(msgspec.msgpack.decode(data, type=Copy))
                self._uncopied.clear()
                self.secret, self.ready = secret[0], True


def _without_revision(entry: Entry) -> tuple[object, ...]:
    return entry.state, entry.shipped, entry.currency, entry.experiment.version
