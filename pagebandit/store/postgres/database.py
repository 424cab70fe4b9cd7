"""A pool of connections on which nothing waits for ever, and one error for "Postgres is away"."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
from asyncpg import exceptions

from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres.urls import OPTION, VERIFIED, for_driver

if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

APPLICATION = "pagebandit"  # by which `stalls` tells our connections from others'
CONNECT_SECONDS = 5.0
# A process that freezes half-way must not hold its locks against the others for longer.
STALL_SECONDS = 10
BEGIN = f"begin; set local idle_in_transaction_session_timeout = '{STALL_SECONDS}s'"
AWAY = (
    OSError,  # timeouts too
    exceptions.PostgresConnectionError,
    exceptions.OperatorInterventionError,
    exceptions.InsufficientResourcesError,
    exceptions.PostgresSystemError,
    exceptions.InvalidAuthorizationSpecificationError,
    exceptions.InvalidCatalogNameError,
    exceptions.InvalidTransactionStateError,  # a standby, or a transaction that idled too long
    exceptions.InterfaceError,  # the connection was closed
    exceptions.InternalClientError,
)
# Plans are made once and kept. One made while a table was nearly empty would scan it whole after
# it has grown, so scans are discouraged; JIT would take their inflated cost at face value.
PLANNER = "set enable_seqscan = off; set jit = off; set plan_cache_mode = force_generic_plan"


class Unavailable(Exception):
    """Postgres did not answer. A write may or may not have happened."""


class Database:
    """It has a pool of its own, since asyncpg's starts two tasks and a timer for each statement.

    `benchmarks/plumbing.py` measures what that would cost the decisions.
    """

    def __init__(self, url: str, connections: int = 4, timeout: float = 600.0) -> None:
        """Connects only when first used. `timeout` bounds each statement and each wait."""
        self._target, self._timeout = for_driver(url), timeout
        self._idle: list[Connection] = []
        self._free = asyncio.Semaphore(connections)

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()

    async def _acquire(self) -> Connection:
        while self._idle and not self._free.locked():
            if not (connection := self._idle.pop()).is_closed():
                # The semaphore is not locked, so this returns at once and needs no timeout.
                await self._free.acquire()
                return connection
        async with asyncio.timeout(self._timeout):
            await self._free.acquire()
        try:
            if self._idle and not (connection := self._idle.pop()).is_closed():
                return connection
            return await self._connect()
        except BaseException:
            self._free.release()
            raise

    async def _connect(self) -> Connection:
        try:
            connection = await asyncpg.connect(
                self._target.url,
                timeout=min(self._timeout, self._target.connect_seconds or CONNECT_SECONDS),
                command_timeout=self._timeout,
                statement_cache_size=0 if self._target.pooled else 200,
                server_settings={"application_name": APPLICATION},
            )
        except ssl.SSLCertVerificationError as error:
            # This counts as an outage, since the server's certificate may yet be renewed.
            raise Unavailable(f"its certificate is not trusted: {error.verify_message}") from error
        except exceptions.ClientConfigurationError as error:
            hint = f"; name yours in sslrootcert, or use {VERIFIED}"
            raise Refusal(_cause(error) + hint * ("root certif" in str(error)), OPTION) from error
        except ValueError as error:
            raise Refusal("is not a valid URL; escape any @ : / or # in it", OPTION) from error
        except (exceptions.UndefinedObjectError, exceptions.InvalidParameterValueError) as error:
            raise Refusal(f"{_cause(error)}; remove it from the URL", OPTION) from error
        except exceptions.InternalServerError as error:  # as when it starts on a full disk
            raise Unavailable(_cause(error)) from error
        try:
            if not self._target.pooled:
                await connection.execute(PLANNER)
        except BaseException:
            connection.terminate()
            raise
        return connection

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        try:
            connection = await self._acquire()
            try:
                yield connection
            except BaseException:
                # Closing rolls back at once, where a frozen server would never answer a rollback.
                connection.terminate()
                raise
            else:
                self._idle.append(connection)
            finally:
                self._free.release()
        except AWAY as error:
            # Whatever broke this connection has probably broken the idle ones too.
            await self.close()
            raise Unavailable(_cause(error)) from error

    @asynccontextmanager
    async def transaction(self, *, dry_run: bool = False) -> AsyncIterator[Connection]:
        async with self.connection() as connection:
            await connection.execute(BEGIN)
            yield connection
            await connection.execute("rollback" if dry_run else "commit")

    async def fetch(self, query: str, *arguments: Any) -> list[asyncpg.Record]:
        async with self.connection() as connection:
            return await connection.fetch(query, *arguments)

    async def value(self, query: str, *arguments: Any) -> Any:
        """The first column of the first row, or None."""
        rows = await self.fetch(query, *arguments)
        return rows[0][0] if rows else None


def _cause(error: BaseException) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error).partition("\n")[0]
