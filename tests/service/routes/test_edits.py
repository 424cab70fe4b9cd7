"""Editing and operating an experiment while it runs."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.servers import ADMIN, eventually, sql

EVEN = {"start": 1, "end": 1}


def visitors(count, start=0, **body):
    return [{"visitor": f"u{i}", **body} for i in range(start, start + count)]


def titles(decisions):
    return [decision["variants"]["title"] for decision in decisions]


def test_l1_retiring_adding_and_reordering_keeps_history_and_visitors(server):
    name = server.apply({"title": "abc"}, exploration=EVEN)
    before = server.decide_all(name, visitors(150))
    server.settled_report(name)
    server.apply({"title": "dca"}, name, exploration=EVEN)
    server.convert(name, visit=before[titles(before).index("b")]["visit"])
    after = server.decide_all(name, visitors(150))
    for old, new in zip(before, after, strict=True):
        assert (new == old) == (old["variants"]["title"] != "b")
    assert set(titles(after)) == set("acd")
    assert server.decide_all(name, visitors(150)) == after
    rows = {row["name"]: row for row in server.settled_report(name)["features"]["title"]}
    assert (rows["b"]["conversions"], rows["b"]["visits"]) == (1, titles(before).count("b"))
    assert rows["a"]["visits"] == titles(after).count("a")
    assert rows["a"]["control"]


def test_a_refund_finds_its_order_after_the_visitor_got_a_new_page(server):
    name = server.apply({"title": "ab"}, exploration=EVEN)
    visitor = f"u{titles(server.decide_all(name, visitors(40), key=True)).index('b')}"
    server.convert(name, key=True, visitor=visitor, id="o1", value=9)
    server.apply({"title": "ac"}, name)
    server.decide(name, visitor, key=True)
    assert server.settled_report(name)["value"] == 9
    server.convert(name, key=True, visitor=visitor, id="o1", status="refunded")
    assert server.settled_report(name)["value"] == 0


def test_features_and_fields_come_and_go_without_moving_visitors(server):
    name = server.apply({"title": "abc", "old": "xy"}, context={"a": "number"})
    before = server.decide_all(name, visitors(20, context={"a": 1}))
    server.apply({"new": "pq", "title": "abc"}, name, context={"b": "flag", "a": "category"})
    after = server.decide_all(name, visitors(40, context={"a": "x", "b": True}))
    for old, new in zip(before, after, strict=False):
        assert new["visit"] == old["visit"]
        assert new["variants"] == {"new": "p", "title": old["variants"]["title"]}
    assert server.settled_report(name)["trained"] == 40


def test_pausing_and_shipping_override_stickiness_and_count_nothing(server):
    name = server.apply({"title": "abc"}, exploration=EVEN)
    before = server.decide_all(name, visitors(30))
    for operation, body, shown in [("pause", {}, "a"), ("ship", {"variants": {"title": "c"}}, "c")]:
        server.operate(name, operation, **body)
        during = server.decide_all(name, visitors(40))
        assert set(titles(during)) == {shown}
        assert server.convert(name, visit=during[0]["visit"]) == {"stored": 0}
    server.operate(name, "resume")
    assert server.decide_all(name, visitors(30)) == before
    report = server.settled_report(name)
    assert (report["visits"], report["conversions"], report["unmatched"]) == (30, 0, 0)
    history = [row["change"] for row in server.get(f"/v1/experiments/{name}/history")]
    assert history[1:3] == ["shipped title=c", "paused"]


def test_after_the_end_date_everyone_gets_the_control(server):
    name = server.apply({"title": "abc"}, exploration=EVEN)
    server.decide_all(name, visitors(30))
    server.apply({"title": "abc"}, name, ends=datetime.now(UTC).isoformat())
    assert set(titles(server.decide_all(name, visitors(30)))) == {"a"}
    assert server.report(name)["state"] == "ended"
    assert server.http.post(f"/v1/experiments/{name}/resume", headers=ADMIN).status_code == 409


def test_a_rollback_serves_an_old_policy_while_learning_goes_on(server):
    name = server.apply({"title": "ab"})
    first = eventually(lambda: server.report(name)["policy"])
    server.operate(name, "rollback", policy=first)
    decisions = server.decide_all(name, visitors(200))
    server.convert_all(name, [{"visit": d["visit"]} for d in decisions if titles([d]) == ["b"]])
    report = server.settled_report(name)
    assert (report["policy"], report["trained"]) == (first, 200)
    assert titles(server.decide_all(name, visitors(200, 200))).count("a") > 70  # an even split
    server.operate(name, "resume")
    # The policy may be published a few seconds after the last conversion was learned.
    eventually(lambda: server.decide(name, key=True, explain=True)["rates"]["title"]["b"] > 0.8)
    server.wait_for_workers()
    # A variant with no conversion keeps a sixteenth of the visitors for a while, so about 13.
    assert titles(server.decide_all(name, visitors(200, 400))).count("a") < 30
    missing = server.http.post(
        f"/v1/experiments/{name}/rollback", json={"policy": 999}, headers=ADMIN
    )
    assert missing.json()["field"] == "policy"


def test_a_new_experiment_starts_from_what_an_earlier_one_learned(server):
    earlier = server.apply({"title": "ab"}, exploration=EVEN)
    decisions = server.decide_all(earlier, visitors(600))
    rng = np.random.default_rng(0)
    won = [d for d in decisions if rng.random() < (0.5 if titles([d]) == ["b"] else 0.1)]
    server.convert_all(earlier, [{"visit": d["visit"]} for d in won])
    server.settled_report(earlier)
    name = server.apply({"title": "cba"}, start_from=[earlier])
    eventually(lambda: server.report(name)["policy"])
    server.wait_for_workers()
    rates = server.decide(name, key=True, explain=True)["rates"]["title"]
    assert rates["b"] > rates["c"] > rates["a"]


def test_rules_hold_while_exploring_and_the_logged_probabilities_are_exact(server):
    tomorrow = (datetime.now(UTC) + timedelta(days=2)).date().isoformat()
    rules = [
        {"forbid": {"title": "b", "image": "y"}},
        {"variant": {"title": "c"}, "only": {"source": "ads"}},
        {"variant": {"title": "d"}, "from": tomorrow},
    ]
    features = {"title": "abcd", "image": "xy"}
    name = server.apply(features, exploration=EVEN, rules=rules, context={"source": "category"})
    for start, source, pages in [(0, "mail", "ax ay bx"), (200, "Ads", "ax ay bx cx cy")]:
        decisions = server.decide_all(name, visitors(150, start, context={"source": source}))
        assert {"".join(d["variants"].values()) for d in decisions} == set(pages.split())
        ids = [bytes.fromhex(d["visit"]) for d in decisions]
        (row,) = sql(
            server.database_url, "select distinct probability from visit where id = any($1)", ids
        )
        assert row["probability"] == pytest.approx(1 / len(pages.split()))
    assert "c" not in titles(
        server.decide_all(name, visitors(150, 200, context={"source": "mail"}))
    )
    forbidden = {"variants": {"title": "b", "image": "y"}}
    assert (
        server.http.post(f"/v1/experiments/{name}/ship", json=forbidden, headers=ADMIN).status_code
        == 400
    )
