"""Chooses the visit for an order that names a visitor, and for a payment that Stripe reports.

In each experiment an order goes to at most one visit. The choice depends only on what is known
now, and is made again whenever more becomes known, so the order of the messages does not matter.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.credit.events import Status
from pagebandit.model.credit.exposures import CLOCK_TOLERANCE
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.ids import experiment_of

EVERY_EXPERIMENT = 0  # stands for all the experiments of a site


class Order(Struct, frozen=True, gc=False):
    """All that its messages have said of an event whose visit we have to find."""

    visitor: bytes | None  # a guest's payment has none
    experiment: int
    name: str  # empty for each experiment's goal
    id: str
    value: float | None
    currency: str | None
    status: int
    happened: float | None  # by the caller's clock
    seen: float | None = None  # by ours; None until it is stored
    visits: Sequence[bytes] = ()  # those that a payment's messages named
    test: bool = False  # made in Stripe's test mode
    payment: bool = False
    new: bool = False  # a message about it has just arrived


class Candidate(Struct, frozen=True, gc=False):
    """One of a visitor's visits."""

    experiment: int
    visit: bytes
    began: float
    trusted: bool  # a caller with a key has said that it is theirs


class Slot(Struct, frozen=True, gc=False):
    """Names an event among those that a caller with a key has sent."""

    visit: bytes
    experiment: int
    name: str
    id: str


class KeyedEvent(Struct, frozen=True, gc=False):
    slot: Slot
    placed: bool  # we chose its visit; otherwise a caller named it
    value: float | None
    status: int


class Placement(Struct):
    store: list[tuple[Slot, Order]] = []
    remove: list[Slot] = []
    live: set[int] = set()  # the experiments that a real payment reaches
    ignored: list[int] = []  # an experiment for each payment in test mode that it does not count


def plan(
    orders: Iterable[Order],
    candidates: Mapping[bytes, Sequence[Candidate]],
    stored: Mapping[Slot, KeyedEvent],
    experiments: Mapping[int, Experiment],
    live: set[int],
) -> Placement:
    """What must change among the `stored` events.

    `experiments` are those of the orders' site, and `live` those that real payments have reached.
    """
    same: dict[tuple[bytes | None, int, str, str], list[Order]] = defaultdict(list)
    for order in orders:
        reached = {candidate.experiment for candidate in candidates.get(order.visitor or b"", ())}
        for number in reached.union(map(experiment_of, order.visits)) & experiments.keys():
            if order.experiment in (EVERY_EXPERIMENT, number):
                name = order.name or experiments[number].definition.goal
                same[order.visitor, number, name, order.id].append(order)

    result = Placement()
    for (visitor, number, name, id), parts in same.items():
        theirs = [c for c in candidates.get(visitor or b"", ()) if c.experiment == number]
        named = [v for part in parts for v in part.visits if experiment_of(v) == number]
        slots = {v: Slot(v, number, name, id) for v in {*named, *(c.visit for c in theirs)}}
        held = {visit: stored[slot] for visit, slot in slots.items() if slot in stored}
        new = [part for part in parts if part.new]
        if not id:
            # Without an id it is no single order: each visit may have its own, and it never moves.
            parts = new if new or held else parts
            named = [*held] if any(part.status > Status.approved for part in new) else []
        elif not named:
            named = [visit for visit, event in held.items() if not event.placed]
        if not parts:
            continue
        # Ids begin with their time, so the greatest is the latest visit.
        chosen = max(named) if named else _latest_before(parts, theirs, experiments[number])
        if chosen and number in live and all(part.test for part in parts):
            chosen = None
            result.ignored += [number] * bool(new or held)
        if chosen:
            result.store += [(slots[chosen], part) for part in _to_merge(parts, held.get(chosen))]
            if any(part.payment and not part.test for part in parts):
                result.live.add(number)
        if id:
            result.remove += [slots[v] for v, e in held.items() if e.placed and v != chosen]
    return result


def _to_merge(parts: list[Order], held: KeyedEvent | None) -> list[Order]:
    """What the chosen visit's event may not have heard yet.

    An event that a caller has put there takes the order's status, but an old message's amount
    must not replace a correction that came since.
    """
    if held is None or (not held.placed and held.value is None):
        return parts
    unheard = [part for part in parts if part.new or not held.placed]
    return [part if part.new else replace(part, value=None) for part in unheard]


def _latest_before(
    parts: Sequence[Order], candidates: Sequence[Candidate], experiment: Experiment
) -> bytes | None:
    """A visit that can still earn comes first, and then one that a browser cannot have claimed."""
    arrived = min(part.seen for part in parts if part.seen is not None)
    dated = [part.happened for part in parts if part.happened is not None]
    latest_start = min([arrived, *(happened + CLOCK_TOLERANCE for happened in dated)])
    earliest_start = min([arrived, *dated]) - experiment.attribution_window
    ranked = [
        (c.began >= earliest_start, c.trusted, c.began, c.visit)
        for c in candidates
        if c.began <= latest_start
    ]
    return max(ranked)[-1] if ranked else None
