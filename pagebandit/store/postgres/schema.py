"""Brings a database up to this version's schema."""

from importlib.resources import files

import asyncpg

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.database import Database

MIGRATION_LOCK = 0x7061676562616E64  # any number that is ours alone
MIGRATIONS = sorted(files(__package__).joinpath("migrations").iterdir(), key=lambda file: file.name)


async def migrate(database: Database) -> None:
    """Safe when several processes start at once: one migrates, in one transaction, and all wait."""
    try:
        async with database.transaction() as connection:
            await connection.execute("select pg_advisory_xact_lock($1)", MIGRATION_LOCK)
            await connection.execute("create table if not exists migration (name text primary key)")
            applied = {row["name"] for row in await connection.fetch("select name from migration")}
            if applied - {file.name for file in MIGRATIONS}:
                raise Refusal("this database was made by a newer pagebandit; upgrade this one")
            for file in MIGRATIONS:
                if file.name not in applied:
                    await connection.execute(file.read_text("utf-8"))
                    await connection.execute("insert into migration values ($1)", file.name)
    except (asyncpg.InsufficientPrivilegeError, asyncpg.DuplicateTableError) as error:
        raise Refusal(f"{error}; give pagebandit an empty database that its user owns") from None


async def installation_secret(database: Database) -> bytes:
    return bytes(await database.value("select secret from installation"))
