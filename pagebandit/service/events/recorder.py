"""Takes an event from any caller to its visit, or to its visitor's orders, and stores it."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from pagebandit.model.credit.events import Status
from pagebandit.model.credit.placement import EVERY_EXPERIMENT, KeyedEvent, Order
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.experiment.section import check_name
from pagebandit.model.ids import (
    LONGEST_VISITOR,
    UNCOUNTED,
    experiment_of,
    parse_visit_id,
    visitor_hash,
)
from pagebandit.model.refusal import Refusal
from pagebandit.model.stats.dropped import Kind
from pagebandit.model.times import parse_moment
from pagebandit.model.web.refusals import cause_of
from pagebandit.service import metrics
from pagebandit.service.batcher import Batcher
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.live import Live
from pagebandit.service.events.refused import concerned
from pagebandit.service.events.writer import EventWriter
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.service.snippet.frontend import frontend_of
from pagebandit.store.experiments import dropped
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic import events
from pagebandit.store.traffic.events import MOST_KEYLESS_EVENTS, NewEvent
from pagebandit.store.traffic.spool import SpooledEvent

LARGEST_VALUE = 1e12
# For how long a call waits while another process stores a site's orders. A worker then turns to
# the spool, and must do so before the wait could be taken for an outage. A command has no spool.
WORKER_SECONDS, COMMAND_SECONDS = 1.0, 60.0
STATUSES = {None: int(Status.approved)} | {status.name: int(status) for status in Status}
Identifier = Annotated[str, Meta(max_length=LONGEST_VISITOR)] | int | None


class EventCall(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, gc=False):
    visit: Annotated[str | None, Meta(description="The id that the decision gave.")] = None
    visitor: Annotated[Identifier, Meta(description="With a key, in place of `visit`.")] = None
    event: Annotated[str | None, Meta(description="By default, the experiment's goal.")] = None
    value: Annotated[float, Meta(ge=0, le=LARGEST_VALUE)] | None = None
    currency: Annotated[str, Meta(pattern=r"^[A-Za-z]{3}$", max_length=3)] | None = None
    id: Annotated[Identifier, Meta(description="Such as an order number; counted once.")] = None
    status: Literal["pending", "approved", "rejected", "refunded"] | None = None
    time: Annotated[str | None, Meta(description="With a key: when it happened, in ISO 8601.")] = (
        None
    )


def event_call(fields: Mapping[str, Any]) -> EventCall:
    try:
        return msgspec.convert(fields, EventCall, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal.of_invalid(error) from None
    except UnicodeError:
        raise Refusal("is not UTF-8 text", "event") from None


class Recorder:
    def __init__(
        self, database: Database, catalog: Catalog, breaker: CircuitBreaker | None = None
    ) -> None:
        """Without `breaker`, an event that Postgres cannot take is refused instead of spooled."""
        self._database, self._catalog = database, catalog
        self._breaker = breaker or CircuitBreaker(None)
        self.writer = EventWriter(database, catalog, WORKER_SECONDS if breaker else COMMAND_SECONDS)
        self.batcher: Batcher[NewEvent, bool] = Batcher("events", self._store)
        self._orders: Batcher[tuple[str, Order], int] = Batcher("visitors", self._store_orders)

    async def record(
        self,
        call: EventCall,
        keyed: bool,
        live: Live | None = None,
        origin: str | None = None,
        site: str | None = None,
    ) -> int:
        """Stores the event, and returns in how many experiments.

        `live` is the experiment that the caller named, and `site` the one that they are limited to.
        """
        if not keyed and (call.visitor, call.status, call.time) != (None, None, None):
            for field in ("visitor", "status", "time"):
                if getattr(call, field) is not None:
                    raise Refusal("needs a key; a browser may only add to its `visit`", field, 401)
        id = "" if call.id is None else str(call.id)
        if not id.isprintable():
            raise Refusal("must be printable text", "id")
        if call.event not in (None, DISPLAY):
            check_name(call.event or "", "event")
        status = STATUSES[call.status]
        happened = None if call.time is None else parse_moment(call.time)
        currency, name = call.currency and call.currency.upper(), call.event or ""
        id = "" if name == DISPLAY else id
        if call.visit is None:
            visitor, number = await self._visitor(call), live.id if live else EVERY_EXPERIMENT
            order = Order(visitor, number, name, id, call.value, currency, status, happened)
            site = live.experiment.definition.site if live else site or await self._usual_site()
            return await self._orders.submit((site, order))
        if call.visit == UNCOUNTED:
            return 0
        visit = parse_visit_id(call.visit)
        live = live or await self._maker(visit, site)
        if origin and not keyed:
            frontend_of(live).check_origin(origin)
        name = name or live.experiment.definition.goal
        event = NewEvent(visit, live.id, keyed, name, id, call.value, status, happened, currency)
        if not await self.batcher.submit(event):
            raise Refusal(f"takes at most {MOST_KEYLESS_EVENTS} events without a key", "visit", 429)
        return 1

    async def identify(self, visit: str, visitor: str, site: str | None) -> int:
        """Has events that name `visitor` credited to this visit, those that are waiting too."""
        if visit == UNCOUNTED:
            return 0
        live = await self._maker(id := parse_visit_id(visit), site)
        self._breaker.check()
        async with self.writer.orders(live.experiment.definition.site) as orders:
            await orders.tie(visitor_hash(self._catalog.secret, visitor), id)
        return 1

    async def sent_for(self, visit: str) -> list[KeyedEvent]:
        """The events that keyed callers have sent for a visit; none while Postgres is away."""
        with suppress(Unavailable):
            return await self._breaker.attempt(
                events.keyed, self._database, [parse_visit_id(visit)]
            )
        return []

    async def count_refused(
        self, rows: Iterable[tuple[str, Refusal]], live: Live | None, site: str | None
    ) -> None:
        """Adds an upload's refused rows, each as its text, to the reports that they concern."""
        catalog, counts = self._catalog, Counter[tuple[int, Kind, str]]()
        for text, refusal in rows:
            named = (
                [live.id] if live else concerned(catalog, text, site, site or catalog.usual_site)
            )
            counts.update((number, "refused", cause_of(refusal)) for number in named)
        with suppress(Unavailable):  # the upload's answer lists them in any case
            await self._breaker.attempt(dropped.add, self._database, counts)

    def count(self, stored: Iterable[tuple[int, str]]) -> None:
        """Adds events to the metrics, each by its experiment and its name (empty for the goal)."""
        for (number, name), count in Counter(stored).items():
            if live := self._catalog.by_id.get(number):
                is_goal = name in ("", live.experiment.definition.goal)
                counter = metrics.CONVERSIONS if is_goal else metrics.EVENTS
                counter.labels(live.experiment.name).inc(count)

    async def _maker(self, visit: bytes, site: str | None) -> Live:
        """The experiment that made a visit. Another site's gets the same refusal as none."""
        live = await self._catalog.numbered(experiment_of(visit))
        if not live or site not in (None, live.experiment.definition.site):
            problem = "no decision of this service gave this id; a whole one has 32 characters"
            raise Refusal(problem, "visit", 404)
        return live

    async def _visitor(self, call: EventCall) -> bytes:
        if call.visitor in (None, ""):
            raise Refusal("is required, or with a key `visitor`", "visit")
        if not self._catalog.ready:
            await self._catalog.refresh()
        return visitor_hash(self._catalog.secret, str(call.visitor))

    async def _usual_site(self) -> str:
        """Two sites may use one visitor id for two people, so it is looked up on only one site."""
        catalog = self._catalog
        if catalog.usual_site not in catalog.sites:
            with suppress(Unavailable):
                await catalog.refresh()  # its first experiment may have just been applied
        if catalog.sites and catalog.usual_site not in catalog.sites:
            problem = "there are several; name the experiment, or use a key that is for one site"
            raise Refusal(problem, "site")
        return catalog.usual_site

    async def _store(self, batch: list[NewEvent]) -> list[bool]:
        try:
            capped = await self._breaker.attempt(self.writer.events, batch)
        except Unavailable:
            capped, now = set(), time.time()
            await self._breaker.add_events([SpooledEvent(now, event) for event in batch])
        stored = [event not in capped for event in batch] if capped else [True] * len(batch)
        self.count([(e.experiment, e.name) for e, ok in zip(batch, stored, strict=True) if ok])
        return stored

    async def _store_orders(self, batch: list[tuple[str, Order]]) -> list[int]:
        by_site = defaultdict(list)
        for site, order in batch:
            by_site[site].append(order)
        answers = {site: iter(await self._add(site, its)) for site, its in by_site.items()}
        return [next(answers[site]) for site, _ in batch]

    async def _add(self, site: str, calls: list[Order]) -> list[int]:
        async def add() -> list[set[int]]:
            async with self.writer.orders(site) as orders:
                return await orders.add(calls)

        try:
            known = await self._breaker.attempt(add)
        except Unavailable:
            await self._breaker.add_events([_spooled(site, call) for call in calls])
            return [1] * len(calls)
        # A named experiment keeps the event of a visitor whom it does not know, as unmatched.
        kept = [{c.experiment} if c.experiment else k for c, k in zip(calls, known, strict=True)]
        self.count((n, c.name) for c, numbers in zip(calls, kept, strict=True) for n in numbers)
        return list(map(len, kept))


def _spooled(site: str, call: Order) -> SpooledEvent:
    assert call.visitor
    event = NewEvent(
        call.visitor, call.experiment, True, call.name, call.id, call.value, call.status,
        call.happened,
    )  # fmt: skip
    return SpooledEvent(time.time(), event, True, call.currency, site)
