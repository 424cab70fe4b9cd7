"""One keyless client must not quietly pick the winner."""

import re

import numpy as np

from pagebandit.service.influence import ALLOWANCE, Influence, source_of
from pagebandit.store.visits import NewVisit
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


def marked(influence, network, count, now=0):
    source = source_of(b"secret", network)
    visits = [
        NewVisit(b"", b"", False, False, source, None, "", 1, 0, b"", 1, b"", "")
        for _ in range(count)
    ]
    influence.mark(visits, now)
    return visits


def over(visits):
    return sum(visit.source < 0 for visit in visits)


def test_the_allowance_is_daily_and_a_returning_visitor_uses_none_of_it():
    influence = Influence()
    for _ in range(100):
        influence.unmark(marked(influence, "1.1.1.1", 1))
    assert over(marked(influence, "1.1.1.1", 100)) == 100 - ALLOWANCE
    assert over(marked(influence, "1.1.1.1", ALLOWANCE, now=86400)) == 0


def test_an_undeclared_proxy_or_a_developer_is_learned_from_in_full():
    influence = Influence()
    assert over(marked(influence, "127.0.0.1", 1000)) == 0
    assert influence.excess.total() == 1000 - ALLOWANCE
