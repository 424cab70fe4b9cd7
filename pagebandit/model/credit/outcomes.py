"""What a visitor's events amount to: which visit each is credited to, and what that is worth."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import partial

from msgspec import Struct

from pagebandit.model.experiment.definition import DISPLAY, Definition
from pagebandit.model.ids import second_of

CLOCK_TOLERANCE = 5.0  # seconds by which a caller's clock may be behind the database's


class Status(IntEnum):
    """An event's status only moves down this list, and stops at either of the last two."""

    pending = 0
    approved = 1
    rejected = 2
    refunded = 3


class Event(Struct, frozen=True, gc=False):
    visit: bytes
    keyed: bool
    name: str
    id: str  # the caller's, such as an order number; empty if none was given
    value: float | None
    status: int
    seen: float  # when it first arrived
    happened: float | None  # when the caller says that it took place


class Member(Struct, frozen=True, gc=False):
    """One of a visitor's visits to an experiment. Most visitors have only one."""

    id: bytes
    origin: bytes | None  # the visitor's first visit, if this is a later one
    alias_of: bytes | None  # the visit that this one turned out to repeat
    step: int
    seen: float
    awaits_display: bool


class Result(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    converted: bool = False
    lag: float = 0.0  # seconds to the first conversion
    value: float = 0.0  # from trusted callers
    unverified: float = 0.0  # the value that browsers claim
    events: tuple[str, ...] = ()  # other events that took place


class Outcome(Struct, frozen=True, array_like=True, gc=False):
    """None means "does not count", as for a page that was never displayed."""

    visit: Result | None
    visitor: Result | None  # over all of the visitor's visits; only their first one carries it


MISS = Result()
ABSENT = Outcome(None, None)
QUIET = Outcome(MISS, MISS)  # a visitor's only visit, shown and without events


def outcomes(
    family: Sequence[Member], events: Iterable[Event], definition: Definition, window: float
) -> list[Outcome]:
    """The outcome of each of one visitor's visits, from events within `window` seconds of it."""
    owners = {member.id: member.alias_of or member.id for member in family}
    steps = {member.id: member.step for member in family}
    shown = {owners[member.id] for member in family if not member.awaits_display}
    others = []
    for event in events:
        if event.name == DISPLAY:
            shown.add(owners[event.visit])
        else:
            others.append(event)
    counted = _counted(others, definition) if others else others
    found = []
    for member in family:
        same = [other for other in family if member.id in (other.id, other.alias_of)]
        seen = min(other.seen for other in same)  # an alias that waited in a spool is the older
        # A statement that was held up stores its visit long after it was made.
        made = min(seen, *(second_of(other.id) for other in same))
        result = partial(_result, made, seen, definition, window)
        # An event belongs to its own visit, and to the visits of the funnel's other steps.
        own = [e for e in counted if owners[e.visit] == member.id]
        shared = [e for e in counted if steps[e.visit] != member.step and _time(e) >= seen]
        visit = result(own + shared) if member.id in shown else None
        first = member.origin is None and bool(shown)
        found.append(Outcome(visit, result(counted) if first else None))
    return found


def _counted(events: list[Event], definition: Definition) -> list[Event]:
    """Each event once, in its latest state, without those that are overridden or void."""
    vouched = {event.name for event in events if event.keyed}
    merged: dict[tuple[str, str | bytes], Event] = {}
    for event in sorted(events, key=lambda event: event.seen):
        if event.keyed or event.name not in vouched:
            # An order and its refund may have reached two visits of the visitor.
            first = merged.setdefault((event.name, event.id or event.visit), event)
            if event.keyed and first.status <= min(event.status, Status.approved):
                value = first.value if event.value is None else event.value
                merged[event.name, event.id or event.visit] = Event(
                    first.visit, True, first.name, first.id, value, event.status, first.seen,
                    first.happened,
                )  # fmt: skip
    lowest = Status.approved if definition.wait_for_approval else Status.pending
    return [event for event in merged.values() if lowest <= event.status <= Status.approved]


def _time(event: Event) -> float:
    """Nothing took place after it arrived, whatever a clock that is ahead says."""
    return event.seen if event.happened is None else min(event.happened, event.seen)


def _result(
    made: float, seen: float, definition: Definition, window: float, events: list[Event]
) -> Result:
    if not events:
        return MISS
    lags, value, unverified, names = [], 0.0, 0.0, set()
    for event in events:
        lag = _time(event) - seen
        # Arriving before its visit proves nothing, since the visit may have been held up.
        if lag > window or (event.happened is not None and event.happened < made - CLOCK_TOLERANCE):
            continue
        if event.name != definition.goal:
            names.add(event.name)
            continue
        lags.append(max(lag, 0.0))
        if event.keyed or definition.trust_browser_values:
            value += event.value or 0.0
        else:
            unverified += event.value or 0.0
    return Result(bool(lags), min(lags, default=0.0), value, unverified, tuple(sorted(names)))
