"""Reports, alerts and guardrails, through real processes."""

import json
import os
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from pagebandit.cli.connect import use
from pagebandit.model.ids import visit_ids
from pagebandit.model.times import DAY, HOUR
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import leases, tallies
from pagebandit.store.traffic import events, visits
from pagebandit.store.traffic.events import NewEvent
from pagebandit.store.traffic.visits import NewVisit
from tests.servers import ADMIN, Server, eventually, run, sql

TITLES = {"title": "ab"}
ALL_STAGES = (0, 2)


def store(server, name, ago, people, conversions=()):
    """Past visits. `people` are (group, slot of the title, context); `conversions` (place, lag)."""
    seen = time.time() - ago

    async def work(database):
        entry = await experiments.named(database, name)
        shares = {group.name: group.share for group in entry.experiment.groups}
        ids = visit_ids(entry.id, seen, os.urandom(9 * len(people)))
        new = [
            NewVisit(
                id, id, True, False, None, None, group, shares[group], 0, bytes([slot]), 0.5,
                np.float32([1, 0] if group == "holdout" else [0.5, 0.5]).tobytes(),
                json.dumps(context),
            )
            for id, (group, slot, context) in zip(ids, people, strict=True)
        ]  # fmt: skip
        sales = [
            NewEvent(ids[place], entry.id, True, "conversion", "", 20.0, 1, seen + lag)
            for place, lag in conversions
        ]
        await events.insert(database, sales)
        await visits.insert(database, entry.id, 0, entry.experiment.version, new, seen=seen)

    use(server.database_url, work)


def alerts(report):
    return {check["name"] for check in report["health"] if not check["ok"]}


def day(ago):
    return datetime.fromtimestamp(time.time() - ago, UTC).date().isoformat()


def test_a_lift_appears_within_seconds_and_a_refund_is_taken_back(server):
    name = server.apply(TITLES, holdout=0.5, outcome_window="1s", currency="EUR")
    empty = server.report(name)
    assert (empty["lift"]["estimate"], empty["summary"]) == (None, "No visits yet.")
    server.apply(TITLES, name, holdout=0.5, outcome_window="1h", currency="EUR")
    decisions = server.decide_all(name, [{}] * 300)
    held, treated = (
        [d["visit"] for d in decisions if d["group"] == g] for g in ("holdout", "learner")
    )
    sales = [{"visit": visit, "value": 10} for visit in held[:10] + treated[:81]]
    server.convert_all(name, sales, key=True)
    early = server.settled_report(name, stages=[0])
    assert (early["lift"]["verdict"], early["settled"]) == ("waiting", 0)
    assert "1 hour" in early["summary"]

    # The same sales, as if they had come at once.
    sql(
        server.database_url,
        "update event e set happened = v.seen from visit v where v.id = e.visit and v.id = any($1)",
        [bytes.fromhex(sale["visit"]) for sale in sales],
    )
    server.apply(TITLES, name, holdout=0.5, outcome_window="1s", currency="EUR")
    assert server.settled_report(name, ALL_STAGES)["lift"]["verdict"] == "higher"
    server.convert(name, key=True, visit=treated[0], status="refunded")
    report = server.settled_report(name, ALL_STAGES)
    expected = (80 / len(treated)) / (10 / len(held)) - 1
    assert report["lift"]["estimate"] == pytest.approx(expected)
    assert 0 < report["lift"]["low"] < expected < report["lift"]["high"]
    extra = 80 - 10 / len(held) * len(treated)
    assert report["revenue_lift"]["extra"]["estimate"] == pytest.approx(10 * extra)
    assert report["groups"]["learner"]["orders"]["orders"] == 80
    assert f"gained about {extra:.0f} conversions" in report["summary"]
    (row,) = [row for row in server.get("/v1/overview") if row["name"] == name]
    assert (row["lift"], sum(row["recent_visits"])) == (report["lift"], 300)

    printed = run("report", name, "--database-url", server.database_url).stdout
    assert report["summary"] in " ".join(printed.split())
    assert "raw visits" in printed


def test_s5_a_slow_page_is_not_beaten_by_a_quick_one_while_traffic_grows(server):
    name, rng = server.apply(TITLES, holdout=0.5, outcome_window="6h"), np.random.default_rng(5)
    for hours, count in [(9, 50), (7, 100), (3, 200), (1, 400), (0.3, 800)]:
        people = [("holdout", 0, [])] * 2 * count + [("learner", 0, []), ("learner", 1, [])] * count
        lags = [60 if group == "holdout" or slot else 0 for group, slot, _ in people]
        lags = [lag or rng.uniform(0, 6 * HOUR) for lag in lags]
        bought = [(i, lag) for i, lag in enumerate(lags) if i % 10 < 2 and lag < hours * HOUR]
        store(server, name, hours * HOUR, people, bought)
    eventually(lambda: server.settled_report(name, stages=[0])["settled"] == 600)
    report = server.report(name)
    slow, quick = report["features"]["title"]
    assert quick["conversions"] > 2 * slow["conversions"]
    for lift in report["lift"], quick["effect"]:
        assert (lift["verdict"], lift["estimate"]) == ("unclear", pytest.approx(0, abs=1e-6))


def test_reports_are_filtered_by_day_and_segment_and_can_be_cleared_from_a_day_on(server):
    audience = {"context": {"source": "category"}, "segments": {"paid": {"source": "ads"}}}
    name = server.apply(TITLES, outcome_window="1h", **audience)
    ads, mail = ["ads", True], ["mail", False]
    people = [("learner", slot, context) for context in (ads, mail) for slot in (0, 1)] * 30
    for ago in (5 * DAY, 3 * DAY):  # b sells to ads, and a to mail
        store(server, name, ago, people, [(i, 1) for i in range(120) if i % 4 in (1, 2)])
    whole = server.settled_report(name, ALL_STAGES)
    assert {s["name"]: (s["visits"], s["best_page"]["title"]) for s in whole["segments"]} == {
        "paid": (120, "b"),
        "source=ads": (120, "b"),
        "source=mail": (120, "a"),
    }
    part = server.report(name, segment="paid", **{"from": day(4 * DAY)})
    assert (part["visits"], part["settled"], list(part["days"])) == (60, 60, [day(3 * DAY)])
    assert [v["conversions"] for v in part["features"]["title"]] == [0, 30]
    first = server.report(name, to=day(5 * DAY))
    assert (part["exploration"], first["exploration"][0]["share"]) == ([], 1)
    path = f"/v1/experiments/{name}/report"
    table = server.http.get(f"{path}.csv", params={"segment": "source=mail"}, headers=ADMIN)
    assert "variant,title,a,a,60,60,1200.0" in table.text
    for query, field in [
        ("segment=nobody", "segment"),
        ("from=soon", "from"),
        ("from=2027-02-02&to=2027-02-01", "from"),
        ("segmnet=paid", "segmnet"),
    ]:
        refused = server.http.get(f"{path}?{query}", headers=ADMIN)
        assert (refused.status_code, refused.json()["field"]) == (400, field)

    async def clear(database):
        async with database.transaction() as connection:
            id = (await experiments.named(connection, name)).id
            await leases.revoke(connection, id)
            await tallies.clear(connection, id, int(time.time() // DAY) - 4)

    use(server.database_url, clear)
    left = server.report(name)
    assert [left[key] for key in ("visits", "features", "groups")] == [
        first[key] for key in ("visits", "features", "groups")
    ]
    assert [segment["visits"] for segment in left["segments"]] == [60] * 3


def test_slow_conversions_lengthen_the_window_and_are_then_credited(server):
    name = server.apply(TITLES, holdout=0.5)
    people = [("holdout", 0, []), ("learner", 1, [])] * 100
    store(server, name, 1.5 * DAY, people)  # settled at first, but not by the longer window
    eventually(lambda: server.report(name)["settled"] == 200)
    store(server, name, 6 * DAY, people, [(i, 2.5 * DAY) for i in range(60)])
    eventually(lambda: server.report(name)["lift"]["estimate"] is not None)
    report = server.settled_report(name, ALL_STAGES)
    assert (report["outcome_window"], report["settled"]) == (3 * DAY, 200)
    assert report["lift"]["rate"] == pytest.approx(0.3)
    assert "delay_too_short" in alerts(report)


def test_a_funnel_is_counted_by_step_and_its_lift_by_visitor(server):
    sections = {"hook": {"variants": {"a": 1}}, "pitch": {"variants": {"a": 1}, "step": "two"}}
    name = server.apply(sections=sections, steps=["one", "two"])
    server.decide_all(name, [{"visitor": i} for i in range(12)])
    landed = server.decide_all(name, [{"visitor": i, "step": "two"} for i in range(5)])
    server.convert_all(name, [{"visit": decision["visit"]} for decision in landed[:2]])
    report = server.settled_report(name, stages=[0])
    steps = [(step["name"], step["visits"], step["conversions"]) for step in report["steps"]]
    assert (steps, report["visitors"]) == ([("one", 12, 2), ("two", 5, 2)], 12)


def test_a_guardrail_pauses_once_and_made_up_events_do_not_crowd_it_out(server):
    name = server.apply(TITLES, holdout=0.5, guardrails={"error": {"pause": True}})
    treated = [d["visit"] for d in server.decide_all(name, [{}] * 160) if d["group"] == "learner"]
    server.convert_all(name, [{"visit": v, "event": f"e{i}"} for i, v in enumerate(treated[:30])])
    assert len(server.settled_report(name, stages=[0])["events"]) == 21
    server.convert_all(name, [{"visit": visit, "event": "error"} for visit in treated])
    eventually(lambda: server.report(name)["state"] == "paused")
    assert "guardrail:error" in alerts(server.report(name))
    assert server.metric("pagebandit_alert", experiment=name, check="guardrail:error") == 1
    assert server.metric("pagebandit_alert", experiment=name, check="sample_ratio") == 0
    server.operate(name, "resume")
    time.sleep(3)  # more than one pass of the checks
    assert server.report(name)["state"] == "running"


def test_l6_a_broken_tag_and_unknown_ids_show_in_the_overview_and_the_metrics(server):
    name, people = server.apply(TITLES, delay="15m"), [("learner", 0, [])] * 500
    store(server, name, 2 * DAY, people, [(i, 30) for i in range(50)])
    assert not alerts(server.settled_report(name, stages=[0])) - {"trainer_stalled"}
    store(server, name, DAY, people)
    server.convert_all(name, [{"visit": f"lost{i}"} for i in range(12)])
    expected = {"conversions_stopped", "unmatched_events"}

    def listed():
        (row,) = [row for row in server.get("/v1/overview") if row["name"] == name]
        return {alert["name"] for alert in row["alerts"]}

    eventually(lambda: listed() == expected)
    assert alerts(server.report(name)) == expected
    store(server, name, HOUR, people, [(i, 30) for i in range(50)])
    eventually(lambda: not server.metric("pagebandit_alert", experiment=name, check=min(expected)))


def test_two_workers_post_a_stalled_trainer_to_the_webhook_once(database_url, tmp_path):
    posts = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(500 if len(posts) == 1 else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        options = "--workers", 2, "--alert-webhook", f"http://127.0.0.1:{hook.server_port}/"
        with Server(tmp_path, database_url, *options, command="serve") as server:
            store(server, name := server.apply(TITLES), 120, [("learner", 0, [])])
            assert alerts(server.report(name)) == {"trainer_stalled"}
            eventually(lambda: "will be tried again" in server.log.read_text())
            assert len(posts) == 1
            sql(database_url, "update alert set due = now()")  # spares the wait for the retry
            eventually(lambda: sql(database_url, "select from alert where due is null"))
            time.sleep(2.5)  # both workers look twice more
            assert server.metric("pagebandit_alert", check="trainer_stalled") == 1
        hook.shutdown()
    assert [(post["experiment"], post["check"]) for post in posts] == [
        (name, "trainer_stalled")
    ] * 2
