"""Honest traffic all counts, and a few addresses cannot pick the winner."""

import json
import random
import re
from contextlib import closing
from http.client import HTTPConnection

from pagebandit.service.visitors.sources import source_of
from tests.servers import ADMIN, Server, eventually, run

EVEN = {"start": 1, "end": 1}


def test_the_networks_of_one_ipv6_customer_are_one_source():
    networks = "2a02:8100:1:1::/64", "2a02:8100:1:ff00::/64", "2a02:8100:2:1::/64"
    one, same, other = (source_of(b"secret", network) for network in networks)
    assert one == same != other


class Address:
    """Keyless calls from one of loopback's many addresses, each of which is a source."""

    def __init__(self, server, name, number):
        own = f"127.1.{number // 250}.{1 + number % 250}", 0
        self._connection = HTTPConnection("127.0.0.1", server.port, source_address=own)
        self._path = f"/v1/experiments/{name}"

    def call(self, verb, **body):
        self._connection.request("POST", f"{self._path}/{verb}", json.dumps(body))
        response = self._connection.getresponse()
        assert response.status < 300
        return json.loads(response.read())

    def visit(self, times, event_of):
        """`event_of` gives a decision's event, or None. Returns the number of events."""
        with closing(self._connection):
            decisions = [self.call("decide") for _ in range(times)]
            events = [(d["visit"], event) for d in decisions if (event := event_of(d))]
            for visit, event in events:
                self.call("convert", visit=visit, event=event)
        return len(events)


def failing(report):
    return {check["name"] for check in report["health"] if not check["ok"]}


def offices(server, name, rates, rng, each=20):
    """Thirty of them. Returns their conversions."""

    def converts(decision):
        return "conversion" if rng.random() < rates[decision["variants"]["title"]] else None

    return sum(Address(server, name, number).visit(each, converts) for number in range(30))


def test_an_address_that_favours_the_worse_page_is_taken_back_and_can_be_restored(server):
    name = server.apply({"title": "ab"}, exploration=EVEN, outcome_window="2s")
    won = offices(server, name, {"a": 0.3, "b": 0.03}, random.Random(0))
    honest = server.settled_report(name, stages=(0, 1, 2))
    assert (honest["visits"], honest["trained"], honest["settled"]) == (600, 600, 600)
    assert (honest["left_out"], honest["sources"], failing(honest)) == ({}, [], set())

    def favours_b(decision):
        return "conversion" if decision["variants"]["title"] == "b" else None

    faked = Address(server, name, 100).visit(4, favours_b)
    assert server.settled_report(name, stages=(0, 1, 2))["trained"] == 604  # too few to tell
    faked += Address(server, name, 100).visit(296, favours_b)
    report = server.settled_report(name, stages=(0, 1, 2))
    figures = [report[key] for key in ("visits", "trained", "settled", "conversions")]
    assert figures == [600, 600, 600, won]
    assert (report["left_out"], report["best_page"]) == ({"set_aside": 300}, {"title": "a"})
    assert failing(report) == {"one_source", "left_out"}
    assert server.metric("pagebandit_left_out_visits", experiment=name, reason="set_aside") == 300
    server.wait_for_workers()
    rates = server.decide(name, key=True, explain=True, confirm=True)["rates"]["title"]
    assert rates["a"] > 2 * rates["b"]

    (command,) = re.findall("`pagebandit (include .*?)`", " ".join(report["losses"]))
    done = run(*command.split(), "--database-url", server.database_url)
    assert not done.returncode, done.stderr
    faked += Address(server, name, 100).visit(50, favours_b)
    report = server.settled_report(name)
    assert [report[key] for key in ("visits", "trained", "conversions")] == [950, 950, won + faked]
    assert (report["left_out"], report["sources"]) == ({"not_displayed": 1}, [])


def test_addresses_that_send_a_guardrails_event_pause_nothing_but_real_harm_does(server):
    settings = {"holdout": 0.5, "guardrails": {"error": {"pause": True}}}
    name = server.apply({"title": "ab"}, **settings)
    offices(server, name, {"a": 0, "b": 0}, random.Random(0))

    def outside_the_holdout(decision):
        return None if decision["group"] == "holdout" else "error"

    # Seven events each breach the guardrail, and are too few for a verdict.
    for number in range(100, 104):
        sent = 0
        while sent < 7:
            sent += Address(server, name, number).visit(1, outside_the_holdout)
    alert = {"experiment": name, "check": "guardrail:error"}
    eventually(lambda: server.metric("pagebandit_alert", **alert))
    for number in range(100, 104):
        Address(server, name, number).visit(50, outside_the_holdout)
    eventually(lambda: not server.metric("pagebandit_alert", **alert))
    report = server.settled_report(name)
    assert (report["state"], report["visits"], len(report["sources"])) == ("running", 600, 4)

    rng = random.Random(1)
    for number in range(30):
        Address(server, name, number).visit(
            10, lambda d: rng.random() < 0.3 and outside_the_holdout(d)
        )
    eventually(lambda: server.report(name)["state"] == "paused")
    assert len(server.report(name)["sources"]) == 4


def test_every_visit_is_either_counted_or_left_out_for_a_reason(server):
    name = server.apply({"title": "ab"})
    waiting = server.decide_all(name, [{"confirm": True}] * 80)
    server.decide(name, user_agent="Googlebot/2.1 (+http://www.google.com/bot.html)", key=True)
    assert server.http.post(f"/v1/experiments/{name}/decide", json={"step": "no"}).is_error
    server.convert_all(name, [{"visit": d["visit"], "event": "display"} for d in waiting[:10]])
    calls = {"crawler": 1, "bad_call": 1}
    eventually(lambda: server.settled_report(name)["left_out"] == {"not_displayed": 70, **calls})
    eventually(lambda: server.metric("pagebandit_alert", experiment=name, check="left_out"))
    said = "70 visits were left out: a page was chosen"
    assert said in server.http.get(f"/dashboard/experiments/{name}/setup", headers=ADMIN).text
    assert said in run("report", name, "--database-url", server.database_url).stdout

    server.convert_all(name, [{"visit": d["visit"], "event": "display"} for d in waiting[10:75]])
    report = server.settled_report(name)
    assert (report["visits"], report["left_out"]) == (75, {"not_displayed": 5, **calls})
    assert not failing(report)
    server.operate(name, "exclude", **{"from": "2020-01-01"})
    report = server.settled_report(name)
    assert (report["visits"], report["left_out"]) == (0, {"excluded": 80, **calls})
    exported = run("export", name, "--database-url", server.database_url)
    assert (exported.returncode, len(exported.stdout.splitlines())) == (0, 1)


def test_calls_that_are_refused_are_counted_by_their_cause(tmp_path, database_url):
    with Server(tmp_path, database_url, "--rate-limit", 20) as server:
        name = server.apply({"title": "ab"}, origins=["https://shop.test"])
        path, flag = f"/v1/experiments/{name}/decide", f"/ofrep/v1/evaluate/flags/{name}"
        assert server.http.post(flag, json={}, headers=ADMIN).status_code == 400
        foreign = {"origin": "https://other.test"}
        answers = [server.http.post(path, json={}, headers=foreign).status_code for _ in range(300)]
        limited = answers.count(429)
        assert 0 < limited < 300
        causes = {"bad_call": 1, "origin": 300 - limited, "rate_limit": limited}
        eventually(lambda: server.report(name)["left_out"] == causes)


def test_c12_one_office_counts_whole_across_a_restart(tmp_path, database_url):
    rng, won, name = random.Random(0), 0, None
    for _ in range(2):
        with Server(tmp_path, database_url, "--workers", 2) as server:
            name = name or server.apply({"title": "ab"})
            office = Address(server, name, 0)
            won += office.visit(400, lambda _: "conversion" if rng.random() < 0.1 else None)
            report = server.settled_report(name)
    assert [report[key] for key in ("visits", "trained", "conversions")] == [800, 800, won]
    assert (report["left_out"], report["sources"]) == ({}, [])
