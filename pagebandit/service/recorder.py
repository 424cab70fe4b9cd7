"""Takes an event from any caller to its visit, and stores it."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from pagebandit.model.definition import DISPLAY
from pagebandit.model.ids import (
    LONGEST_VISITOR,
    UNCOUNTED,
    experiment_of,
    parse_visit_id,
    visitor_hash,
)
from pagebandit.model.outcomes import Status
from pagebandit.model.refusal import Refusal
from pagebandit.model.section import check_name
from pagebandit.model.times import parse_moment
from pagebandit.service import metrics
from pagebandit.service.batcher import Batcher
from pagebandit.service.catalog import Catalog
from pagebandit.service.live import Live
from pagebandit.service.sites import site_of
from pagebandit.store import events, experiments, identities
from pagebandit.store.database import Database
from pagebandit.store.events import MOST_KEYLESS_EVENTS, NewEvent

LARGEST_VALUE = 1e12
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
    def __init__(self, database: Database, catalog: Catalog) -> None:
        self._database, self._catalog = database, catalog
        self.batcher: Batcher[NewEvent, bool] = Batcher("events", self._store)
        self._lookups: Batcher[bytes, dict[int, bytes]] = Batcher("visitors", self._look_up)

    async def record(
        self, call: EventCall, keyed: bool, live: Live | None = None, origin: str | None = None
    ) -> int:
        """Stores the event, and returns in how many experiments. `live` names one of them."""
        if not keyed:
            for field in ("visitor", "status", "time"):
                if getattr(call, field) is not None:
                    raise Refusal("needs a key; a browser may only add to its `visit`", field, 401)
        id = "" if call.id is None else str(call.id)
        if not id.isprintable():
            raise Refusal("must be printable text", "id")
        if call.event is not None:
            check_name(call.event, "event")
        status = Status[call.status or "approved"]
        happened = None if call.time is None else parse_moment(call.time)
        targets = await self._targets(call, live)
        if call.currency:
            targets = await self._in_currency(targets, call.currency.upper(), keyed)
        for target, visit in targets:
            if origin and not keyed:
                site_of(target).check_origin(origin)
            name = call.event or target.experiment.definition.goal
            own_id = "" if name == DISPLAY else id
            event = NewEvent(visit, target.id, keyed, name, own_id, call.value, status, happened)
            if not await self.batcher.submit(event):
                raise Refusal(
                    f"takes at most {MOST_KEYLESS_EVENTS} events without a key", "visit", 429
                )
        return len(targets)

    async def identify(self, visit: str, visitor: str) -> int:
        """Has events that name `visitor` credited to this visit."""
        targets = await self._targets(EventCall(visit=visit), None)
        for live, id in targets:
            await identities.add(
                self._database, visitor_hash(self._catalog.secret, visitor), live.id, id
            )
        return len(targets)

    async def _targets(self, call: EventCall, live: Live | None) -> list[tuple[Live, bytes]]:
        if call.visit is not None:
            if call.visit == UNCOUNTED:
                return []
            visit = parse_visit_id(call.visit)
            if not (live := live or await self._catalog.numbered(experiment_of(visit))):
                raise Refusal("no decision of this service gave this id", "visit", 404)
            return [(live, visit)]
        if call.visitor in (None, ""):
            raise Refusal("is required, or with a key `visitor`", "visit")
        if not self._catalog.ready:
            await self._catalog.refresh()
        visitor = visitor_hash(self._catalog.secret, str(call.visitor))
        found = await self._lookups.submit(visitor)
        if live:
            # No visit will ever have the visitor's hash as its id, so the event stays unmatched.
            return [(live, found.get(live.id, visitor))]
        targets = [(await self._catalog.numbered(id), visit) for id, visit in found.items()]
        return [(target, visit) for target, visit in targets if target]

    async def _in_currency(
        self, targets: list[tuple[Live, bytes]], currency: str, keyed: bool
    ) -> list[tuple[Live, bytes]]:
        """An experiment that declares no currency takes the first that a keyed caller names."""
        own = []
        for live, _ in targets:
            if live.entry.currency is None and keyed:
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
        found = await identities.visits_of(self._database, visitors)
        return [found.get(visitor, {}) for visitor in visitors]

    async def _store(self, batch: list[NewEvent]) -> list[bool]:
        capped = await events.insert(self._database, batch)
        stored = [event not in capped for event in batch] if capped else [True] * len(batch)
        counts = Counter(
            [(e.experiment, e.name) for e, ok in zip(batch, stored, strict=True) if ok]
        )
        for (id, name), count in counts.items():
            experiment = self._catalog.by_id[id].experiment
            counter = metrics.CONVERSIONS if name == experiment.definition.goal else metrics.EVENTS
            counter.labels(experiment.name).inc(count)
        return stored
