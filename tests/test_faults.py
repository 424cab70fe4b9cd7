"""None lost and none counted twice. benchmarks/faults.py runs the same faults for longer."""

import pytest

from tests import mishaps
from tests.mishaps import Deployment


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
