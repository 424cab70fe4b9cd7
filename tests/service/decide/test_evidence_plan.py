"""The plan's way from the trainer to the workers."""

import numpy as np

from tests.servers import eventually


def test_workers_follow_the_plan_and_the_report_proves_the_winner(server):
    name = server.apply({"title": "ab"}, holdout="auto", outcome_window="2s")
    rng, shares = np.random.default_rng(0), []

    def traffic():
        decisions = server.decide_all(name, [{}] * 400)
        rates = [0.45 if d["variants"]["title"] == "b" else 0.3 for d in decisions]
        won = [d for d, rate in zip(decisions, rates, strict=True) if rng.random() < rate]
        server.convert_all(name, [{"visit": d["visit"]} for d in won])
        report = server.settled_report(name, stages=(0, 1, 2))
        shares.append(report["groups"]["holdout"]["share"])
        proven = report["features"]["title"][1]["effect"]["verdict"] == report["lift"]["verdict"]
        return proven and report["lift"]["verdict"] == "higher" and shares[-1] == 0.002 and report

    report = eventually(traffic, seconds=180)
    assert report["evidence_cost"] > 0
    assert all(check["ok"] for check in report["health"] if check["name"] == "sample_ratio")
    server.wait_for_workers()
    later = server.decide_all(name, [{}] * 400)
    assert sum(d["group"] == "holdout" for d in later) < 8  # about 20 at the first share
