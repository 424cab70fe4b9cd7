"""A worker's background tasks, and a race that is no outage."""

from pagebandit.cli.connect import use
from pagebandit.model.ids import visitor_hash
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.decisions import Decisions
from pagebandit.service.decide.proposals import Ask
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.store.traffic import visits
from pagebandit.store.traffic.spool import Spool
from tests.servers import Server, apply, eventually, run, sql


def test_o7_a_task_that_meets_an_unexpected_error_logs_it_and_goes_on(database_url, tmp_path):
    with Server(tmp_path, database_url, command="serve") as server:
        name = server.apply()
        sql(database_url, "alter table key rename to hidden")
        eventually(lambda: 'relation "key" does not exist' in server.log.read_text())
        sql(database_url, "alter table hidden rename to key")
        key = run("keys", "create", "later", "--database-url", database_url).stdout.strip()
        path, headers = f"/v1/experiments/{name}/decide", {"authorization": f"Bearer {key}"}
        eventually(lambda: server.http.post(path, json={}, headers=headers).is_success)


def test_o7_a_decision_that_keeps_losing_to_edits_is_no_outage(database_url, tmp_path, monkeypatch):
    forced = [{"variant": {"title": "b"}, "min_share": 1}]
    name = apply(database_url, {"title": "ab"}, rules=forced)
    outage = CircuitBreaker(Spool(tmp_path))

    async def decide(database):
        await (catalog := Catalog(database)).load()
        ask = Ask(visitor_hash(catalog.secret, "u1"), True, ())
        return await Decisions(database, catalog, outage).place(catalog.by_name[name].id, 0, [ask])

    async def lose(database, experiment, step, definition, new, replacing):
        return {visit.id for visit in new}  # as if a worker that is behind always came first

    use(database_url, decide)
    apply(database_url, {"title": "ac"}, name)
    monkeypatch.setattr(visits, "insert", lose)
    (placed,) = use(database_url, decide)
    assert (placed.id, placed.page, outage.away, outage.spool.waiting()) == (None, b"\0", False, 0)
