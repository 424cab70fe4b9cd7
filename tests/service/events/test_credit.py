"""A visit's lifetime, and what it earns, through a real service and trainer."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from pagebandit.cli.connect import use
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import queue
from pagebandit.store.learning.queue import Stage
from pagebandit.store.traffic import retention
from pagebandit.trainer.intake import held
from tests import credit_model
from tests.agents import CHROME
from tests.credit_model import ATTRIBUTION, OUTCOME, STEPS
from tests.servers import ADMIN, eventually, sql
from tests.time_travel import pass_days

EVEN = {"start": 1, "end": 1}
ALL_STAGES = (0, 1, 2)


def figures(report, *keys):
    return tuple(report[key] for key in keys)


def assign(server, name, count, prefix="u", context=None, **body):
    recipients = [{"visitor": f"{prefix}{i}", "context": context} for i in range(count)]
    path = f"/v1/experiments/{name}/assign"
    return server.post(path, {"recipients": recipients, **body}, key=True)["assignments"]


def upload(server, name, decisions, **fields):
    events = [{"visit": decision["visit"], **fields} for decision in decisions]
    server.post(f"/v1/experiments/{name}/upload", {"events": events}, key=True)


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat()


class Real:
    """The `system` of `credit_model`: a funnel of two steps, each with one feature."""

    def __init__(self, server):
        self.server, self.name = server, None
        self.offer("b0")

    def offer(self, variant):
        sections = {s: {"step": s, "variants": {"a": "A", variant: "B"}} for s in STEPS}
        self.name = self.server.apply(
            name=self.name, sections=sections, steps=list(STEPS), holdout=0.2, exploration=EVEN,
            outcome_window=f"{OUTCOME}d", groups={"learner": {"strategy": "even"}},
        )  # fmt: skip

    def wait(self, days):
        pass_days(self.server, self.name, days)

    def run(self, running):
        self.server.operate(self.name, "resume" if running else "pause")

    def decide(self, visitor, step, confirm):
        decision = self.server.decide(self.name, visitor, step=step, confirm=confirm)
        return decision["visit"], decision["group"], decision["variants"][step]

    def send(self, call, keyed, days=0):
        self.server.convert(self.name, keyed, **call, **({"time": ago(days)} if days else {}))

    def outcomes(self, stage, ids):
        async def read(database):
            id = (await experiments.named(database, self.name)).id
            visits = await queue.visits(database, id, map(bytes.fromhex, ids))
            taken = await queue.taken(database, id, stage, [visit.id for visit in visits])
            return {visit.id.hex(): held(visit, taken.get(visit.id)) for visit in visits}

        return use(self.server.database_url, read)


def test_a_random_history_is_counted_learned_and_settled_as_the_documented_rule_says(server):
    real = Real(server)
    visitors = credit_model.play(real, random.Random(3), [f"u{i}" for i in range(40)])
    real.wait(OUTCOME + 1)
    report = server.settled_report(real.name, ALL_STAGES)
    visits = [(visitor, visit) for visitor in visitors for visit in visitor.visits]
    for stage, window in zip(Stage, (ATTRIBUTION, ATTRIBUTION, OUTCOME), strict=True):
        found = real.outcomes(stage, [visit.id for _, visit in visits])
        for visitor in visitors:
            credit_model.check(visitor, found, window)
    for step, row in zip(STEPS, report["steps"], strict=True):
        own = [visitor.of_visit(v, ATTRIBUTION) for visitor, v in visits if v.step == step]
        converted, values, _ = zip(*filter(None, own), strict=True)
        expected = len(converted), sum(converted), sum(values)
        assert figures(row, "visits", "conversions", "value") == expected
    whole = [result for visitor in visitors if (result := visitor.of_visitor(ATTRIBUTION))]
    converted, values, _ = zip(*whole, strict=True)
    expected = len(whole), len(whole), sum(converted), sum(values)
    assert figures(report, "visitors", "settled", "conversions", "value") == expected
    assert report["trained"] == sum(visit.window is not None for _, visit in visits)


def test_c11_keyed_orders_outside_a_window_take_no_sign_up_away(server):
    name = server.apply({"title": "ab"}, holdout=0.3, exploration=EVEN)
    decisions = assign(server, name, 600)
    b = [decision for decision in decisions if decision["variants"]["title"] == "b"]
    signed_up = b[:60] + [decision for decision in decisions if decision not in b][:20]
    server.convert_all(name, [{"visit": decision["visit"]} for decision in signed_up])
    pass_days(server, name, 3)
    before = server.settled_report(name, ALL_STAGES)
    assert (before["conversions"], before["lift"]["estimate"] > 0) == (80, True)

    upload(server, name, b[:20], id="older", value=1, time=ago(5))
    upload(server, name, b[20:40], id="day 3", value=10)
    pass_days(server, name, 28)
    upload(server, name, b[40:60], id="day 31", value=100)
    after = server.settled_report(name, ALL_STAGES)
    assert figures(after, "conversions", "value") == (80, 200)
    same = "lift", "best_page", "outcome_window", "lags"
    assert figures(after, *same) == figures(before, *same)


def test_c14_a_visitor_who_returns_after_the_window_has_a_new_visit_and_is_one_visitor(server):
    name = server.apply({"title": "ab"}, holdout=0.3, exploration=EVEN)
    first = assign(server, name, 300)
    pass_days(server, name, 29)
    assert assign(server, name, 300) == first
    pass_days(server, name, 6)
    server.apply({"title": "abc"}, name, holdout=0.1, exploration=EVEN)
    again = assign(server, name, 300)
    assert not {d["visit"] for d in first} & {d["visit"] for d in again}
    assert [d["group"] for d in again] == [d["group"] for d in first]
    assert {d["variants"]["title"] for d in again} == set("abc")
    assert assign(server, name, 300) == again

    upload(server, name, again[:40])
    upload(server, name, first[40:50])  # a shop that has kept the first id
    events = [{"visitor": f"u{i}"} for i in range(50, 60)]
    server.post(f"/v1/experiments/{name}/upload", {"events": events}, key=True)
    pass_days(server, name, 2)
    report = server.settled_report(name, ALL_STAGES)
    assert figures(report, "visits", "conversions", "visitors", "settled") == (600, 60, 300, 300)
    held_out = [decision["group"] == "holdout" for decision in first]
    assert report["lift"]["baseline"] == pytest.approx(sum(held_out[:60]) / sum(held_out))


@pytest.mark.parametrize("days", [20, 31])
def test_c15_a_visit_begins_when_its_page_is_displayed(server, days):
    name = server.apply(delay="1h")
    unseen = assign(server, name, 80, confirm=True)
    upload(server, name, unseen[40:50], id="before the page was seen")
    pass_days(server, name, days)
    assert server.settled_report(name, ALL_STAGES)["visits"] == 0
    seen = assign(server, name, 50, confirm=True)
    upload(server, name, seen, event="display")
    upload(server, name, seen[:10])
    changed = """select from queue join experiment e on e.id = experiment
        where name = $1 and (events or stage = 0)"""
    eventually(lambda: not sql(server.database_url, changed, name))
    report = server.report(name)
    assert figures(report, "visits", "conversions", "trained", "settled") == (50, 10, 0, 0)
    assert report["lags"]["median"] <= 60
    pass_days(server, name, 15)
    upload(server, name, seen[10:15])
    report = server.settled_report(name, ALL_STAGES)
    assert figures(report, "visits", "conversions", "trained", "settled") == (50, 15, 50, 50)


def stop(server, name, how, settings):
    if how == "ends":
        server.apply(name=name, ends=ago(0), **settings)
    else:
        server.operate(name, how, **({"variants": {"page": "b"}} if how == "ship" else {}))


@pytest.mark.parametrize("how", ["pause", "ship", "archive", "ends"])
def test_c16_a_visitor_who_has_seen_the_stopped_experiment_s_page_earns_nothing(server, how):
    urls = {variant: f"https://example.com/{variant}?v={{visit}}" for variant in "ab"}
    settings = {"features": {"page": urls}, "redirect": {"feature": "page"}, "holdout": 0.5}
    name = server.apply(**settings)

    def by_redirect(visitor):
        headers = {"user-agent": CHROME, "cookie": f"pagebandit_visitor={visitor}"}
        answer = server.http.get(f"/go/{name}", headers=headers)
        server.http.cookies.clear()
        return answer.headers["location"].partition("?v=")[2]

    def by_openfeature(visitor):
        body = {"context": {"targetingKey": visitor}}
        return server.post(f"/ofrep/v1/evaluate/flags/{name}", body, key=True)["metadata"]["visit"]

    ways = [
        lambda visitor: server.decide(name, visitor)["visit"],
        lambda visitor: server.decide(name, visitor, key=True)["visit"],
        lambda visitor: assign(server, name, 1, visitor)[0]["visit"],
        by_redirect,
        by_openfeature,
    ]
    callers = [(way, f"{i:032x}") for i, way in enumerate(ways * 2)]
    visits = [way(visitor) for way, visitor in callers]
    absent = server.decide(name, "absent", key=True)["visit"]
    server.convert(name, key=True, visit=visits[0], id="before", value=1)
    stop(server, name, how, settings)
    assert {way(visitor) for way, visitor in callers} == {"uncounted"}
    server.decide(name, "absent")  # a browser cannot stop a keyed visit, and a preview stops none
    server.decide(name, "absent", key=True, preview={})
    for visit in [*visits, absent]:
        server.convert(name, visit=visit)
        server.convert(name, key=True, visit=visit, id="postback", value=10)
    assert figures(server.settled_report(name), "visits", "conversions", "value") == (11, 2, 11)


def test_c17_made_up_names_and_rare_values_that_come_first_hide_no_common_one(server):
    name = server.apply(context={"utm_source": "category"}, holdout=0.3)
    visit = server.decide(name)["visit"]
    server.convert_all(name, [{"visit": visit, "event": f"junk {i}"} for i in range(20)])
    for source in range(8):
        assign(server, name, 4, f"rare {source} ", {"utm_source": f"rare {source}"})
    server.settled_report(name, stages=[0])
    # These are too few for a place, and have settled by the time that they get one.
    early = assign(server, name, 5, "early", {"utm_source": "ads"})
    upload(server, name, early[:2])
    upload(server, name, early[:1], event="signup")
    pass_days(server, name, 2)
    assert len(server.settled_report(name, ALL_STAGES)["events"]) == 20
    filtered = f"/v1/experiments/{name}/report?segment=utm_source%3Dads"
    assert not server.http.get(filtered, headers=ADMIN).is_success
    later = assign(server, name, 155, "later", {"utm_source": "ads"})
    upload(server, name, later[:30], event="signup")
    upload(server, name, later[:10])
    upload(server, name, early[:1], status="refunded")
    pass_days(server, name, 2)

    whole = server.settled_report(name, ALL_STAGES)
    ads = server.report(name, segment="utm_source=ads")
    assert figures(ads, "visits", "conversions", "settled") == (160, 11, 160)
    assert figures(whole, "visits", "conversions", "settled") == (193, 11, 193)
    for report in whole, ads:
        assert figures(report["events"][0], "name", "visitors") == ("signup", 31)
        assert report["events"][0]["lift"] == report["events"][0]["so_far"]


def test_c18_displays_that_name_no_visit_expire(server):
    name = server.apply()
    real = server.decide(name, confirm=True)["visit"]
    ids = [real, *(f"{real[:14]}{i:018x}" for i in range(20)), *(f"nope{i}" for i in range(20))]
    server.convert_all(name, [{"visit": id, "event": "display"} for id in ids])
    assert figures(server.settled_report(name), "visits", "unmatched") == (1, 0)
    pass_days(server, name, 4000)  # other tests' experiments may have long windows
    use(server.database_url, retention.sweep)
    left = "select encode(visit, 'hex') from event join experiment e on e.id = experiment"
    assert [row[0] for row in sql(server.database_url, f"{left} where e.name = $1", name)] == [real]
