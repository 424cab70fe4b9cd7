"""Several strategies in one experiment, over HTTP, with the real trainer."""

from collections import Counter

import pytest

from tests.servers import eventually

FEATURES = {"title": ["calm", "bold", "plain"]}
AUDIENCE = {"context": {"device": "category"}, "segments": {"mobile": {"device": "mobile"}}}


def chances(server, name, visitor):
    answer = server.decide(name, visitor, key=True, explain=True, context={"device": "mobile"})
    return answer["probabilities"]["title"]


def test_groups_get_their_shares_and_each_runs_its_own_strategy(server):
    groups = {
        "counting": {"strategy": "thompson", "share": 0.25},
        "clusters": {"strategy": "clusters", "method": "segments"},
        "signups": {"strategy": "genetic", "per_segment": True, "goals": {"mobile": "signup"}},
        "split": {"strategy": "even"},
        "named": {"strategy": "fixed", "page": {"title": "plain"}, "share": 0.05},
        "frozen": {"strategy": "fixed", "best_of": "split", "share": 0.05},
    }
    name = server.apply(FEATURES, groups=groups, holdout=0.1, **AUDIENCE)
    bodies = [{"visitor": f"u{n}", "context": {"device": "mobile"}} for n in range(900)]
    answers = server.decide_all(name, bodies, key=True)
    sizes = Counter(answer["group"] for answer in answers)
    assert sizes["counting"] == pytest.approx(900 * 0.9 * 0.25, abs=55)
    assert sizes["named"] == pytest.approx(900 * 0.9 * 0.05, abs=28)
    assert {a["variants"]["title"] for a in answers if a["group"] == "named"} == {"plain"}

    server.settled_report(name)  # so that every event is a correction
    events = {"bold": "conversion", "plain": "signup"}
    done = [
        {"visit": answer["visit"], "event": events[title]}
        for answer in answers
        if (title := answer["variants"]["title"]) in events
    ]
    server.convert_all(name, done, key=True)
    server.settled_report(name)
    server.wait_for_workers()
    visitors = {answer["group"]: answer["visitor"] for answer in answers}
    now = {group: chances(server, name, visitors[group]) for group in groups}
    assert now["counting"]["bold"] > 0.9
    assert now["clusters"]["bold"] > now["clusters"]["calm"] > 0
    assert now["signups"]["plain"] > 0.6
    assert now["split"]["bold"] == pytest.approx(1 / 3)
    assert (now["named"]["plain"], now["frozen"]["bold"]) == (1, 1)


def test_a_changed_strategy_starts_afresh_and_is_not_credited_with_earlier_visits(server):
    name = server.apply(FEATURES, groups={"learner": {"strategy": "even"}})
    earlier = server.decide_all(name, [{}] * 150, key=True)
    server.settled_report(name)
    server.operate(name, "rollback", policy=1)  # the even split's policy stays pinned

    server.apply(
        FEATURES, name, groups={"learner": {"strategy": "fixed", "page": {"title": "bold"}}}
    )
    assert chances(server, name, "new")["bold"] == 1

    server.operate(name, "resume")
    server.apply(FEATURES, name, groups={"learner": {"strategy": "thompson"}})
    later = server.decide_all(name, [{}] * 150, key=True)
    won = [a for a in earlier if a["variants"]["title"] == "plain"]
    won += [a for a in later if a["variants"]["title"] == "calm"][:30]
    server.convert_all(name, [{"visit": answer["visit"]} for answer in won], key=True)
    server.settled_report(name)
    eventually(lambda: chances(server, name, "new")["calm"] > 0.8, seconds=10)
