"""Events as they are stored, and which of a visitor's rows tell of one and the same event."""

from collections.abc import Callable, Iterable
from enum import IntEnum

from msgspec import Struct
from msgspec.structs import replace


class Status(IntEnum):
    """An event's status only moves down this list, and stops at either of the last two."""

    pending = 0
    approved = 1
    rejected = 2
    refunded = 3


class Event(Struct, frozen=True, gc=False):
    visit: bytes  # the one that the caller named, which need not be the one that earns from it
    keyed: bool
    name: str
    id: str  # the caller's, such as an order number; empty if none was given
    value: float | None
    status: int
    seen: float  # when it first arrived
    happened: float | None  # when the caller says that it took place
    currency: str | None = None  # None for the experiment's own

    @property
    def time(self) -> float:
        """Nothing took place after it arrived, whatever a clock that is ahead says."""
        return self.seen if self.happened is None else min(self.happened, self.seen)

    @property
    def reversed(self) -> bool:
        return self.status > Status.approved


def without_repeats(events: Iterable[Event], window_of: Callable[[bytes], int]) -> list[Event]:
    """Each of a visitor's events once, with its earliest time and its latest state.

    An id that was sent for several visits of one attribution window, such as two steps of a
    funnel, is one event. A reversal that finds no order in its own window takes the latest one.
    """
    found: dict[tuple[bool, str, str | bytes], dict[int, Event]] = {}
    for event in sorted(events, key=lambda event: (event.reversed, event.seen)):
        by_window = found.setdefault((event.keyed, event.name, event.id or event.visit), {})
        window = window_of(event.visit)
        if event.reversed and by_window and window not in by_window:
            window = max(by_window)
        known = by_window.get(window)
        by_window[window] = _updated(known, event) if known else event
    return [event for by_window in found.values() for event in by_window.values()]


def _updated(known: Event, repeat: Event) -> Event:
    """A browser changes nothing, and a keyed call only if it does not move the status back."""
    if not repeat.keyed or known.reversed or repeat.status < known.status:
        return known
    first = repeat if repeat.time < known.time else known
    amount = known if repeat.value is None else repeat
    return replace(first, status=repeat.status, value=amount.value, currency=amount.currency)
