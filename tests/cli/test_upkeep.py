"""Erasure, retention, backups and upgrades."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from pagebandit.cli.connect import use
from pagebandit.model.arrays import unpack
from pagebandit.model.ids import visit_ids, visit_keys, visitor_hash
from pagebandit.store.learning import policies
from pagebandit.store.postgres import schema
from pagebandit.store.traffic import erasure, retention, visits
from pagebandit.store.traffic.spool import Spool, SpooledVisit
from pagebandit.store.traffic.visits import NewVisit
from tests.servers import Server, eventually, run, sql


def everything(database_url):
    tables = sql(database_url, "select tablename from pg_tables where schemaname = 'public'")
    rows = {table: sql(database_url, f"select t::text from {table} t") for (table,) in tables}
    return {table: " ".join(row[0] for row in found) for table, found in rows.items()}


def new_visit(id, visitor):
    return NewVisit(
        id, visitor, True, False, None, None, "learner", 1, 0, b"\0\0", 1, bytes(20), "[]"
    )


def test_forget_removes_a_visitor_from_every_table_the_learner_and_the_spool(server):
    name, url = server.apply(context={"town": "category"}), server.database_url
    server.decide_all(name, [{"context": {"town": "common"}}] * 30)
    visit = server.decide(name, "to-forget", key=True, context={"town": "rare-town"})["visit"]
    server.convert(name, key=True, visitor="to-forget", id="order-to-forget", value=5)
    server.post("/v1/identify", {"visit": visit, "visitor": "customer-to-forget"}, key=True)
    before, id = server.settled_report(name), bytes.fromhex(visit)
    own = "select data from checkpoint join experiment e on e.id = experiment where name = $1"

    def remembered():
        stored = b"".join(array.tobytes() for array in unpack(sql(url, own, name)[0][0]).values())
        return visit_keys([id]).tobytes() in stored or b"rare-town" in stored

    # The last few visits may be in the journal alone, and publishing afresh makes a checkpoint.
    use(url, lambda database: policies.republish(database, int.from_bytes(id[4:7])))
    eventually(remembered)
    hashed = visitor_hash(use(url, schema.installation_secret), "to-forget")
    spool, data_dir = Spool(server.log.parent / ".pagebandit"), server.log.parent / ".pagebandit"
    with spool.replaying() as held:
        (spooled,) = visit_ids(int.from_bytes(id[4:7]), time.time(), b"forgotten")
        waiting = SpooledVisit(
            time.time() - 1, int.from_bytes(id[4:7]), 0, 1, new_visit(spooled, hashed)
        )
        spool.add_visits([waiting])
        done = run("forget", "customer-to-forget", "--data-dir", data_dir, "--database-url", url)
        assert (held, done.stdout) == (True, "removed 2 visits, with their events\n"), done.stderr
        assert hashed not in (data_dir / "spool.sqlite").read_bytes()
    spool.add_visits([waiting])  # as from another machine's
    eventually(lambda: not spool.waiting() and not remembered())
    after = server.settled_report(name, stages=(0, 1))
    assert (after["visits"], after["value"]) == (before["visits"], before["value"])
    for table, text in everything(url).items():
        traces = ["to-forget", "rare-town"] + [hashed.hex()] * (table != "forgotten")
        traces += [visit, spooled.hex()] * (table != "queue")
        assert not [trace for trace in traces if trace in text], table
    assert use(url, lambda database: erasure.forget(database, "to-forget")).visits == 0


def test_retention_drops_old_visits_and_keeps_the_totals(database_url, tmp_path):
    with Server(tmp_path, database_url) as server:
        name, then = server.apply(), time.time() - 200 * 86400
        ids = visit_ids(1, then, np.random.default_rng(0).bytes(90))
        secret = use(database_url, schema.installation_secret)
        old = [new_visit(id, visitor_hash(secret, f"old{i}")) for i, id in enumerate(ids)]
        use(database_url, lambda database: visits.insert(database, 1, 0, 1, old, seen=then))
        server.convert(
            name,
            key=True,
            visit=ids[0].hex(),
            value=7,
            time=time.strftime("%FT%TZ", time.gmtime(then + 60)),
        )
        recent = server.decide(name, "recent")
        before = server.settled_report(name, stages=(0, 1))
        eventually(lambda: len(sql(database_url, "select from queue")) == 1)
        assert not use(database_url, retention.sweep)  # by default all is kept
        assert "attribution window" in run("retention", "1d", "--database-url", database_url).stderr
        assert "90d" in run("retention", "90d", "--database-url", database_url).stdout
        assert use(database_url, retention.sweep)
        stored = everything(database_url)
        assert not [table for table, text in stored.items() for id in ids if id.hex() in text]
        assert server.decide(name, "recent") == recent
        for _ in range(2):
            after = server.settled_report(name)
            assert (after["visits"], after["value"]) == (before["visits"], 7) == (11, 7)
            server.operate(name, "retrain")
        assert server.decide(name, "old0", key=True)["visit"] != ids[0].hex()


def test_a_backup_moves_a_private_cluster_to_an_outside_postgres(database_url, tmp_path):
    (tmp_path / "x.toml").write_text('name = "x"\n[features.title.variants]\na = 1\nb = 2\n')
    with Server(tmp_path, None, "x.toml") as server:
        decisions = server.decide_all("x", [{"visitor": i} for i in range(20)])
        assert run("backup", "copy", cwd=tmp_path).returncode == 0
    assert (tmp_path / "copy").stat().st_mode & 0o077 == 0
    restore = "restore", tmp_path / "copy", "--database-url", database_url
    assert run(*restore).stdout == "Restored 1 experiment\n"
    assert "restore into an empty one" in run(*restore).stderr
    with Server(tmp_path, database_url) as server:
        assert server.decide_all("x", [{"visitor": i} for i in range(21)])[:20] == decisions
        assert server.settled_report("x", stages=[0])["visits"] == 21


def test_processes_may_migrate_at_once_and_an_older_one_refuses_a_newer_database(database_url):
    with ThreadPoolExecutor(4) as threads:
        secrets = set(
            threads.map(lambda _: use(database_url, schema.installation_secret), range(4))
        )
    assert len(secrets) == 1
    sql(database_url, "insert into migration values ('999_future.sql')")
    assert "newer pagebandit" in run("list", "--database-url", database_url).stderr


def test_logs_metrics_and_errors_hold_no_key_address_or_visitor_id(database_url, tmp_path):
    options = "--trusted-proxy", "127.0.0.1", "--rate-limit", 1
    with Server(
        tmp_path, database_url, *options, command="serve", PAGEBANDIT_LOG_FORMAT="json"
    ) as server:
        name, said = server.apply(context={"n": "number"}), []
        key = server.post("/v1/keys", {"name": "k", "kind": "postback"}, key=True)["key"]
        sql(database_url, "alter table event add check (name <> 'boom')")
        server.http.headers["x-forwarded-for"] = "203.0.113.77"
        for body in [{"context": {"n": "x"}}, {"oops": 1}, {}] * 3:
            body |= {"visitor": "private-visitor"}
            said.append(server.http.post(f"/v1/experiments/{name}/decide", json=body).text)
        server.wait_for_workers()
        for path in ("/v1/postback", "/nothing", "/v1/convert"):
            query = {"key": key, "visit": server.decide(name, key=True)["visit"], "event": "boom"}
            said.append(server.http.get(path, params=query | {"id": "private-order"}).text)
        said.append(server.http.get("/metrics", headers={"authorization": f"Bearer {key}"}).text)
        said.append(
            server.http.get("/metrics", headers={"authorization": "Bearer test-admin-token"}).text
        )
    log = server.log.read_text()
    entries = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert any("CheckViolation" in entry.get("error", "") for entry in entries)
    for secret in (key, "test-admin-token", "203.0.113.77", "private-order"):
        assert secret not in log + "".join(said)
    assert "private-visitor" not in log + "".join(
        text for text in said if '"visit"' not in text[:9]
    )
