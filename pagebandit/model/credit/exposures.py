"""Which page a visitor saw last at each moment, and so which visit an event belongs to."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from pagebandit.model.credit.events import Event
from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.ids import second_of

# Seconds by which an event may seem older than the visit that it names. A caller's clock may be
# behind the database's, and a conversion may overtake the display that was sent before it.
CLOCK_TOLERANCE = 5.0


class FamilyVisit(Struct, frozen=True, gc=False):
    """One of a visitor's visits to an experiment. Together these are called their family."""

    id: bytes
    origin: bytes | None  # the visitor's first visit, if this is a later one
    alias_of: bytes | None  # the visit that this one, made during an outage, turned out to repeat
    step: int
    seen: float  # when it was decided
    awaits_display: bool
    # When the visitor was given a page of the stopped experiment, and when their own page again,
    # by turns. None if that has never happened.
    interruptions: list[float] | None


class Exposure(NamedTuple):
    time: float
    visit: bytes | None  # None for a page that is no part of the experiment


class Exposures:
    """All that one visitor was shown."""

    def __init__(
        self, family: Sequence[FamilyVisit], events: Iterable[Event], window: float
    ) -> None:
        """`window` is the attribution window. Of the events, only the displays are read."""
        self._members, self._window = {member.id: member for member in family}, window
        self.began: dict[bytes, float] = {}  # for each visit that was displayed
        self._earliest: dict[bytes, float] = {}  # that an event which names the visit may be
        for member in family:
            if not member.awaits_display:
                # A statement that was held up stores its visit long after the id was made.
                self._display(member, member.seen, min(member.seen, second_of(member.id)))
        for event in events:
            if event.name == DISPLAY:
                member = self._members[event.visit]
                self._display(member, max(event.time, member.seen), event.time)
        self._steps: dict[int, list[Exposure]] = {}
        for member in family:
            self._steps.setdefault(member.step, []).extend(self._exposures_to(member))
        for exposures in self._steps.values():
            exposures.sort(key=lambda exposure: exposure.time)
        # The visits that open the visitor's attribution windows: their first, and each that
        # begins after the window before it has closed.
        self.openers: list[bytes] = []
        self.openings: list[float] = []
        for visit in sorted(self.began, key=self.began.__getitem__):
            if not self.openings or self.began[visit] >= self.openings[-1] + window:
                self.openers.append(visit)
                self.openings.append(self.began[visit])

    def _display(self, member: FamilyVisit, time: float, earliest: float) -> None:
        visit = member.alias_of or member.id
        self.began[visit] = min(time, self.began.get(visit, math.inf))
        self._earliest[visit] = min(earliest, self._earliest.get(visit, math.inf))

    def _exposures_to(self, member: FamilyVisit) -> list[Exposure]:
        began, turns = self.began.get(member.id, math.inf), member.interruptions or []
        own = [time for time in (began, *turns[1::2]) if began <= time < math.inf]
        return [Exposure(time, member.id) for time in own] + [
            Exposure(time, None) for time in turns[::2]
        ]

    def time_of(self, event: Event) -> float:
        """An event that only seems older than the visit it names took place as that began."""
        named = self._members[event.visit]
        visit, time = named.alias_of or named.id, event.time
        if time >= (began := self.began.get(visit, -math.inf)):
            return time
        # Its caller had the visit's id, so an event with no date cannot be older than the decision.
        surely_later = event.happened is None and not named.awaits_display
        return began if surely_later or time >= self._earliest[visit] - CLOCK_TOLERANCE else time

    def last_seen(self, time: float) -> list[bytes]:
        """The visits whose pages the visitor had seen last: one for each step, at most."""
        found = []
        for exposures in self._steps.values():
            place = bisect_right(exposures, time, key=lambda exposure: exposure.time)
            if place and (visit := exposures[place - 1].visit):
                found.append(visit)
        return found

    def window_at(self, time: float) -> int:
        """The position of the last attribution window to open by then, or -1."""
        return bisect_right(self.openings, time) - 1

    def window_of(self, visit: bytes) -> int:
        member = self._members[visit]
        return self.window_at(self.began.get(member.alias_of or visit, member.seen))

    def has_ended(self, visit: bytes, now: float) -> bool:
        """Whether a visitor who returns now needs a new visit in place of this one.

        All visits of one window end together. Otherwise the groups whose pages are replaced after
        an edit would get their next window later than the holdout does, which biases the lift.
        """
        if visit not in self.began:
            return now >= self._members[visit].seen + self._window
        return now >= self.openings[self.window_of(visit)] + self._window
