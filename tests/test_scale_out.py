from tests.faults import Postgres, Traffic
from tests.mishaps import CONTEXT
from tests.proxies import caddy, pgbouncer
from tests.servers import Server, apply, eventually, sql


def test_two_services_and_two_trainers_share_one_postgres_through_pgbouncer(tmp_path):
    with (
        Postgres(tmp_path / "postgres") as postgres,
        pgbouncer(postgres.port) as url,
        Server(tmp_path, url, "--data-dir", "one") as one,
        Server(tmp_path, url, "--data-dir", "two") as two,
        caddy(tmp_path, [one.port, two.port]) as port,
    ):
        flows = [Traffic([port], apply(url, context=CONTEXT), per_second=30) for _ in range(2)]
        eventually(
            lambda: (
                len(
                    sql(
                        postgres.direct,
                        "select distinct holder from lease where holder is not null",
                    )
                )
                == 2
            )
        )
        one.database_url = postgres.direct
        for traffic in flows:
            traffic.flow(100)
        for traffic in flows:
            traffic.reconcile(one, postgres.direct)
            assert not traffic.failures
        assert one.metric("pagebandit_decisions_total")
        assert two.metric("pagebandit_decisions_total")
    assert "Traceback" not in one.log.read_text() + two.log.read_text()
