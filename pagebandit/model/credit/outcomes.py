"""What a visitor's events amount to, for each of their visits and for the visitor as a whole.

The rule is stated in docs/reference/counting.md. Events are first given to the visits that they
belong to, and only then does one override another, so an event that earns nothing also takes
nothing away.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec import Struct

from pagebandit.model.credit.events import Event, Status, without_repeats
from pagebandit.model.credit.exposures import Exposures, FamilyVisit
from pagebandit.model.credit.unnamed_orders import with_refunds_paired
from pagebandit.model.experiment.definition import DISPLAY, Definition
from pagebandit.model.experiment.experiment import Experiment

# A visit that is displayed within this many seconds is dated by its decision. That spares the
# trainer a second look at each of the tag's visits, and moves none of them by much.
PROMPT_DISPLAY = 60.0


class Result(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    converted: bool = False
    lag: float = 0.0  # seconds to the first conversion; where revenue is optimized, with a value
    value: float = 0.0  # from trusted callers
    unverified: float = 0.0  # the value that browsers claim
    events: tuple[str, ...] = ()  # other events that took place


class Outcome(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """None means "does not count", as for a page that was never displayed."""

    visit: Result | None
    visitor: Result | None  # over all of the visitor's visits; only their first one carries it
    late: float = 0.0  # seconds from the decision to the display, unless that was prompt


class Credit(NamedTuple):
    lag: float  # since the visit began, or the window opened
    event: Event


MISS = Result()
ABSENT = Outcome(None, None)
QUIET = Outcome(MISS, MISS)  # a visitor's only visit, shown and without events


def outcomes(
    family: Sequence[FamilyVisit],
    events: Sequence[Event],
    experiment: Experiment,
    window: float = math.inf,
    unripe: Collection[bytes] = (),
) -> list[Outcome]:
    """The outcome of each of one visitor's visits.

    `window` is the outcome window, where that is wanted in place of the attribution window. A
    return adds nothing to the visitor's result while its visit is among the `unripe`.
    """
    if _is_quiet(family, events):
        return [QUIET]
    definition, window = experiment.definition, min(window, experiment.attribution_window)
    exposures = Exposures(family, events, experiment.attribution_window)
    by_visit: dict[bytes, list[Credit]] = defaultdict(list)
    by_window: dict[int, list[Credit]] = defaultdict(list)
    distinct = without_repeats([e for e in events if e.name != DISPLAY], exposures.window_of)
    for event in with_refunds_paired(distinct):
        time = exposures.time_of(event)
        for visit in (shown := exposures.last_seen(time)):
            if (lag := time - exposures.began[visit]) <= window:
                by_visit[visit].append(Credit(lag, event))
        place = exposures.window_at(time)
        if not shown or (place and exposures.openers[place] in unripe):
            continue
        if (lag := time - exposures.openings[place]) <= window:
            by_window[place].append(Credit(lag, event))
    found = []
    for member in family:
        began, own, whole = exposures.began.get(member.id), None, None
        if began is not None:
            own = _result(_valid(by_visit[member.id], definition), definition)
        if member.origin is None and exposures.openings:
            valid = [c for credits in by_window.values() for c in _valid(credits, definition)]
            began, whole = exposures.openings[0], _result(valid, definition)
        late = 0.0 if began is None else began - member.seen
        found.append(Outcome(own, whole, late if late > PROMPT_DISPLAY else 0.0))
    return found


def _is_quiet(family: Sequence[FamilyVisit], events: Sequence[Event]) -> bool:
    """Most visitors of the tag have one visit, which is promptly displayed and nothing else."""
    if len(family) > 1 or len(events) != 1 or family[0].origin:
        return False
    return events[0].name == DISPLAY and events[0].seen - family[0].seen <= PROMPT_DISPLAY


def _valid(credits: list[Credit], definition: Definition) -> list[Credit]:
    """Without the events that are reversed, await approval, or yield to a keyed one."""
    vouched = {event.name for _, event in credits if event.keyed}
    lowest = Status.approved if definition.wait_for_approval else Status.pending
    # A keyed event confirms the browser's, so the conversion is as old as the earlier of the two.
    # Where revenue is optimized, the windows must wait for the value instead.
    claimed: dict[str, float] = {}
    for lag, event in credits:
        if not event.keyed and definition.optimize != "revenue":
            claimed[event.name] = min(lag, claimed.get(event.name, lag))
    return [
        Credit(min(lag, claimed.get(event.name, lag)), event)
        for lag, event in credits
        if (event.keyed or event.name not in vouched) and lowest <= event.status <= Status.approved
    ]


def _result(credits: list[Credit], definition: Definition) -> Result:
    if not credits:
        return MISS
    lags, paid, value, unverified, names = [], [], 0.0, 0.0, set()
    for lag, event in credits:
        if event.name != definition.goal:
            names.add(event.name)
            continue
        lags.append(lag)
        if event.keyed or definition.trust_browser_values:
            value += definition.worth(event.value, event.currency)
            paid += [lag] if event.value else []
        else:
            unverified += definition.worth(event.value, event.currency)
    # A free trial converts long before it pays, and a window for revenue must wait for that.
    first = min(paid if paid and definition.optimize == "revenue" else lags, default=0.0)
    return Result(bool(lags), first, value, unverified, tuple(sorted(names)))
