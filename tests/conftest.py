import os
import shutil
import uuid
from contextlib import ExitStack

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: tests run side by side

import pytest
from hypothesis import settings

from pagebandit.store.postgres.cluster import Cluster
from tests.reaper import reaping
from tests.servers import Server, sql

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # xdist's workers are watched with all else
        watching = ExitStack()
        watching.enter_context(reaping())
        config.add_cleanup(watching.close)


@pytest.fixture(scope="session")
def new_database(tmp_path_factory):
    """Makes empty databases in one real Postgres, and returns their URLs."""
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    assert cluster.claim()

    def make():
        name = f"test_{uuid.uuid4().hex}"
        sql(url, f"create database {name}")
        return url.replace("/postgres?", f"/{name}?")

    try:
        url = cluster.start()
        yield make
    finally:
        cluster.stop()
        shutil.rmtree(cluster.folder, ignore_errors=True)


@pytest.fixture
def database_url(new_database):
    return new_database()


@pytest.fixture(scope="session")
def server(new_database, tmp_path_factory):
    """One `up` with two workers, shared by tests that each use experiments of their own."""
    with Server(tmp_path_factory.mktemp("server"), new_database(), "--workers", 2) as running:
        yield running
    assert "Traceback" not in running.log.read_text(), running.log.read_text()[-5000:]
