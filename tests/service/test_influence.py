"""One keyless client must not quietly pick the winner."""

import re

import numpy as np
import pytest

from pagebandit.model.stats import health
from pagebandit.service.counts import Counts
from pagebandit.service.decide.influence import Influence, source_of
from pagebandit.store.traffic import floods
from pagebandit.store.traffic.visits import NewVisit
from tests.servers import Server, eventually


def test_a_flood_is_not_learned_raises_an_alert_and_can_be_excluded(database_url, tmp_path):
    with Server(
        tmp_path, database_url, "--rate-limit", 5000, "--trusted-proxy", "127.0.0.1"
    ) as server:
        name, rng = (
            server.apply({"title": "ab"}, exploration={"start": 1, "end": 1}),
            np.random.default_rng(0),
        )
        honest = server.decide_all(name, [{}] * 600, key=True)
        won = [d for d in honest if rng.random() < (0.5 if d["variants"]["title"] == "a" else 0.1)]
        server.convert_all(name, [{"visit": d["visit"]} for d in won])
        fake = server.decide_all(name, [{}] * 800)
        server.convert_all(
            name, [{"visit": d["visit"]} for d in fake if d["variants"]["title"] == "b"]
        )
        assert server.settled_report(name)["trained"] == 1400
        server.wait_for_workers()
        rates = server.decide(name, key=True, explain=True, confirm=True)["rates"]["title"]
        assert rates["a"] > 2 * rates["b"]

        eventually(lambda: server.metric("pagebandit_alert", experiment=name, check="one_source"))
        (source,) = re.findall(r"--source (\d+)", str(server.report(name)["health"]))
        server.operate(name, "exclude", source=int(source))
        report = server.settled_report(name)
        assert (report["visits"], report["trained"], report["conversions"]) == (600, 600, len(won))
        eventually(
            lambda: not server.metric("pagebandit_alert", experiment=name, check="one_source")
        )
        server.operate(name, "include", exclusion=1)
        assert server.settled_report(name)["visits"] == 1400
        server.operate(name, "exclude", **{"from": "2020-01-01"})
        assert server.settled_report(name)["visits"] == 0


@pytest.fixture
def flooded():
    return Counts(floods.add)


@pytest.fixture
def influence(flooded):
    return Influence(1, flooded)


def marked(influence, sources, day=0):
    visits = [
        NewVisit(b"", b"", False, False, source, None, "", 1, 0, b"", 1, b"", "")
        for source in sources
    ]
    influence.mark(visits, day * 86400)
    return visits


def within(visits):
    return sum(visit.source > 0 for visit in visits)


def test_a_returning_visitor_uses_no_allowance_and_is_no_flood(influence, flooded):
    for _ in range(100):
        influence.unmark(marked(influence, [7]))
    assert within(marked(influence, [7] * 100)) == 3
    before = flooded.unstored.total()
    influence.unmark(marked(influence, [7] * 50))
    assert flooded.unstored.total() == before == 80


def test_the_allowance_grows_with_the_traffic_of_others_and_not_with_time(influence):
    assert sum(within(marked(influence, [7] * 5, day)) for day in range(30)) == 3
    marked(influence, [None] * 99_000, day=30)
    assert within(marked(influence, [7] * 100, day=31)) == 3  # it cannot be spent all at once
    assert sum(within(marked(influence, [7] * 5, day)) for day in range(32, 60)) == 13 - 6


def test_a_steady_source_stays_bounded_among_more_sources_than_are_remembered(influence):
    taken = 0
    for start in range(10, 100_010, 1000):
        marked(influence, range(start, start + 1000))
        taken += within(marked(influence, [7] * 5))
    assert 13 <= taken <= 14 + 5  # 3 and 0.01%, rounded up, and at most 0.005% forgotten


def test_an_office_is_no_flood_however_long_it_keeps_coming(influence, flooded):
    for day in range(60):
        marked(influence, ([None] * 40 + [7]) * 50, day)
    assert not flooded.unstored


def test_the_networks_of_one_ipv6_customer_are_one_source():
    networks = "2a02:8100:1:1::/64", "2a02:8100:1:ff00::/64", "2a02:8100:2:1::/64"
    one, same, other = (source_of(b"secret", network) for network in networks)
    assert one == same != other


def test_an_undeclared_proxy_or_a_developer_is_learned_from_in_full(influence, flooded):
    assert within(marked(influence, [source_of(b"secret", "127.0.0.1")] * 1000)) == 1000
    assert flooded.unstored.total() == 980


@pytest.mark.parametrize(("behind", "warned"), [(0.3, False), (0.9, True)])
def test_it_warns_when_most_visits_come_through_an_undeclared_cdn(
    influence, flooded, behind, warned
):
    rng = np.random.default_rng(0)
    edges, homes = rng.integers(1, 60, 2000), np.arange(100, 2100)
    marked(influence, np.where(rng.random(2000) < behind, edges, homes).tolist())
    assert set(flooded.unstored) <= {(1, health.CROWD)}
    assert (flooded.unstored.total() >= health.FLOOD_VISITS) == warned
