import signal
import time
from uuid import uuid4

import pytest

from pagebandit.cli.connect import use
from pagebandit.model.ids import visit_ids
from pagebandit.store.learning import leases
from pagebandit.store.traffic import visits
from tests.servers import Process, Server, apply, eventually, free_port, sql


def test_after_kill_9_no_visit_is_lost_or_learned_twice(database_url, tmp_path):
    with Server(tmp_path, database_url, command="serve") as server:
        name, sent = server.apply(holdout=0.2), 0

        def send():
            decisions = server.decide_all(name, [{}] * 20)
            server.convert_all(name, [{"visit": d["visit"]} for d in decisions[:5]])
            return 20

        for _ in range(2):
            trainer, before = Process(tmp_path, "train", "--database-url", database_url), sent
            while server.report(name)["trained"] <= before:
                sent += send()
                time.sleep(0.2)
            sent += send()
            trainer.stop(signal.SIGKILL)
        port = free_port()
        with Process(tmp_path, "train", "--database-url", database_url, "--metrics-port", port):
            report = server.settled_report(name)
            scraped = server.http.get(f"http://127.0.0.1:{port}/metrics").text
            server.wait_for_workers()
            rate = server.decide(name, key=True, explain=True)["rate"]
    assert (report["visits"], report["trained"], report["conversions"]) == (sent, sent, sent // 4)
    assert 0.1 < rate < 0.45
    assert "pagebandit_trainer_round_seconds_count" in scraped
    assert f'pagebandit_trained_visits_total{{experiment="{name}"}} {sent}' in scraped


def test_trainers_share_the_experiments_and_one_that_lost_its_lease_cannot_write(database_url):
    for _ in range(4):
        apply(database_url)
    first, second = uuid4(), uuid4()

    async def scenario(database):
        held = await leases.renew(database, first)
        assert len(held) == 4
        assert not await leases.renew(database, second)
        kept, taken = await leases.renew(database, first), await leases.renew(database, second)
        assert (len(kept), len(taken), kept.keys() | taken.keys()) == (2, 2, held.keys())
        async with leases.leading(database, next(iter(kept.values()))):
            pass
        with pytest.raises(leases.LeaseLost):
            async with leases.leading(database, held[next(iter(taken))]):
                pass

    use(database_url, scenario)


def test_a_visit_that_commits_after_later_ones_is_still_learned(server):
    name = server.apply()
    (visit,) = sql(server.database_url, "select id from experiment where name = $1", name)
    server.decide(name)  # makes the month's partition

    async def commit_late(database):
        async with database.transaction() as connection:
            (id,) = visit_ids(visit["id"], time.time(), b"123456789")
            row = id, id, True, False, None, None, "learner", 1, 0, b"\0\0", 1, bytes(20), "[]"
            await connection.fetch(visits.INSERT, visit["id"], 0, 1, None, *([v] for v in row))
            await connection.execute("set local idle_in_transaction_session_timeout = 0")
            server.decide(name)
            eventually(lambda: server.report(name)["trained"] == 2)

    use(server.database_url, commit_late)
    assert server.settled_report(name)["trained"] == 3
