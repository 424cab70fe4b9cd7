import asyncio

from pagebandit.cli.connect import use
from pagebandit.store.postgres import schema
from pagebandit.store.postgres.database import Database
from tests.servers import sql


def test_a_long_migration_tells_its_progress_and_outlasts_both_time_limits(
    database_url, tmp_path, monkeypatch, caplog
):
    ((name,),) = use(database_url, lambda database: database.fetch("select current_database()"))
    sql(database_url, f"alter database {name} set statement_timeout = '1s'")
    (slow := tmp_path / "999_slow.sql").write_text("select pg_sleep(2.5); create table slow ()")
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, slow])
    monkeypatch.setattr(schema, "PROGRESS_SECONDS", 1)

    async def migrate():
        hasty = Database(database_url, timeout=2)
        await schema.migrate(hasty)
        await hasty.close()

    asyncio.run(migrate())
    assert sql(database_url, "select from slow") == []
    assert "upgrading the database: step 1 of 1, 2 s so far" in caplog.messages
