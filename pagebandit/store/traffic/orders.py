"""Keeps the events that name a visitor, and places them and Stripe's payments on visits.

The trainer reads only the table `event`. Each change to what is known of a visitor commits together
with the change that it causes there. `model/credit/placement.py` has the rule.
"""

import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from typing import TypeAlias

import asyncpg
from msgspec.structs import astuple, replace

from pagebandit.model.credit import placement
from pagebandit.model.credit.placement import EVERY_EXPERIMENT, Candidate, Order
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import experiment_of
from pagebandit.model.web.stripe import Notice
from pagebandit.store.experiments import dropped
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database, Unavailable
from pagebandit.store.traffic import events, identities, payments
from pagebandit.store.traffic.events import NewEvent

SQL = queries.load(__name__)
ADD = SQL["add"].format(merge=events.MERGE)
LOCK = 0x6F726472  # any number that is ours alone
Lookup: TypeAlias = Callable[[int], Awaitable[Experiment | None]]
Key: TypeAlias = tuple[bytes | None, int, str, str]


class Busy(Unavailable):
    """Another process has the site's orders. Postgres itself is well, and nothing was written."""


@asynccontextmanager
async def of_site(
    database: Database, site: str, lookup: Lookup, wait: float
) -> AsyncIterator["SiteOrders"]:
    """One transaction. `lookup` finds an experiment by its number, and `wait` is in seconds."""
    try:
        async with database.transaction() as connection:
            await connection.execute(SQL["lock"], LOCK, site, f"{wait * 1000:.0f}")
            yield SiteOrders(connection, site, lookup)
    except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
        raise Busy("another process is storing sales") from None


def _key(order: Order) -> Key:
    return order.visitor, order.experiment, order.name, order.id


class SiteOrders:
    def __init__(self, connection: Connection, site: str, lookup: Lookup) -> None:
        self._connection, self._site, self._lookup = connection, site, lookup
        self._experiments: dict[int, Experiment] = {}
        self._visits: dict[bytes, list[Candidate]] = {}

    async def add(self, calls: Sequence[Order]) -> list[set[int]]:
        """Stores calls in their order. Returns the experiments that know each one's visitor."""
        await self._find_visits({call.visitor for call in calls if call.visitor})
        for batch in events.in_turns(calls, _key):
            if unnumbered := [_key(call)[:3] for call in batch if not call.id]:
                columns = zip(*unnumbered, strict=True)
                await self._connection.execute(SQL["forget_unnumbered"], self._site, *columns)
            rows = [(*astuple(c)[:9], not self._known_in(c), self._not_before(c)) for c in batch]
            await self._connection.execute(ADD, self._site, *zip(*rows, strict=True))
            visitors = {call.visitor for call in batch if call.visitor}
            await self._place(visitors, set(map(_key, batch)))
        return [self._known_in(call) for call in calls]

    async def add_payment(
        self, notice: Notice, visits: Sequence[bytes], customer: bytes | None
    ) -> set[int]:
        """Takes in one of Stripe's messages, and returns the experiments that count the payment."""
        if notice.payment:
            customer, visits = await payments.merge(
                self._connection, self._site, notice, visits, customer
            )
        # The customer is tied to these visits, so that renewals and later orders are credited.
        if customer and visits:
            await identities.add(self._connection, customer, visits)
        customers = [customer] if customer else []
        await self._find_visits(customers)
        plan = await self._place(customers, payment=notice.payment)
        return {slot.experiment for slot, _ in plan.store}

    async def tie(self, visitor: bytes, visit: bytes) -> None:
        await identities.add(self._connection, visitor, [visit])
        await self.place_again([visitor])

    async def place_again(self, visitors: Collection[bytes]) -> None:
        """For visitors of whose visits more has become known."""
        await self._find_visits(visitors)
        await self._place(visitors)

    async def _find_visits(self, visitors: Collection[bytes]) -> None:
        found = await identities.visits_of(self._connection, visitors)
        await self._find_experiments({c.experiment for theirs in found.values() for c in theirs})
        for visitor, theirs in found.items():
            self._visits[visitor] = [c for c in theirs if c.experiment in self._experiments]

    async def _find_experiments(self, numbers: set[int]) -> None:
        """Leaves out those of other sites, which is what keeps a sale from reaching them."""
        for number in numbers - self._experiments.keys():
            experiment = await self._lookup(number)
            if experiment and experiment.definition.site == self._site:
                self._experiments[number] = experiment

    def _known_in(self, order: Order) -> set[int]:
        theirs = {c.experiment for c in self._visits.get(order.visitor or b"", ())}
        return theirs if order.experiment == EVERY_EXPERIMENT else theirs & {order.experiment}

    def _not_before(self, call: Order) -> float | None:
        """A call came after the visits that are stored, and after any that is still in a spool."""
        if self._known_in(call):
            return max(candidate.began for candidate in self._visits[call.visitor or b""])
        return time.time() if call.seen is None else None

    async def _place(
        self,
        visitors: Collection[bytes],
        new: Collection[Key] = (),
        payment: str | None = None,
        tests: bool = False,
    ) -> placement.Placement:
        """`new` and `payment` are the orders that a message has just changed."""
        connection = self._connection
        orders = await self._visitor_events(visitors, new)
        paid = await payments.orders(connection, self._site, visitors, payment, tests)
        orders += paid
        if tests:
            await self._find_visits({order.visitor for order in paid if order.visitor})
        visits = {visit for order in paid for visit in order.visits}
        await self._find_experiments(set(map(experiment_of, visits)))
        visits |= {c.visit for order in orders for c in self._visits.get(order.visitor or b"", ())}
        if not visits:
            return placement.Placement()
        stored = {event.slot: event for event in await events.keyed(connection, visits)}
        live = await payments.live(connection, self._experiments) if paid else set()
        plan = placement.plan(orders, self._visits, stored, self._experiments, live)

        await events.remove_placed(connection, plan.remove)
        copies = [
            NewEvent(
                slot.visit, slot.experiment, True, slot.name, slot.id, order.value, order.status,
                order.happened, order.currency, order.seen,
            )
            for slot, order in plan.store
        ]  # fmt: skip
        await events.insert(connection, copies)
        await dropped.add(connection, Counter((n, "refused", "test_mode") for n in plan.ignored))
        if plan.live - live:  # the payments that were made to try the webhook stop counting
            await payments.go_live(connection, plan.live)
            await self._place([], tests=True)
        return plan

    async def _visitor_events(
        self, visitors: Collection[bytes], new: Collection[Key]
    ) -> list[Order]:
        orders, found = [], set()
        for *fields, waiting in await self._connection.fetch(SQL["read"], self._site, visitors):
            order = Order(*fields)
            orders.append(replace(order, new=True) if _key(order) in new else order)
            if waiting and self._known_in(order):
                found.add((order.visitor, order.experiment))
        if found:
            columns = zip(*found, strict=True)
            await self._connection.execute(SQL["stop_waiting"], self._site, *columns)
        return orders
