"""A Postgres that fails while it is being connected to."""

import asyncio

import pytest

from pagebandit.store.postgres.database import Database, Unavailable

FATAL = b"SFATAL\0CXX000\0Mcould not write init file\0\0"


def test_an_internal_error_on_connecting_means_that_postgres_is_away():
    async def refuse(reader, writer):
        await reader.read(1000)
        writer.write(b"E" + (len(FATAL) + 4).to_bytes(4) + FATAL)
        await reader.read()
        writer.close()

    async def ask():
        async with await asyncio.start_server(refuse, "127.0.0.1", 0) as server:
            port = server.sockets[0].getsockname()[1]
            await Database(f"postgresql://u@127.0.0.1:{port}/d?sslmode=disable").value("select 1")

    with pytest.raises(Unavailable, match="could not write init file"):
        asyncio.run(ask())
