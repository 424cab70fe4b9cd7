"""Who enters an experiment, by every way in."""

import pytest

from pagebandit.model.refusal import Refusal
from tests.agents import CHROME
from tests.experiments import experiment
from tests.servers import sql
from tests.time_travel import pass_days

PAID = {"context": {"utm_medium": "category"}, "audience": {"utm_medium": ["cpc"]}}
URLS = {variant: f"https://example.com/{variant}?v={{visit}}" for variant in "ab"}


def stored(server, name):
    counts = [
        f"(select count(*) from {table} where experiment = e.id)"
        for table in ("visit", "assignment")
    ]
    query = f"select {', '.join(counts)} from experiment e where name = $1"
    return tuple(sql(server.database_url, query, name)[0])


def assign(server, name, recipients, **body):
    return server.post(f"/v1/experiments/{name}/assign", {"recipients": recipients, **body}, True)


def test_by_every_way_in_only_the_audience_is_stored_and_who_has_entered_stays(server):
    always_b = [{"variant": {"page": "b"}, "min_share": 1}]
    name = server.apply({"page": URLS}, redirect={"feature": "page"}, rules=always_b, **PAID)

    def by_api(visitor, medium, key=False):
        decision = server.decide(name, visitor, key, context={"utm_medium": medium})
        return decision["visit"], decision["variants"]["page"]

    def by_server(visitor, medium):
        return by_api(visitor, medium, key=True)

    def by_tag(visitor, medium):
        body = {"visitor": visitor, "confirm": True, "arrival": {"query": f"utm_medium={medium}"}}
        path, headers = f"/v1/experiments/{name}/decide", {"user-agent": CHROME}
        decision = server.http.post(path, json=body | {"edits": True}, headers=headers).json()
        return decision["visit"], decision["variants"]["page"]

    def by_redirect(visitor, medium):
        headers = {"user-agent": CHROME, "cookie": f"pagebandit_visitor={visitor}"}
        answer = server.http.get(f"/go/{name}?utm_medium={medium}", headers=headers)
        server.http.cookies.clear()
        page, _, visit = answer.headers["location"].partition("&")[0].partition("?v=")
        assert ("set-cookie" in answer.headers) == (visit != "uncounted")
        return visit, page[-1]

    def by_openfeature(visitor, medium):
        body = {"context": {"targetingKey": visitor, "utm_medium": medium}}
        found = server.post(f"/ofrep/v1/evaluate/flags/{name}.page", body, key=True)
        return found["metadata"]["visit"], found["variant"]

    def by_batch(visitor, medium):
        recipients = [{"visitor": visitor, "context": {"utm_medium": medium}}]
        (given,) = assign(server, name, recipients)["assignments"]
        return given["visit"], given["variants"]["page"]

    ways = [by_api, by_server, by_tag, by_redirect, by_openfeature, by_batch]
    for number, way in enumerate(ways):
        visitor = f"{number:032x}"
        assert way(visitor, "email") == way(visitor, "") == ("uncounted", "a")
        assert stored(server, name) == (number, number)
        visit, page = way(visitor, "CPC")
        assert (len(visit), page) == (32, "b")
        assert way(visitor, "email") == (visit, "b")
    pass_days(server, name, 31)
    for number, way in enumerate(ways):
        assert way(f"{number:032x}", "email")[1] == "b"
    assert stored(server, name) == (2 * len(ways), len(ways))


def test_traffic_lets_in_a_stable_share_with_its_own_holdout_and_keeps_who_is_in(server):
    name, people = server.apply(traffic=0.25, holdout=0.2), [{"visitor": i} for i in range(2000)]

    def entered():
        given = assign(server, name, people)["assignments"]
        return {one["visitor"]: one for one in given if one["group"] != "outside"}

    first = entered()
    # The hashes are keyed afresh for each database, so the bounds are five standard errors wide.
    assert len(first) == pytest.approx(500, abs=100)
    assert sum(one["group"] == "holdout" for one in first.values()) == pytest.approx(100, abs=50)
    assert entered() == first
    server.apply(name=name, traffic=0.5, holdout=0.2)
    more = entered()
    assert len(more) == pytest.approx(1000, abs=115)
    assert all(more[visitor] == one for visitor, one in first.items())
    server.apply(name=name, traffic=0, holdout=0.2)
    assert entered() == more
    assert server.decide(name, "new")["group"] == "outside"
    assert stored(server, name) == (len(more), len(more))


def test_a_batch_is_balanced_among_those_who_enter(server):
    name = server.apply(traffic=0.5, holdout=0.25, **PAID)
    people = [
        {"visitor": i, "context": {"utm_medium": "cpc" if i % 3 else "seo", "size": i % 2}}
        for i in range(1200)
    ]
    given = assign(server, name, people, balance=["size"])["assignments"]
    for size in 0, 1:
        groups = [one["group"] for one in given[size::2] if one["group"] != "outside"]
        assert abs(groups.count("holdout") - len(groups) / 4) <= 1


def test_a_visitor_who_entered_a_funnel_is_in_its_later_steps(server):
    sections = {step: {"step": step, "variants": {"a": 1, "b": 2}} for step in ("one", "two")}
    name = server.apply(sections=sections, steps=["one", "two"], **PAID)
    visits = [server.decide(name, v, context={"utm_medium": "cpc"})["visit"] for v in "uv"]
    assert server.decide(name, "u", step="two")["group"] == "learner"
    assert (
        server.decide(name, "on another domain", step="two", after=visits[1])["group"] == "learner"
    )
    assert server.decide(name, "w", step="two", after="uncounted")["group"] == "outside"
    assert server.settled_report(name, stages=[0])["visitors"] == 2


def test_a_preview_says_who_is_outside_and_a_link_forces_its_page_for_anyone(server):
    name = server.apply(**PAID)
    server.decide(name, "entered", context={"utm_medium": "cpc"})

    def group(medium, visitor=""):
        body = {"visitor": visitor, "context": {"utm_medium": medium}}
        return server.post(f"/v1/experiments/{name}/preview", body, key=True)["group"]

    assert [group("seo"), group("seo", "new"), group("cpc")] == ["outside", "outside", "learner"]
    assert group("seo", "entered") == "learner"
    forced = server.decide(name, preview={"variants": {"title": "bold"}})
    assert forced["variants"]["title"] == "bold"


@pytest.mark.parametrize(
    ("settings", "field"),
    [
        ({"audience": {"plan": "pro"}}, "audience.plan"),
        (PAID | {"audience": {"utm_medium": {"below": 3}}}, "audience.utm_medium"),
        ({"traffic": 25}, "traffic"),
        (PAID | {"features": {"t": {"a": 1, "audience": PAID["audience"]}}}, "variants.audience"),
    ],
)
def test_an_audience_or_a_share_that_makes_no_sense_is_refused_by_its_key(settings, field):
    with pytest.raises(Refusal) as refusal:
        experiment(**settings)
    assert refusal.value.field.endswith(field)
