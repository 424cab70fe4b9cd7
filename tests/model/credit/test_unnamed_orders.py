"""Uploads without ids: each order counts once, and each refund reverses one."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pagebandit.model.credit.events import Event, Status
from pagebandit.model.credit.unnamed_orders import with_refunds_paired
from pagebandit.model.times import DAY
from pagebandit.service.events.recorder import EventCall
from pagebandit.service.events.uploads import RowNamer


def total(*files, kept=None):
    """A row is (value, day, status), and `kept` is one that was stored with no id."""
    stored = {"": event(*kept, "", 50)} if kept else {}
    for number, rows in enumerate(files):
        namer = RowNamer()
        for value, day, status in rows:
            time = day and datetime.fromtimestamp(day * DAY, UTC).isoformat()
            call = namer.named(EventCall(visitor="c1", value=value, time=time, status=status))
            stored.setdefault(call.id, event(call.value, day, status, call.id, 100 + number))
    return sum(e.value for e in with_refunds_paired(list(stored.values())) if not e.reversed)


def event(value, day, status, id, arrived):
    code = Status[status or "approved"]
    return Event(b"v", True, "sale", id, value, code, arrived * DAY, day and day * DAY)


def orders(*values):
    return [(value, None, None) for value in values]


def refund(value, day=None):
    return value, day, "refunded"


@given(st.lists(st.tuples(st.sampled_from([10.0, 20.0, 30.0]), st.booleans())), st.data())
def test_any_copies_of_a_ledger_in_any_order_give_its_sum(ledger, data):
    timed = data.draw(st.booleans())
    rows = []
    for day, (value, refunded) in enumerate(ledger[:20], 1):
        rows += [(value, day if timed else None, None)]
        rows += [refund(value, day + 20 if timed else None)] * refunded
    shorter = rows[: data.draw(st.integers(0, len(rows)))]
    files = data.draw(st.permutations([rows, shorter, data.draw(st.permutations(rows))]))
    assert total(*files) == sum(value for value, refunded in ledger[:20] if not refunded)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ([orders(10, 20, 20, 30), [refund(20)], [refund(20)]], 60),
        ([[(20, 1, None), (20, 2, None)], [refund(20, 3)], [refund(20, 4)]], 0),
        ([[*orders(10, 30), refund(None), *orders(20)]], 30),
        ([[(10, 1, None), (30, 2, None), (20, 4, None)], [refund(0, 3)]], 30),
        ([[refund(20, 1), (20, 2, None)]], 20),
        ([[*orders(10), refund(30)]], 10),
    ],
    ids=["sent twice", "two", "the row above", "the latest", "too early", "of no known order"],
)
def test_a_refund_reverses_one_order(files, expected):
    assert total(*files) == expected


@pytest.mark.parametrize(
    ("kept", "rows", "expected"),
    [
        ((30, None, None), orders(10, 20, 20, 30), 80),
        ((30, 1, None), [(10, 1, None), (30, 2, None)], 40),
        ((30, 1, None), [(30, 40, None)], 60),
        (refund(20), [*orders(20, 20), refund(20)], 20),
        (refund(20, 1), [(20, 1, None), (20, 2, None)], 20),
        (refund(20, 1), [(10, 1, None), (20, 2, None), refund(None, 3)], 10),
        ((20, None, None), [refund(20)], 0),
    ],
)
def test_the_one_order_that_the_first_release_kept_is_not_counted_again(kept, rows, expected):
    assert total(rows, kept=kept) == expected
