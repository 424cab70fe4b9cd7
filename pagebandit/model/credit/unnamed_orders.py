"""Orders and refunds that are uploaded without an id.

A customer may have several, so each row is given an id that it gets again in any later copy of the
file. A refund's row gets an id of its own, and is paired with its order only when outcomes are
worked out. So the result does not depend on which was uploaded first, or how often.
"""

from collections import defaultdict
from hashlib import blake2b

from msgspec.structs import replace

from pagebandit.model.credit.events import Event
from pagebandit.model.times import DAY, MINUTE

ROW = "row:"  # begins the ids that are made here


def row_id(value: float | None, time: float | None, is_reversal: bool, repeat: int) -> str:
    """`repeat` counts the customer's earlier rows in the file that are the same in all of this.

    A time counts to the minute, since spreadsheets drop the seconds when they save a file.
    """
    told = repr((value, time and int(time // MINUTE), is_reversal, repeat)).encode()
    return ROW + blake2b(told, digest_size=10).hexdigest()


def with_refunds_paired(events: list[Event]) -> list[Event]:
    """One visitor's events, with each refund that has no id applied to an order that has none."""
    if not any(event.id.startswith(ROW) for event in events):
        return events
    others, unnamed = [], defaultdict(list)
    for event in events:
        if event.keyed and (not event.id or event.id.startswith(ROW)):
            unnamed[event.name].append(event)
        else:
            others.append(event)
    return others + [event for same in unnamed.values() for event in _paired(_merged(same))]


def _merged(events: list[Event]) -> list[Event]:
    """An event with no id at all, from `convert` or from release 0.1.0, may be one of the rows."""
    rows = sorted((e for e in events if e.id), key=lambda e: (not e.reversed, e.time, e.id))
    days = {None if row.happened is None else row.happened // DAY for row in rows}
    alone = []
    for single in (event for event in events if not event.id):
        # It kept the time of the first call that it stands for, and the value of the last.
        overlaps = single.happened is None or days & {None, single.happened // DAY}
        twins = (
            place
            for place, row in enumerate(rows)
            if row.value in (None, single.value) and row.reversed <= single.reversed
        )
        if not overlaps or (place := next(twins, None)) is None:
            alone.append(single)
            continue
        row = rows[place]
        seen = min(row.seen, single.seen) if row.happened is None else row.seen
        if row.reversed == single.reversed:
            rows[place] = replace(row, seen=seen, status=max(row.status, single.status))
        else:  # the file has the order, and its refund is known only from before
            rows[place] = replace(row, seen=seen)
            alone.append(replace(single, happened=row.happened))
    return rows + alone


def _paired(events: list[Event]) -> list[Event]:
    """A refund takes the latest earlier order of its value, or of any value if it has none."""
    events = sorted(events, key=lambda event: (event.value is None, event.time, event.id))
    orders, done = [event for event in events if not event.reversed], []
    for refund in (event for event in events if event.reversed):
        # An order with a bare date is dated to the end of its day, which may be still to come.
        latest = refund.seen + DAY if refund.happened is None else refund.happened
        fitting = [
            order
            for order in orders
            if refund.value in (None, order.value) and (order.happened or 0) <= latest
        ]
        if fitting:
            order = max(fitting, key=lambda order: (order.time <= refund.time, order.time))
            orders.remove(order)
            refund = replace(order, status=refund.status)
        done.append(refund)
    return orders + done
