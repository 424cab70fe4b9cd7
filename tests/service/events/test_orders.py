"""Orders that name their customer, and the one visit that each reaches."""

import itertools
import uuid
from datetime import UTC, datetime, timedelta

from pagebandit.cli.connect import use
from pagebandit.store.traffic import orders
from tests.servers import ADMIN, eventually, sql
from tests.team import key_holder, new_site


def figures(server, name, keys=("conversions", "value")):
    report = server.settled_report(name, stages=[0])
    return tuple(report[key] for key in keys)


def standing(server, visits):
    query = "select visit, value from event where visit = any($1) and keyed and status < 2"
    rows = sql(server.database_url, query, [bytes.fromhex(visit) for visit in visits])
    return [(visits.index(row["visit"].hex()), row["value"]) for row in rows]


def in_every_order(server, name, calls):
    """What stands on a customer's two visits, after each order of the calls and a repeat."""
    for order in itertools.permutations(range(len(calls("", "", "")))):
        visits = [server.decide(name)["visit"] for _ in range(2)]
        sent = calls(uuid.uuid4().hex, *visits)
        for path, body in (sent[index] for index in (*order, order[0])):
            server.post(f"/v1/{path}", body, key=True)
        yield standing(server, visits)


def test_an_order_goes_to_the_customer_s_latest_visit_in_any_order_of_the_calls(server):
    def calls(customer, first, second):
        return [
            ("identify", {"visitor": customer, "visit": first}),
            ("identify", {"visitor": customer, "visit": second}),
            ("convert", {"visitor": customer, "id": "o1", "value": 30}),
        ]

    name = server.apply()
    assert list(in_every_order(server, name, calls)) == [[(1, 30)]] * 6
    assert figures(server, name) == (6, 180)


def test_a_named_visit_beats_the_customer_s_latest_in_any_order_of_the_calls(server):
    def calls(customer, first, second):
        return [
            ("identify", {"visitor": customer, "visit": first}),
            ("identify", {"visitor": customer, "visit": second}),
            ("convert", {"visitor": customer, "id": "o1", "value": 30}),
            ("convert", {"visit": first, "id": "o1"}),
        ]

    name = server.apply()
    assert list(in_every_order(server, name, calls)) == [[(0, 30)]] * 24
    assert figures(server, name) == (24, 720)


def test_a_refund_reaches_its_order_after_the_customer_has_come_on_another_device(server):
    name, customer = server.apply(), uuid.uuid4().hex
    for id, value in ("o1", 10), ("o2", 90):
        visit = server.decide(name)["visit"]
        server.post("/v1/identify", {"visitor": customer, "visit": visit}, key=True)
        server.post("/v1/convert", {"visitor": customer, "id": id, "value": value}, key=True)
    assert figures(server, name) == (2, 100)
    server.convert(name, key=True, visitor=customer, id="o1", status="refunded")
    assert figures(server, name) == (1, 90)


def test_calls_that_race_over_two_workers_leave_each_order_on_one_visit(server):
    name = server.apply()
    visits = [decision["visit"] for decision in server.decide_all(name, [{}] * 40)]
    sales = [{"visitor": f"{name}-{n}", "id": "o1", "value": 1} for n in range(20)]
    server.convert_all(name, sales * 2, key=True)
    assert figures(server, name, ["conversions", "unmatched"]) == (0, 20)
    ties = [{"visitor": f"{name}-{n // 2}", "visit": visit} for n, visit in enumerate(visits)]
    assert all(answer.is_success for answer in server.at_once("/v1/identify", ties, key=True))
    assert figures(server, name, ["conversions", "value", "unmatched"]) == (20, 20, 0)


def test_an_order_from_before_the_visit_stays_without_credit_and_hides_no_later_one(server):
    name, visitor = server.apply(), uuid.uuid4().hex
    server.convert(name, key=True, visitor=visitor, id="early", value=100)
    server.decide(name, visitor)
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    server.convert(name, key=True, visitor=visitor, value=1000, time=yesterday)
    server.convert(name, key=True, visitor=visitor, id="early", value=100)
    server.convert(name, key=True, visitor=visitor, value=5)
    assert figures(server, name) == (1, 5)


def test_no_sale_and_no_identity_crosses_a_site(server):
    (ours, theirs), visitor = [new_site(server) for _ in range(2)], uuid.uuid4().hex
    names = [server.apply(site=site) for site in (ours, theirs, "default")]
    visits = [server.decide(name, visitor, key=True)["visit"] for name in names]
    shop = key_holder(server, "server", ours)
    assert shop.post("/v1/convert", json={"visitor": visitor, "value": 1}).json() == {"stored": 1}
    rows = [{"visitor": visitor, "id": 2, "value": 2}, {"visit": visits[1]}]
    assert shop.post("/v1/upload", json={"events": rows}).json()["refused"] == 1
    for refused in (
        shop.post("/v1/convert", json={"visit": visits[1]}),
        shop.post("/v1/identify", json={"visit": visits[1], "visitor": "c"}),
        shop.get("/v1/postback", params={"visit": visits[1]}),
    ):
        assert refused.status_code == 404
    shop.post(f"/v1/experiments/{names[0]}/convert", json={"visit": visits[1], "value": 4})
    server.post("/v1/convert", {"visitor": visitor, "id": 3, "value": 8}, key=True)
    assert [figures(server, name) for name in names] == [(1, 3), (0, 0), (1, 8)]


def test_forgetting_a_visitor_removes_the_orders_of_the_customer_tied_to_them(server):
    name, visitor = server.apply(), uuid.uuid4().hex
    visit = server.decide(name, visitor)["visit"]
    server.post("/v1/identify", {"visitor": f"c-{visitor}", "visit": visit}, key=True)
    server.convert(name, key=True, visitor=f"c-{visitor}", id=visitor)
    query = "select from visitor_event where id = $1"
    assert sql(server.database_url, query, visitor)
    assert server.http.post("/v1/forget", json={"visitor": visitor}, headers=ADMIN).is_success
    assert not sql(server.database_url, query, visitor)


def test_a_process_that_holds_a_site_s_orders_loses_no_sale_and_causes_no_outage(server):
    name = server.apply(site=(site := new_site(server)))
    visit, outages = server.decide(name, "ann")["visit"], server.log.read_text().count("is away")

    async def while_held(database):
        async with orders.of_site(database, site, None, 1):
            server.convert(name, key=True, visitor="ann", id="o1", value=30)
            assert server.decide(name, "ann")["visit"] == visit

    use(server.database_url, while_held)
    eventually(lambda: figures(server, name) == (1, 30))
    assert server.log.read_text().count("is away") == outages
