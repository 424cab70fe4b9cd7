import asyncio
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import pytest

from pagebandit.cli.connect import Unreachable, use
from pagebandit.store.postgres import stalls
from pagebandit.store.postgres.database import APPLICATION
from tests.faults import Postgres, stalled
from tests.proxies import pgbouncer
from tests.servers import apply, eventually, sql

LOCK = "select from lease for update"
PATIENCE = 1


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(stalls, "STALL_SECONDS", PATIENCE)


def test_a_stalled_transaction_behind_pgbouncer_loses_its_locks(tmp_path):
    with Postgres(tmp_path) as postgres, pgbouncer(postgres.port) as url:
        apply(url)
        with stalled(url, LOCK):
            assert not sql(postgres.direct, f"{LOCK} skip locked")
            assert eventually(lambda: use(url, stalls.end)) == 1
            eventually(lambda: sql(postgres.direct, f"{LOCK} skip locked"), 5)


def test_a_transaction_that_stops_reading_its_result_loses_its_locks(database_url):
    apply(database_url)

    async def work(database):
        async with database.transaction() as connection:
            await connection.execute(LOCK)
            reading = asyncio.create_task(connection.execute("select repeat('x', 9000000)"))
            await asyncio.sleep(0)
            frozen_meanwhile.submit(eventually, lambda: use(database_url, stalls.end), 8).result()
            await reading

    with ThreadPoolExecutor() as frozen_meanwhile, pytest.raises(Unreachable):
        use(database_url, work)


def test_slow_idle_and_foreign_connections_are_left_alone(database_url, new_database):
    async def work(database):
        foreign = await asyncpg.connect(database_url)
        elsewhere, idle = [
            await asyncpg.connect(url, server_settings={"application_name": APPLICATION})
            for url in (other_database, database_url)
        ]
        for connection in (foreign, elsewhere):
            await connection.execute("begin; select pg_current_xact_id()")
        async with database.transaction() as connection:
            slow = asyncio.create_task(connection.execute(f"{LOCK}; select pg_sleep(3)"))
            await asyncio.sleep(2 * PATIENCE)
            assert await stalls.end(database) == 0
            await slow
        for connection in (foreign, elsewhere, idle):
            assert await connection.fetchval("select 1") == 1
            await connection.close()

    other_database = new_database()
    use(database_url, work)
