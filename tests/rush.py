"""Open-loop traffic: decisions are sent on a schedule, whether or not earlier ones were answered.

Like a proxy, it opens another connection whenever all are in use. Each latency runs from when the
request was due, so a wait for a connection, or for this process, counts against the service.
"""

import asyncio
import gc
import time
from collections import deque
from dataclasses import dataclass, field

import uvloop

from pagebandit.service.http.connections import raise_file_limit
from tests.servers import sql

BODY = b'{"context":{"device":"v1"}}'


@dataclass
class Phase:
    per_second: float
    seconds: float
    answered: list[float] = field(default_factory=list)  # latencies
    refused: list[float] = field(default_factory=list)
    visits: list[bytes] = field(default_factory=list)
    failed: list[bytes] = field(default_factory=list)  # any other answer, or none


class _Line(asyncio.Protocol):
    """One connection. An answer is written in one piece, so over loopback it comes in one."""

    def __init__(self, rush):
        self._rush, self._call = rush, None

    def connection_made(self, transport):
        self.transport = transport
        self._rush.lines.append(self)
        self._rush.opening -= 1
        self._next()

    def send(self, call):
        self._call = call
        self.transport.write(self._rush.request)

    def data_received(self, data):
        (due, phase), self._call = self._call, None
        if data[9:12] == b"503":
            phase.refused.append(time.monotonic() - due)
        elif data[9:12] == b"200":
            phase.answered.append(time.monotonic() - due)
            phase.visits.append(data.partition(b'"visit":"')[2][:32])
        else:
            phase.failed.append(data)
        self._next()

    def _next(self):
        if self._rush.due:
            self.send(self._rush.due.popleft())
        else:
            self._rush.idle.append(self)

    def connection_lost(self, error):
        if self._call:
            self._call[1].failed.append(b"hung up")


class _Rush:
    def __init__(self, port, name, most_connections):
        head = f"POST /v1/experiments/{name}/decide HTTP/1.1\r\nhost: pagebandit\r\n"
        self.request = f"{head}content-length: {len(BODY)}\r\n\r\n".encode() + BODY
        self._port, self._most, self._opened = port, most_connections, []
        self.lines, self.idle, self.due, self.opening = [], [], deque(), 0

    def _dispatch(self):
        while self.due and self.idle:
            self.idle.pop().send(self.due.popleft())
        loop = asyncio.get_running_loop()
        for _ in range(min(len(self.due) - self.opening, self._most - len(self._opened))):
            self.opening += 1
            connect = loop.create_connection(lambda: _Line(self), "127.0.0.1", self._port)
            self._opened.append(loop.create_task(connect))

    async def run(self, phases):
        start = time.monotonic()
        for phase in phases:
            sent, total = 0, int(phase.per_second * phase.seconds)
            while sent < total:
                until = min(total, int((time.monotonic() - start) * phase.per_second))
                self.due.extend((start + n / phase.per_second, phase) for n in range(sent, until))
                sent = max(sent, until)
                self._dispatch()
                await asyncio.sleep(0.001)
            start += phase.seconds
        async with asyncio.timeout(60):
            await asyncio.gather(*self._opened)
            while self.due or len(self.idle) < len(self.lines):
                await asyncio.sleep(0.01)
        for line in self.lines:
            line.transport.close()


def rush(server, name, phases, most_connections=4000):
    """Fills in the phases. The visits that were answered, and no others, must be stored."""
    server.decide(name, preview={})  # which has it loaded, and stores nothing
    raise_file_limit()
    gc.disable()  # its pauses would be put down to the service
    try:
        uvloop.run(_Rush(server.port, name, most_connections).run(phases))
    finally:
        gc.enable()
    assert not [answer for phase in phases for answer in phase.failed][:3]
    query = "select v.id from visit v join experiment e on e.id = experiment where name = $1"
    stored = [row["id"].hex().encode() for row in sql(server.database_url, query, name)]
    assert sorted(stored) == sorted(visit for phase in phases for visit in phase.visits)
    return phases
