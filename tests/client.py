"""A bare HTTP connection to loopback. A general client would cost more CPU than the service."""

import asyncio
import re

import msgspec

from tests.servers import TOKEN


class Client:
    def __init__(self, port):
        self._port, self._streams = port, None

    async def send(self, path, body=None, key=False):
        """POSTs a body, or GETs without one. Returns the status and the answer."""
        reader, writer = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        self._streams = None  # a connection that fails or is cancelled half-way is not used again
        data = b"" if body is None else msgspec.json.encode(body)
        head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nhost: pagebandit\r\n"
        head += f"authorization: Bearer {TOKEN}\r\n" * key
        try:
            writer.write(f"{head}content-length: {len(data)}\r\n\r\n".encode() + data)
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            data = await reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
        except BaseException:
            writer.close()
            raise
        if b"connection: close" not in answer:
            self._streams = reader, writer
        return int(answer[9:12]), data

    async def call(self, path, body=None, key=False):
        status, data = await self.send(path, body, key)
        assert status == 200, data
        return msgspec.json.decode(data)
