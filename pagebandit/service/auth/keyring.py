"""The keys, kept in the worker so that checking one never waits for Postgres."""

import asyncio
from contextlib import suppress

import msgspec

from pagebandit.model.refusal import Refusal
from pagebandit.service.failover.circuit_breaker import CircuitBreaker
from pagebandit.store.access import keys
from pagebandit.store.access.keys import Key
from pagebandit.store.access.tokens import token_hash
from pagebandit.store.postgres.database import Database, Unavailable


class Keyring:
    def __init__(self) -> None:
        self.keys: dict[bytes, Key] | None = None  # by hash
        self._changes = -1

    def find(self, key: str) -> Key | None:
        if self.keys is None:
            # The status is 503 because a 401 would tell the caller not to try again.
            raise Refusal("the keys have not been loaded yet; try again shortly", None, 503)
        found = self.keys.get(token_hash(key))
        return None if not found or found.revoked else found

    def revoked(self, key: str) -> Key | None:
        """A key that has been ended, so that its refused sales can be shown on its site."""
        found = (self.keys or {}).get(token_hash(key))
        return found if found and found.revoked else None

    async def follow(self, database: Database, breaker: CircuitBreaker) -> None:
        """A copy of the keys' hashes is kept in the spool, for a start while Postgres is away."""
        while True:
            try:
                if (changes := await keys.changes(database)) != self._changes:
                    self.keys = await keys.by_hash(database)
                    await breaker.locally(
                        breaker.spool.keep, {"keys": msgspec.msgpack.encode(self.keys)}
                    )
                    self._changes = changes
            except Unavailable:  # The catalog has logged the outage.
                with suppress(Unavailable):
                    if self.keys is None and (
                        kept := await breaker.locally(breaker.spool.kept, "keys")
                    ):
                        self.keys = msgspec.msgpack.decode(kept[0], type=dict[bytes, Key])
            await asyncio.sleep(keys.POLL_SECONDS)
