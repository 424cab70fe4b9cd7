import re
from collections import Counter

import numpy as np
import pytest

from tests.servers import ADMIN, sql


def test_a_decision_names_a_variant_and_its_value_for_each_feature(server):
    name = server.apply({"title": {"calm": "Plan"}, "button": {"green": {"color": "#1a7f37"}}})
    decision = server.decide(name, "u1")
    assert re.fullmatch("[0-9a-zA-Z]{32}", decision.pop("visit"))
    assert decision == {
        "visitor": "u1",
        "group": "learner",
        "variants": {"title": "calm", "button": "green"},
        "values": {"title": "Plan", "button": {"color": "#1a7f37"}},
    }


def test_a_call_without_a_body_gets_a_visitor_id_that_is_sticky(server):
    name = server.apply()
    first = server.http.post(f"/v1/experiments/{name}/decide").json()
    assert server.decide(name, first["visitor"]) == first
    assert server.decide(name)["visitor"] != first["visitor"]


def test_a_visit_is_stored_with_its_probabilities_and_without_the_visitors_id(server):
    name = server.apply(exploration={"start": 1, "end": 1}, holdout=0.25, context={"a": "category"})
    decisions = server.decide_all(name, [{"visitor": f"alice{i}"} for i in range(30)])
    visit = next(bytes.fromhex(d["visit"]) for d in decisions if d["group"] == "learner")
    (row,) = sql(
        server.database_url, "select *, visit::text as text from visit where id = $1", visit
    )
    assert row["probability"] == pytest.approx(1 / 6)
    assert row["group_probability"] == 0.75
    assert np.frombuffer(row["variant_probabilities"], "<f4") == pytest.approx(
        [1 / 2] * 2 + [1 / 3] * 3
    )
    assert "alice" not in row["text"]
    assert b"alice" not in row["visitor"]


def test_the_holdout_is_its_share_of_visitors_and_sees_the_control_page(server):
    name = server.apply(holdout=0.3)
    decisions = server.decide_all(name, [{"visitor": i} for i in range(600)])
    holdout = [d["variants"] for d in decisions if d["group"] == "holdout"]
    assert 125 < len(holdout) < 235  # 180, give or take five standard deviations
    assert all(page == {"title": "calm", "button": "green"} for page in holdout)


def test_a_browser_never_gets_a_visit_that_was_made_with_a_key(server):
    name = server.apply()
    keyed = server.decide(name, "u1", key=True)["visit"]
    assert server.decide(name, "u1")["visit"] != keyed
    assert server.decide(name, "u1", key=True)["visit"] == keyed


def test_a_keyed_caller_finds_the_visit_that_a_browser_made(server):
    name = server.apply()
    assert server.decide(name, "u1")["visit"] == server.decide(name, "u1", key=True)["visit"]


def test_explain_needs_a_key_and_gives_probabilities_and_rates(server):
    name = server.apply()
    assert (
        server.http.post(f"/v1/experiments/{name}/decide", json={"explain": True}).status_code
        == 401
    )
    decision = server.decide(name, key=True, explain=True)
    for feature, variants in {
        "title": {"calm", "bold"},
        "button": {"green", "orange", "blue"},
    }.items():
        assert decision["probabilities"][feature].keys() == variants
        assert sum(decision["probabilities"][feature].values()) == pytest.approx(1)
        assert all(0 < decision["rates"][feature][variant] < 1 for variant in variants)
        assert decision["rates"][feature][decision["variants"][feature]] == pytest.approx(
            decision["rate"]
        )


def test_a_visit_to_be_confirmed_counts_only_once_it_is_displayed(server):
    name = server.apply()
    visits = [server.decide(name, confirm=True)["visit"] for _ in range(5)]
    assert server.settled_report(name)["visits"] == 0
    server.convert_all(name, [{"visit": visit, "event": "display"} for visit in visits[:2] * 2])
    report = server.settled_report(name)
    assert (report["visits"], report["trained"], report["conversions"]) == (2, 2, 0)


def test_it_learns_the_best_page_for_each_kind_of_visitor_over_http(server):
    name = server.apply({"title": "ab"}, context={"source": "category"})
    rng, best = np.random.default_rng(0), {"ads": "a", "mail": "b"}
    bodies = [{"context": {"source": source}} for source in list(best) * 200]
    for _ in range(3):
        decisions = server.decide_all(name, bodies)
        right = [
            d["variants"]["title"] == best[b["context"]["source"]]
            for d, b in zip(decisions, bodies, strict=True)
        ]
        won = rng.random(len(right)) < np.where(right, 0.5, 0.1)
        server.convert_all(
            name, [{"visit": d["visit"]} for d, w in zip(decisions, won, strict=True) if w]
        )
        report = server.settled_report(name)
        server.wait_for_workers()
    assert np.mean(right) > 0.8
    assert report["trained"] == 1200
    assert report["random_share"] < 0.1


def test_a_calendar_schedule_sets_the_random_share(server):
    name = server.apply(exploration={"start": 0.8, "end": 0, "over": "10d"})
    server.decide(name)
    server.settled_report(name)
    assert server.report(name)["random_share"] == pytest.approx(0.8, abs=0.001)
    assert server.metric("pagebandit_random_share", experiment=name) == pytest.approx(
        0.8, abs=0.001
    )


def test_metrics_add_up_over_the_workers(server):
    name = server.apply(holdout=0.5)
    decisions = server.decide_all(name, [{}] * 200)
    server.convert_all(name, [{"visit": d["visit"]} for d in decisions[:70]])
    server.settled_report(name)
    for group, count in Counter(d["group"] for d in decisions).items():
        assert server.metric("pagebandit_decisions_total", experiment=name, group=group) == count
    assert server.metric("pagebandit_conversions_total", experiment=name) == 70
    assert server.metric("pagebandit_trained_visits_total", experiment=name) == 200
    assert server.metric("pagebandit_trainer_lag_seconds", experiment=name) == 0
    assert server.metric("pagebandit_trainer_loss", experiment=name) > 0
    assert 0 <= server.metric("pagebandit_policy_age_seconds", experiment=name) < 60
    assert server.metric("pagebandit_request_seconds_count", route="decide") >= 200
    assert server.metric("pagebandit_batch_size_sum", kind="decisions") >= 200
    assert server.metric("pagebandit_trainer_batch_size_sum", stage="learn") >= 200
    before = server.metric("pagebandit_errors_total", route="report", status="404") or 0
    server.http.get("/v1/experiments/nothing/report", headers=ADMIN)
    assert server.metric("pagebandit_errors_total", route="report", status="404") == before + 1
