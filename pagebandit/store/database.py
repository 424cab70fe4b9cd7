"""A pool of connections on which nothing waits for ever, and one error for "Postgres is away"."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
from asyncpg import exceptions

from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]
    Pool: TypeAlias = asyncpg.Pool[asyncpg.Record]
else:
    Connection = Pool = Any

CONNECT_SECONDS = 5.0
AWAY = (
    OSError,  # timeouts too
    exceptions.PostgresConnectionError,
    exceptions.OperatorInterventionError,
    exceptions.InsufficientResourcesError,
    exceptions.PostgresSystemError,
    exceptions.InvalidAuthorizationSpecificationError,
    exceptions.InvalidCatalogNameError,
    exceptions.InvalidTransactionStateError,  # a standby, or a transaction that idled too long
    exceptions.InterfaceError,
    exceptions.InternalClientError,
)
# Plans are made once and kept. One made while a table was nearly empty would scan it whole after
# it has grown, so scans are discouraged; JIT would take their inflated cost at face value.
PLANNER = "set enable_seqscan = off; set jit = off; set plan_cache_mode = force_generic_plan"


class Unavailable(Exception):
    """Postgres did not answer. A write may or may not have happened."""


class Database:
    def __init__(self, pool: Pool, timeout: float) -> None:
        self._pool, self._timeout = pool, timeout

    @classmethod
    async def open(cls, url: str, *, connections: int = 4, timeout: float = 600.0) -> "Database":
        """Connects only when first used. `timeout` bounds each statement and each wait."""
        if not url.startswith(("postgres://", "postgresql://")):
            raise Refusal("must look like postgresql://user:password@host/name", "--database-url")
        pool = await asyncpg.create_pool(
            url,
            min_size=0,
            max_size=connections,
            timeout=min(timeout, CONNECT_SECONDS),
            command_timeout=timeout,
            init=lambda connection: connection.execute(PLANNER),
            reset=_keep_session,
        )
        return cls(pool, timeout)

    async def close(self) -> None:
        try:
            await asyncio.wait_for(self._pool.close(), 1)
        except AWAY:
            self._pool.terminate()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        try:
            connection = await self._pool.acquire(timeout=self._timeout)
        except (*AWAY, ValueError) as error:  # ValueError: a malformed URL
            raise Unavailable(_cause(error)) from error
        try:
            yield connection
        except BaseException as error:
            # Closing rolls back at once, where a frozen server would never answer a rollback.
            try:
                if connection.is_in_transaction() or not isinstance(error, asyncpg.PostgresError):
                    connection.terminate()
            except exceptions.InterfaceError:
                pass  # it was lost, and the pool has taken it back
            if isinstance(error, AWAY):
                raise Unavailable(_cause(error)) from error
            raise
        finally:
            await self._pool.release(connection)

    @asynccontextmanager
    async def transaction(self, *, dry_run: bool = False) -> AsyncIterator[Connection]:
        async with self.connection() as connection:
            # A process that freezes half-way must not hold its locks against the others.
            await connection.execute("begin; set local idle_in_transaction_session_timeout = '10s'")
            yield connection
            await connection.execute("rollback" if dry_run else "commit")

    async def fetch(self, query: str, *arguments: Any) -> list[asyncpg.Record]:
        async with self.connection() as connection:
            return await connection.fetch(query, *arguments)

    async def value(self, query: str, *arguments: Any) -> Any:
        """The first column of the first row, or None."""
        rows = await self.fetch(query, *arguments)
        return rows[0][0] if rows else None


async def _keep_session(connection: object) -> None:
    """Saves the round trip with which asyncpg would reset a connection, and keeps `PLANNER`."""


def _cause(error: BaseException) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error).partition("\n")[0]
