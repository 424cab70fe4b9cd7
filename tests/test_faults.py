"""None lost and none counted twice. benchmarks/faults.py runs the same faults for longer."""

import time

import pytest

from pagebandit.model.credit.exposures import CLOCK_TOLERANCE
from tests import mishaps
from tests.mishaps import Deployment
from tests.servers import Server, apply, eventually
from tests.time_travel import pass_days


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("faults")) as running:
        yield running


@pytest.mark.parametrize("fault", mishaps.FAULTS, ids=lambda fault: fault.__name__)
def test_the_ledger_matches_after(deployment, fault):
    traffic = deployment.traffic()
    try:
        fault(deployment, traffic, 2)
        traffic.flow()
    finally:
        traffic.stop()
    traffic.reconcile(deployment.services[0], deployment.postgres.direct)
    if fault in mishaps.UNNOTICED:
        assert not traffic.failures


@pytest.fixture(scope="module")
def connected(deployment):
    """A service that is never cut off."""
    options = "--data-dir", deployment.folder / "connected"
    with Server(deployment.folder, deployment.postgres.direct, *options, command="serve") as server:
        yield server


def wait_for_postgres(service):
    eventually(lambda: service.metric("pagebandit_database_up") == 1)


@pytest.fixture
def name(deployment, connected):
    name = apply(deployment.postgres.direct)
    for service in (deployment.services[0], connected):
        wait_for_postgres(service)
        service.decide(name, preview={})
    return name


def check_one_sale(name, *services):
    eventually(lambda: not any(service.metric("pagebandit_spooled") for service in services))
    report = services[0].settled_report(name)
    assert [report[key] for key in ("visits", "conversions", "value", "unmatched")] == [1, 1, 30, 0]


def test_a_sale_reaches_a_visitor_who_returns_before_their_spooled_visit_is_replayed(
    deployment, connected, name
):
    with deployment.postgres.cut_off():
        spooled = deployment.services[0].decide(name, "ann")["visit"]
        connected.convert(name, key=True, visitor="ann", value=30)
        time.sleep(CLOCK_TOLERANCE + 1)
        assert connected.decide(name, "ann")["visit"] != spooled
    check_one_sale(name, connected, deployment.services[0])


def test_a_sale_reaches_a_visit_whose_statement_took_effect_long_after(deployment, name):
    service = deployment.services[0]
    service.decide(apply(deployment.postgres.direct))  # so that the statement is prepared
    with deployment.postgres.frozen():
        service.decide(name, "bob")
        service.convert(name, key=True, visitor="bob", value=30)
        time.sleep(CLOCK_TOLERANCE + 2)
    check_one_sale(name, service)


def test_a_sale_that_waited_for_room_reaches_a_visit_that_was_replayed_meanwhile(
    deployment, connected, name
):
    with deployment.postgres.no_room_for("visitor_event"):
        with deployment.postgres.cut_off():
            deployment.services[0].decide(name, "cy")
            connected.convert(name, key=True, visitor="cy", value=30)
        eventually(lambda: deployment.services[0].metric("pagebandit_spooled") == 0)
    check_one_sale(name, connected)


def drained(service):
    wait_for_postgres(service)
    eventually(lambda: service.metric("pagebandit_spooled") == 0)


def test_a_visitor_who_returns_after_the_window_during_an_outage_gets_a_new_visit(
    deployment, connected, name
):
    service = deployment.services[0]
    connected.decide(name, "di")
    pass_days(connected, name, 35)
    with deployment.postgres.cut_off():
        again = service.decide(name, "di")
        service.convert(name, visit=again["visit"])
    drained(service)
    assert connected.decide(name, "di") == again
    report = connected.settled_report(name)
    assert [report[key] for key in ("visits", "conversions", "visitors")] == [2, 1, 1]


def test_returns_to_a_paused_and_a_resumed_experiment_during_outages_are_noted(
    deployment, connected, name
):
    service, visit = deployment.services[0], connected.decide(name, "ed")["visit"]
    for operation, group, value in ("pause", "paused", 1), ("resume", "learner", 30):
        connected.operate(name, operation)
        eventually(lambda now=group: service.decide(name, confirm=True)["group"] == now)
        with deployment.postgres.cut_off():
            assert service.decide(name, "ed")["group"] == group
        drained(service)
        connected.convert(name, key=True, visit=visit, id=operation, value=value)
    check_one_sale(name, connected)


def test_during_an_outage_only_the_audience_enters_and_stays(deployment, name):
    service, paid = deployment.services[0], {"medium": "cpc"}
    service.apply(name=name, context={"medium": "category"}, audience=paid)
    eventually(lambda: service.decide(name, confirm=True)["group"] == "outside")
    with deployment.postgres.cut_off():
        assert service.decide(name, "out")["visit"] == "uncounted"
        entered = service.decide(name, "in", context=paid)
        assert service.decide(name, "in") == entered
        service.convert(name, key=True, visit=entered["visit"], value=30)
    drained(service)
    check_one_sale(name, service)


@pytest.mark.parametrize(("at_the_sale", "at_the_replay"), [(-3600, -3600), (-3600, 0), (0, -3600)])
def test_a_sale_reaches_a_spooled_visit_whatever_postgres_clock_says(
    deployment, connected, name, at_the_sale, at_the_replay
):
    with mishaps.movable_clock(deployment) as move:
        wait_for_postgres(connected)
        move(at_the_sale)
        with deployment.postgres.cut_off():
            deployment.services[0].decide(name, "di")
            connected.convert(name, key=True, visitor="di", value=30)
            time.sleep(CLOCK_TOLERANCE + 1)
            move(at_the_replay)
        eventually(lambda: deployment.services[0].metric("pagebandit_spooled") == 0)
    check_one_sale(name, connected)


@pytest.fixture(scope="module")
def skewed(deployment, tmp_path_factory):
    """A service, and a function that puts its clock ahead by some days."""
    folder = tmp_path_factory.mktemp("skewed")
    clock, move = mishaps.skewed_clock(folder)
    options = "--data-dir", folder / "data"
    with Server(
        folder, deployment.postgres.url, *options, command="serve", PYTHONPATH=clock
    ) as service:
        yield service, move


@pytest.mark.parametrize("spooled", ["visit", "sale"])
@pytest.mark.parametrize(
    ("at_first", "at_the_replay"), [(60, 60), (60, 0), (-365, -365), (-365, 0), (0, 60), (0, -365)]
)
def test_a_sale_is_credited_whatever_the_spooling_machines_clock_says(
    deployment, connected, skewed, name, spooled, at_first, at_the_replay
):
    service, move = skewed
    wait_for_postgres(service)
    service.decide(name, preview={})
    move(at_first)
    deciding, selling = (service, connected) if spooled == "visit" else (connected, service)
    with deployment.postgres.cut_off():
        deciding.decide(name, "eve")
        selling.convert(name, key=True, visitor="eve", value=30)
        time.sleep(1)
        move(at_the_replay)
    check_one_sale(name, connected, service)
