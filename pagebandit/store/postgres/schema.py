"""Brings a database up to this version's schema."""

import asyncio
import itertools
import logging
from collections.abc import Awaitable
from importlib.resources import files

import asyncpg

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.database import Database

# Progress is logged as a warning, since that is the level which a plain command shows too.
log = logging.getLogger(__name__)

PROGRESS_SECONDS = 5
LONGEST_SECONDS = 24 * 3600.0  # for one migration, in place of the caller's limit on a statement
MIGRATION_LOCK = 0x7061676562616E64  # any number that is ours alone
MIGRATIONS = sorted(files(__package__).joinpath("migrations").iterdir(), key=lambda file: file.name)


async def migrate(database: Database) -> None:
    """Safe when several processes start at once: one migrates, in one transaction, and all wait."""
    try:
        async with database.transaction() as connection:
            await connection.execute("set local statement_timeout = 0; set local lock_timeout = 0")
            lock = connection.execute("select pg_advisory_xact_lock($1)", MIGRATION_LOCK)
            await _with_progress(lock, "waiting for another process to upgrade the database")
            await connection.execute("create table if not exists migration (name text primary key)")
            applied = {row["name"] for row in await connection.fetch("select name from migration")}
            if applied - {file.name for file in MIGRATIONS}:
                raise Refusal("this database was made by a newer pagebandit; upgrade this one")
            due = [file for file in MIGRATIONS if file.name not in applied]
            if due:
                # The pool's settings suit short statements, and a migration reads whole tables.
                await connection.execute("set local enable_seqscan = on")
            for number, file in enumerate(due, 1):
                step = f"upgrading the database: step {number} of {len(due)}"
                if applied:
                    log.warning(step)
                work = connection.execute(file.read_text("utf-8"), timeout=LONGEST_SECONDS)
                await _with_progress(work, step)
                await connection.execute("insert into migration values ($1)", file.name)
    except (asyncpg.InsufficientPrivilegeError, asyncpg.DuplicateTableError) as error:
        raise Refusal(f"{error}; give pagebandit an empty database that its user owns") from None


async def _with_progress(work: Awaitable[object], step: str) -> None:
    async def tell() -> None:
        for seconds in itertools.count(PROGRESS_SECONDS, PROGRESS_SECONDS):
            await asyncio.sleep(PROGRESS_SECONDS)
            log.warning("%s, %d s so far", step, seconds)

    telling = asyncio.create_task(tell())
    try:
        await work
    finally:
        telling.cancel()


async def installation_secret(database: Database) -> bytes:
    return bytes(await database.value("select secret from installation"))
