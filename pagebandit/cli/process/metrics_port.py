"""Metrics on a private port of their own, where no key is asked for."""

import asyncio
import socket
import threading
from contextlib import closing, suppress

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.exposition import exposition
from pagebandit.store.postgres.database import Database
from pagebandit.store.traffic.spool import Spool


def serve_metrics(address: str, database_url: str, spool: Spool | None = None) -> None:
    """Answers at `PORT` (on loopback) or `HOST:PORT`, from a thread, until the process ends."""
    host, _, port = address.rpartition(":")
    try:
        listener = socket.create_server((host or "127.0.0.1", int(port)))
    except (OSError, ValueError, OverflowError) as error:
        raise Refusal(f"cannot listen on {address}: {error}", "--metrics-port") from None
    threading.Thread(
        target=asyncio.run, args=[_serve(listener, database_url, spool)], daemon=True
    ).start()


async def _serve(listener: socket.socket, database_url: str, spool: Spool | None) -> None:
    database = Database(database_url, connections=2, timeout=5)
    catalog = Catalog(database)

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
            body = await exposition(database, catalog, spool)
            head = f"content-type: {CONTENT_TYPE_PLAIN_0_0_4}\r\ncontent-length: {len(body)}"
            writer.write(f"HTTP/1.1 200 OK\r\n{head}\r\nconnection: close\r\n\r\n".encode() + body)
            await writer.drain()

    await (await asyncio.start_server(answer, sock=listener)).serve_forever()
