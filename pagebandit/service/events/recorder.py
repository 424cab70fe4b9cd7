"""Takes an event from any caller to its visit, and stores it."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from pagebandit.model.credit.outcomes import Status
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
from pagebandit.model.times import parse_moment
from pagebandit.service import metrics
from pagebandit.service.batcher import Batcher
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.live import Live
from pagebandit.service.failover.circuit_breaker import Outage
from pagebandit.service.snippet.sites import site_of
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.traffic import events, identities, strays
from pagebandit.store.traffic.events import MOST_KEYLESS_EVENTS, NewEvent
from pagebandit.store.traffic.spool import SpooledEvent
from pagebandit.store.traffic.strays import EVERY_EXPERIMENT

LARGEST_VALUE = 1e12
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
    def __init__(self, database: Database, catalog: Catalog, outage: Outage | None = None) -> None:
        """Without `outage`, an event that Postgres cannot take is refused instead of spooled."""
        self._database, self._catalog, self._outage = database, catalog, outage or Outage(None)
        self._strays: Batcher[bytes, bytes] = Batcher(
            "strays", lambda visitors: self._outage.attempt(self._place_strays, visitors)
        )
        self.batcher: Batcher[NewEvent, bool] = Batcher("events", self._store)
        self._lookups: Batcher[bytes, dict[int, bytes]] = Batcher("visitors", self._look_up)

    async def record(
        self, call: EventCall, keyed: bool, live: Live | None = None, origin: str | None = None
    ) -> int:
        """Stores the event, and returns in how many experiments. `live` names one of them."""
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
        visitor = None if call.visit is not None else await self._visitor(call)
        try:
            targets = await (self._visits_of(visitor, live) if visitor else self._visit(call, live))
        except Unavailable:
            if not visitor:
                raise
            await self._in_currency([(live, visitor)] if live else [], currency, keyed)
            number = live.id if live else EVERY_EXPERIMENT
            event = NewEvent(visitor, number, True, name, id, call.value, status, happened)
            await self._outage.add_events([SpooledEvent(time.time(), event, True, currency)])
            return 1
        if currency:
            targets = await self._in_currency(targets, currency, keyed)
        for target, visit in targets:
            if origin and not keyed:
                site_of(target).check_origin(origin)
            own_name = name or target.experiment.definition.goal
            event = NewEvent(visit, target.id, keyed, own_name, id, call.value, status, happened)
            if not await self.batcher.submit(event):
                raise Refusal(
                    f"takes at most {MOST_KEYLESS_EVENTS} events without a key", "visit", 429
                )
            if visit == visitor:
                try:
                    await self._strays.submit(visit)
                except Unavailable:  # the replay will look for its visit
                    await self._outage.add_events([SpooledEvent(time.time(), event)])
        return len(targets)

    async def resolve(self, spooled: Sequence[SpooledEvent], arrived: float) -> list[NewEvent]:
        """Spooled events as they are to be stored, with each visitor's visit looked up."""
        visitors = [item.event.visit for item in spooled if item.by_visitor]
        found = await identities.visits_of(self._database, visitors) if visitors else {}
        resolved, lives = [], self._catalog.by_id
        for item in spooled:
            if not item.by_visitor:
                resolved.append(item.event)
                continue
            event = replace(item.event, happened=item.event.happened or arrived)
            theirs = found.get(event.visit, {})
            numbers = theirs if event.experiment == EVERY_EXPERIMENT else [event.experiment]
            for live in filter(None, map(lives.get, numbers)):
                if not item.currency or live.entry.currency in (None, item.currency):
                    visit, name = (
                        theirs.get(live.id, event.visit),
                        event.name or self._goal(live.id),
                    )
                    resolved.append(replace(event, visit=visit, experiment=live.id, name=name))
            currencies = (
                {live.entry.currency for live in lives.values()} if item.currency else set()
            )
            if not numbers and currencies <= {None, item.currency}:
                resolved.append(event)  # another machine's spool may hold the visit
        return resolved

    async def adopt(self, visitors: list[bytes]) -> None:
        if visitors:
            await strays.adopt(self._database, visitors, self._goal)

    async def _place_strays(self, visitors: list[bytes]) -> list[bytes]:
        await strays.date(self._database, visitors, time.time())
        await self.adopt(visitors)
        return visitors

    def _goal(self, id: int) -> str:
        return self._catalog.by_id[id].experiment.definition.goal

    async def identify(self, visit: str, visitor: str) -> int:
        """Has events that name `visitor` credited to this visit."""
        targets = await self._visit(EventCall(visit=visit), None)
        for live, id in targets:
            await identities.add(
                self._database, visitor_hash(self._catalog.secret, visitor), live.id, id
            )
        return len(targets)

    async def _visit(self, call: EventCall, live: Live | None) -> list[tuple[Live, bytes]]:
        if call.visit == UNCOUNTED:
            return []
        visit = parse_visit_id(call.visit or "")
        if not (live := live or await self._catalog.numbered(experiment_of(visit))):
            raise Refusal("no decision of this service gave this id", "visit", 404)
        return [(live, visit)]

    async def _visitor(self, call: EventCall) -> bytes:
        if call.visitor in (None, ""):
            raise Refusal("is required, or with a key `visitor`", "visit")
        if not self._catalog.ready:
            await self._catalog.refresh()
        return visitor_hash(self._catalog.secret, str(call.visitor))

    async def _visits_of(self, visitor: bytes, live: Live | None) -> list[tuple[Live, bytes]]:
        found = await self._lookups.submit(visitor)
        if live:
            # No visit will ever have the visitor's hash as its id, so the event stays unmatched.
            return [(live, found.get(live.id, visitor))]
        targets = [(await self._catalog.numbered(id), visit) for id, visit in found.items()]
        return [(target, visit) for target, visit in targets if target]

    async def _in_currency(
        self, targets: list[tuple[Live, bytes]], currency: str | None, keyed: bool
    ) -> list[tuple[Live, bytes]]:
        """An experiment that declares no currency takes the first that a keyed caller names."""
        if not currency:
            return targets
        own = []
        for live, _ in targets:
            if live.entry.currency is None and keyed and not self._outage.away:
                own.append(await experiments.adopt_currency(self._database, live.id, currency))
            else:
                own.append(live.entry.currency or currency)
        if own and currency not in own:
            name = targets[0][0].experiment.name
            raise Refusal(
                f"{name} counts in {own[0]}; convert the value from {currency}", "currency"
            )
        return [target for target, its in zip(targets, own, strict=True) if its == currency]

    async def _look_up(self, visitors: list[bytes]) -> list[dict[int, bytes]]:
        found = await self._outage.attempt(identities.visits_of, self._database, visitors)
        return [found.get(visitor, {}) for visitor in visitors]

    async def _store(self, batch: list[NewEvent]) -> list[bool]:
        try:
            capped = await self._outage.attempt(events.insert, self._database, batch)
        except Unavailable:
            capped, now = set(), time.time()
            await self._outage.add_events([SpooledEvent(now, event) for event in batch])
        stored = [event not in capped for event in batch] if capped else [True] * len(batch)
        counts = Counter(
            [(e.experiment, e.name) for e, ok in zip(batch, stored, strict=True) if ok]
        )
        for (id, name), count in counts.items():
            experiment = self._catalog.by_id[id].experiment
            counter = metrics.CONVERSIONS if name == experiment.definition.goal else metrics.EVENTS
            counter.labels(experiment.name).inc(count)
        return stored
