"""None lost and none counted twice. benchmarks/faults.py runs the same faults for longer."""

import time

import pytest

from pagebandit.model.outcomes import CLOCK_TOLERANCE
from tests import mishaps
from tests.mishaps import Deployment
from tests.servers import Server, apply, eventually


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("faults")) as running:
        yield running


@pytest.mark.parametrize("fault", mishaps.FAULTS, ids=lambda fault: fault.__name__)
def test_the_ledger_matches_after(deployment, fault):
    traffic = deployment.traffic()
    fault(deployment, traffic, 2)
    traffic.flow()
    traffic.reconcile(deployment.services[0], deployment.postgres.direct)
    if fault in mishaps.UNNOTICED:
        assert not traffic.failures


def test_a_sale_reaches_a_visitor_who_returns_before_their_spooled_visit_is_replayed(deployment):
    cut_off, direct = deployment.services[0], deployment.postgres.direct
    name = apply(direct)
    cut_off.decide(name, preview={})
    options = "--data-dir", deployment.folder / "connected"
    with Server(deployment.folder, direct, *options, command="serve") as connected:
        with deployment.postgres.cut_off():
            spooled = cut_off.decide(name, "ann")["visit"]
            connected.convert(name, key=True, visitor="ann", value=30)
            time.sleep(CLOCK_TOLERANCE + 1)
            assert connected.decide(name, "ann")["visit"] != spooled
        eventually(lambda: cut_off.metric("pagebandit_spooled") == 0)
        report = connected.settled_report(name)
    assert [report[key] for key in ("visits", "conversions", "value", "unmatched")] == [1, 1, 30, 0]
