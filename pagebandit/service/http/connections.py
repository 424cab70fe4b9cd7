"""What Sanic's connections lack: a prompt accept, a cheap refusal, and an end to slow requests.

These rely on Sanic's internals. Without either of the first two, answers take seconds under an
overload, as `benchmarks/plumbing.py` shows. Without the third, slow callers could hold
every connection.
"""

import asyncio
import resource
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from sanic.http import Http, Stage
from sanic.server.protocols.http_protocol import HttpProtocol

from pagebandit.service.http.load_shedding import LAST_REFUSAL, Load, raw_answer, refusal_of

# A request must be complete this long after `check_timeouts` first sees it unfinished. That check
# may come up to five seconds after the request began.
ARRIVAL_SECONDS = 9.0
UPLOAD_SECONDS = 300.0  # for a large body, whose sender has shown a key
ACCEPTED_AT_ONCE = 512
TOO_SLOW = raw_answer(
    "408 Request Timeout", "the request took too long to send", "connection: close"
)
_joining: set[asyncio.Task[Any]] = set()  # The event loop keeps only weak references to tasks.


def _unfinished(http: Http) -> bool:
    return http.stage is Stage.REQUEST or (http.stage is not Stage.IDLE and bool(http.request_body))


class Connection(HttpProtocol):
    __slots__ = ("_arriving", "_load")

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._arriving: tuple[object, float] = None, 0.0  # which request, and since when
        self._load: Load = self.app.ctx.load

    def data_received(self, data: bytes) -> None:
        refusal = None if self._load.admits(data) or self._in_use() else refusal_of(data)
        self._load.note(refusal is not None)
        if refusal is None:
            HttpProtocol.data_received(self, data)
        elif self.transport:
            self._time = time.monotonic()
            self.transport.write(refusal)
            if refusal is LAST_REFUSAL:
                self.transport.close()

    def _in_use(self) -> bool:
        """Whether an earlier request is still being read or answered, or its answer is unread."""
        http = self.http
        busy = http is not None and (http.stage is not Stage.IDLE or http.request_body)
        return bool(busy or self.recv_buffer or not self._can_write.is_set())

    def check_timeouts(self) -> None:
        """Sanic calls this every few seconds. Its own timeout starts again with every byte."""
        http = self._http
        if http is not None and self.transport and _unfinished(http):
            request = self.state["requests_count"] + (http.stage is Stage.REQUEST)
            if self._arriving[0] != request:
                self._arriving = request, time.monotonic()
            large = http.request_max_size > self.request_max_size
            if time.monotonic() - self._arriving[1] > (
                UPLOAD_SECONDS if large else ARRIVAL_SECONDS
            ):
                self.transport.write(TOO_SLOW)
                self.transport.close()
                return
        super().check_timeouts()  # type: ignore[no-untyped-call]


def accepting(listener: socket.socket) -> Callable[..., Connection]:
    """Makes the connections that uvloop accepts, and with each accepts those that wait behind it.

    uvloop takes one in each turn of the loop, which for a busy worker is a few dozen a second.
    """
    # uvloop takes over the original socket, so further connections are accepted on a copy.
    listener = listener.dup()
    listener.setblocking(False)

    def connect(**options: Any) -> Connection:
        loop, another = options["loop"], partial(Connection, **options)
        # `accept` raises once no further connection is waiting.
        with suppress(OSError):
            for _ in range(ACCEPTED_AT_ONCE):
                task = loop.create_task(loop.connect_accepted_socket(another, listener.accept()[0]))
                _joining.add(task)
                task.add_done_callback(_joining.discard)
        return another()

    return connect


def raise_file_limit() -> None:
    """Each connection is an open file, and the usual limit of 1,024 is only a soft one."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # macOS does not take its own "unlimited"
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
