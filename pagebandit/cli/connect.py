"""Gives a command its database, starting the private one for a moment if nothing else has."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pagebandit.cli.app import note
from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.cluster import START_SECONDS, Cluster
from pagebandit.store.postgres.database import Database, Unavailable
from pagebandit.store.postgres.schema import migrate

T = TypeVar("T")


class Unreachable(Refusal):
    """Postgres does not answer."""


def make_data_dir(data_dir: Path) -> Path:
    if not data_dir.exists():
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        (data_dir / ".gitignore").write_text("*\n")
    return data_dir.resolve()


@contextmanager
def database_at(data_dir: Path, database_url: str | None, *, create: bool = False) -> Iterator[str]:
    """The URL of the given database, or of the private one, which runs at least meanwhile."""
    if database_url:
        yield database_url
        return
    if not Cluster(data_dir).folder.exists():
        if not create:
            raise Refusal(
                f"there is no database in {data_dir}; run `pagebandit up FILE` first, go to the "
                "folder where that was run, or give --data-dir or --database-url"
            )
        note(
            f"making a new database in {data_dir.resolve()}; a pagebandit that was started in "
            "another folder will not see it"
        )
    cluster, deadline = Cluster(make_data_dir(data_dir)), time.monotonic() + START_SECONDS
    try:
        while not (url := cluster.start() if cluster.claim() else cluster.url()):
            if time.monotonic() > deadline:
                raise Refusal(
                    f"the Postgres in {data_dir} is not answering; see postgres.log there"
                )
            time.sleep(0.05)
        yield url
    finally:
        cluster.stop()


def use(url: str, work: Callable[[Database], Awaitable[T]]) -> T:
    """Runs `work` on a migrated database."""

    async def run() -> T:
        database = Database(url, timeout=24 * 3600)
        try:
            await migrate(database)
            return await work(database)
        except Unavailable as error:
            raise Unreachable(f"cannot use Postgres: {error}") from None
        finally:
            await database.close()

    return asyncio.run(run())


def with_database(
    data_dir: Path,
    database_url: str | None,
    work: Callable[[Database], Awaitable[T]],
    *,
    create: bool = False,
) -> T:
    with database_at(data_dir, database_url, create=create) as url:
        return use(url, work)
