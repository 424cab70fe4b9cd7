"""The ways in which counts go wrong."""

import time
from datetime import UTC, datetime, timedelta

from pagebandit.cli.connect import use
from pagebandit.model.ids import experiment_of, visit_ids
from pagebandit.store.traffic import visits
from pagebandit.store.traffic.visits import NewVisit
from tests.servers import Server, eventually, sql


def figures(report, *keys):
    return tuple(report[key] for key in keys)


def store_visit(server, id, seen=None):
    """As a worker would after an outage, on the control page of a 2 × 3 experiment."""
    visit = NewVisit(id, id, True, False, None, None, "learner", 1, 0, b"\0\0", 1, bytes(20), "[]")
    use(
        server.database_url,
        lambda db: visits.insert(db, experiment_of(id), 0, 1, [visit], seen=seen),
    )


def new_id(server, name):
    (row,) = sql(server.database_url, "select id from experiment where name = $1", name)
    return visit_ids(row["id"], time.time(), b"123456789")[0]


def rate(server, name, visitor):
    server.settled_report(name)
    server.wait_for_workers()
    return server.decide(name, visitor, key=True, explain=True, confirm=True)["rate"]


def test_c1_an_order_sent_ten_times_at_once_counts_once(server):
    name = server.apply()
    visit = server.decide(name)["visit"]
    server.convert_all(name, [{"visit": visit, "id": "o1", "value": 20}] * 10, key=True)
    server.convert(name, key=True, visit=visit, id="o2", value="5.00")
    assert figures(server.settled_report(name), "visits", "conversions", "value") == (1, 1, 25)


def test_c2_conversions_with_unknown_ids_are_unmatched(server):
    name = server.apply()
    elsewhere = server.decide(other := server.apply())["visit"]
    server.decide_all(name, [{}] * 10)
    unknown = [f"{i:032x}" for i in range(25)] + [f"nope{i}" for i in range(24)] + [elsewhere]
    server.convert_all(name, [{"visit": visit} for visit in unknown])
    assert figures(server.settled_report(name), "visits", "conversions", "unmatched") == (10, 0, 50)
    assert server.settled_report(other)["conversions"] == 0


def test_c3_a_visitor_keeps_one_visit_through_a_race_a_retrain_and_a_restart(
    database_url, tmp_path
):
    with Server(tmp_path, database_url, "--workers", 2) as server:
        name = server.apply({"title": "abcdef", "image": "abcdef"})
        first, *others = server.decide_all(name, [{"visitor": "u1"}] * 20)
        assert all(decision == first for decision in others)
        assert figures(server.settled_report(name), "visits", "trained") == (1, 1)
        server.wait_for_workers()
        assert server.decide(name, "u1") == first
    with Server(tmp_path, database_url, command="serve") as server:
        assert server.decide(name, "u1") == first
        assert len(sql(database_url, "select from visit")) == 1


def test_c4_a_conversion_that_arrives_before_its_visit_is_credited_once(server):
    name, without = server.apply(), server.apply()
    id = new_id(server, name)
    server.convert(name, visit=id.hex())
    assert server.settled_report(name)["unmatched"] == 1
    store_visit(server, id)
    store_visit(server, new_id(server, without))
    report = server.settled_report(name)
    assert figures(report, "visits", "conversions", "trained", "unmatched") == (1, 1, 1, 0)
    assert rate(server, name, "probe") > rate(server, without, "probe")


def test_c4_a_conversion_a_day_after_training_corrects_the_model_once(server):
    name = server.apply()
    store_visit(server, id := new_id(server, name), seen=time.time() - 86400)
    before = rate(server, name, "probe")
    server.convert(name, visit=id.hex())
    after, policy = rate(server, name, "probe"), server.report(name)["policy"]
    assert after > before
    server.convert(name, visit=id.hex())
    server.convert(name, visit=id.hex(), id="again")
    report = server.settled_report(name)
    assert figures(report, "conversions", "trained", "policy") == (1, 1, policy)


def test_a_conversion_after_the_attribution_window_earns_nothing(server):
    name = server.apply(attribution_window="1h")
    store_visit(server, id := new_id(server, name), seen=time.time() - 7200)
    server.convert(name, visit=id.hex())
    assert figures(server.settled_report(name), "visits", "conversions") == (1, 0)


def test_c5_an_event_older_than_the_visit_earns_nothing(server):
    name = server.apply()
    server.convert(name, key=True, visitor="early")
    server.decide_all(name, [{"visitor": visitor} for visitor in ("early", "dated", "proper")])
    hour_ago = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    server.convert(name, key=True, visitor="dated", time=hour_ago)
    server.convert(name, key=True, visitor="proper")
    assert figures(server.settled_report(name), "visits", "conversions") == (3, 1)


def test_c7_days_are_utc_days_whatever_the_zones_of_server_and_database(database_url, tmp_path):
    (database,) = sql(database_url, "select current_database()")[0]
    sql(database_url, f"alter database {database} set timezone = 'America/Los_Angeles'")
    with Server(tmp_path, database_url, TZ="Pacific/Honolulu") as server:
        name = server.apply()
        half_past_midnight = datetime(2026, 3, 2, 0, 30, tzinfo=UTC).timestamp()
        store_visit(server, new_id(server, name), seen=half_past_midnight)
        assert "2026-03-02" in str(server.settled_report(name, stages=[0])["days"])


def test_c9_a_retry_never_undoes_a_refund(server):
    name = server.apply()
    sale = {"visit": server.decide(name)["visit"], "id": "o1", "value": 30}
    for status, expected in [
        ("pending", 1),
        ("approved", 1),
        ("refunded", 0),
        ("pending", 0),
        (None, 0),
    ]:
        server.convert(name, key=True, status=status, **sale)
        report = server.settled_report(name, stages=[0])
        assert figures(report, "conversions", "value") == (expected, 30 * expected)


def test_a_retry_never_undoes_a_partial_refund(server):
    name = server.apply()
    visit = server.decide(name)["visit"]
    for value, expected in [(30, 30), (10, 10), (30, 10), (45, 45)]:
        server.convert(name, key=True, visit=visit, id="o1", value=value)
        assert server.settled_report(name, stages=[0])["value"] == expected


def test_a_pending_sale_waits_for_approval_where_the_experiment_says_so(server):
    name = server.apply(wait_for_approval=True)
    sale = {"visit": server.decide(name)["visit"], "id": "o1"}
    server.convert(name, key=True, status="pending", value=12, **sale)
    assert server.settled_report(name, stages=[0])["conversions"] == 0
    server.convert(name, key=True, status="approved", **sale)
    assert figures(server.settled_report(name, stages=[0]), "conversions", "value") == (1, 12)


def test_c10_a_browser_cannot_change_an_order_or_teach_the_model_a_value(server):
    name = server.apply(optimize="revenue", currency="USD")
    order, other = (server.decide(name)["visit"] for _ in range(2))
    server.convert(name, key=True, visit=order, id="o1", value=20)
    server.convert_all(name, [{"visit": v, "id": "o1", "value": 1_000_000} for v in (order, other)])
    report = server.settled_report(name)
    assert figures(report, "conversions", "value", "unverified_value") == (2, 20, 1_000_000)
    server.wait_for_workers()
    assert 0 < server.decide(name, key=True, explain=True)["spend"] < 100


def test_a_browser_may_add_only_twenty_events_to_a_visit(server):
    name = server.apply()
    visit, path = server.decide(name)["visit"], f"/v1/experiments/{name}/convert"
    codes = [
        server.http.post(path, json={"visit": visit, "id": i}).status_code for i in [*range(22), 0]
    ]
    assert codes == [200] * 20 + [429] * 2 + [200]
    server.convert(name, key=True, visit=visit, id="real")


def test_a_conversion_needs_no_experiment_name(server):
    names = server.apply(), server.apply(goal="signup")
    visit = server.decide(names[1], "someone else")["visit"]
    for name in names:
        server.decide(name, f"in {names}", key=True)
    assert server.post("/v1/convert", {"visitor": f"in {names}"}, key=True) == {"stored": 2}
    assert server.post("/v1/convert", {"visit": visit}) == {"stored": 1}
    assert [server.settled_report(name)["conversions"] for name in names] == [1, 2]


def test_a_sale_in_a_second_currency_converts_and_without_a_rate_adds_no_value(server):
    for name in server.apply(currency="EUR"), server.apply():
        for currency in "eur", "USD":
            visit = server.decide(name)["visit"]
            server.convert(name, key=True, visit=visit, value=5, currency=currency)
        report = server.settled_report(name)
        assert figures(report, "conversions", "value", "currency") == (2, 5, "EUR")


def test_correcting_the_goal_credits_the_events_already_sent(server):
    name = server.apply(goal="purchse")
    server.convert(name, visit=server.decide(name)["visit"], event="purchase")
    assert server.settled_report(name)["conversions"] == 0
    server.apply(name=name, goal="purchase")
    assert server.settled_report(name)["conversions"] == 1


def test_a_visit_is_counted_at_once_but_learned_only_after_the_delay(server):
    name = server.apply(delay="15m")
    server.decide(name)
    store_visit(server, new_id(server, name), seen=time.time() - 901)
    eventually(lambda: server.report(name)["trained"])
    assert figures(server.settled_report(name, stages=[0]), "visits", "trained") == (2, 1)
