"""Hangs up on a request that trickles in. Sanic's own timeout starts again with every byte."""

import time
from typing import Any

from sanic.http import Http, Stage
from sanic.server.protocols.http_protocol import HttpProtocol

ARRIVAL_SECONDS = 9.0  # from when it is first noticed, which takes up to five more
UPLOAD_SECONDS = 300.0  # for a large body, whose sender has shown a key
PROBLEM = b'{"error":"the request took too long to send"}'
ANSWER = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(PROBLEM), PROBLEM)
)


def _unfinished(http: Http) -> bool:
    return http.stage is Stage.REQUEST or (http.stage is not Stage.IDLE and bool(http.request_body))


class Connection(HttpProtocol):
    __slots__ = ("_arriving",)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._arriving: tuple[object, float] = None, 0.0  # which request, and since when

    def check_timeouts(self) -> None:
        """Sanic calls this every few seconds."""
        http = self._http
        if http is not None and self.transport and _unfinished(http):
            request = self.state["requests_count"] + (http.stage is Stage.REQUEST)
            if self._arriving[0] != request:
                self._arriving = request, time.monotonic()
            large = http.request_max_size > self.request_max_size
            if time.monotonic() - self._arriving[1] > (
                UPLOAD_SECONDS if large else ARRIVAL_SECONDS
            ):
                self.transport.write(ANSWER)
                self.transport.close()
                return
        super().check_timeouts()  # type: ignore[no-untyped-call]
