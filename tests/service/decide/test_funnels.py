import json

import pytest

from tests.servers import sql

FEATURES = {
    "hook": {"variants": {"price": 1, "story": 2}},
    "pitch": {"variants": {"price": 1, "story": 2}, "step": "landing"},
}


@pytest.fixture
def name(server):
    return server.apply(sections=FEATURES, steps=["prelander", "landing"], holdout=0.3)


def test_each_step_answers_its_own_features_and_the_holdout_is_the_same_people(server, name):
    first = server.decide_all(name, [{"visitor": i} for i in range(40)])
    server.apply(name=name, sections=FEATURES, steps=["prelander", "landing"], holdout=0.6)
    second = server.decide_all(name, [{"visitor": i, "step": "landing"} for i in range(40)])
    assert {(*d["variants"],) for d in first} == {("hook",)}
    assert {(*d["variants"],) for d in second} == {("pitch",)}
    assert [d["group"] for d in first] == [d["group"] for d in second]
    assert server.decide_all(name, [{"visitor": i, "step": "landing"} for i in range(40)]) == second


def test_a_later_step_sees_what_was_shown_and_done_even_on_another_domain(server, name):
    first = server.decide(name)
    server.convert(name, visit=first["visit"], event="click")
    second = server.decide(name, step="landing", after=first["visit"])
    (row,) = sql(
        server.database_url, "select * from visit where id = $1", bytes.fromhex(second["visit"])
    )
    assert json.loads(row["context"]) == [first["variants"]["hook"], "click"]
    assert row["origin"].hex() == first["visit"]


def test_every_step_is_credited_with_the_final_outcome(server, name):
    server.decide_all(name, [{"visitor": i} for i in range(30)])
    landed = server.decide_all(name, [{"visitor": i, "step": "landing"} for i in range(20)])
    buyers = [d for d in landed if d["group"] == "learner"][:5]
    server.convert_all(name, [{"visit": d["visit"], "value": 10} for d in buyers], key=True)
    report = server.settled_report(name)
    assert (report["visits"], report["conversions"], report["value"]) == (30, 5, 50)
    features = report["features"]
    assert [sum(row["conversions"] for row in features[f]) for f in FEATURES] == [5, 5]


def test_an_unknown_step_is_refused(server, name):
    response = server.http.post(f"/v1/experiments/{name}/decide", json={"step": "email"})
    assert (response.status_code, response.json()["field"]) == (400, "step")
