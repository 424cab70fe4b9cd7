"""Refuses what a worker has no time for, before Sanic has spent any on it.

A busy worker's queue is in the kernel: each turn of the event loop reads every socket that has a
request, and takes as long as they all do. So the requests of one turn are counted, and those beyond
a limit are answered from their raw bytes, which costs little more than reading and writing them.
"""

import asyncio
import re

import msgspec

from pagebandit.service import metrics

# Requests in hand, beyond which more are refused. More would ride out longer bursts, and make
# every answer slower meanwhile: 500 are about 40 ms of work.
DECISIONS_UNTIL = 500
OTHERS_UNTIL = 2000  # a page can do without its decision, but a lost sale teaches the wrong thing
OVERLOADED = "the service is overloaded; try again shortly"

_DECISION = re.compile(rb"POST /(?:v1/(?:experiments/[^/ ]+/)?decide |ofrep/)").match
_OTHER = re.compile(rb"(?:GET|POST) /(?!healthz|readyz|metrics)").match
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d{1,9})\r\n").search


def raw_answer(status: str, problem: str, *headers: str) -> bytes:
    body = msgspec.json.encode({"error": problem, "field": None})
    lines = f"HTTP/1.1 {status}", "content-type: application/json", f"content-length: {len(body)}"
    return "\r\n".join([*lines, *headers, "", ""]).encode() + body


_REFUSAL = "503 Service Unavailable", OVERLOADED, "retry-after: 1", "access-control-allow-origin: *"
REFUSAL = raw_answer(*_REFUSAL, "cache-control: no-store")
LAST_REFUSAL = raw_answer(*_REFUSAL, "cache-control: no-store", "connection: close")


class Load:
    """What one worker has in hand. A request that is still trickling in is no part of it."""

    def __init__(self) -> None:
        self.answering = 0  # keyless routes' requests, which are mostly waiting for Postgres
        self.arrived = 0  # in this turn of the loop, so they have yet to reach their routes
        self._refused = 0
        self._call_soon = asyncio.get_running_loop().call_soon
        self._count_refused = metrics.ERRORS.labels("overload", "503").inc

    def admits(self, data: bytes) -> bool:
        """Whether there is room for the request that begins with these bytes."""
        in_hand = self.answering + self.arrived
        return in_hand < DECISIONS_UNTIL or not (
            _DECISION(data) or (in_hand >= OTHERS_UNTIL and _OTHER(data))
        )

    def note(self, refused: bool) -> None:
        if not (self.arrived or self._refused):
            self._call_soon(self._end_turn)
        if refused:
            self._refused += 1
        else:
            self.arrived += 1

    def _end_turn(self) -> None:
        if self._refused:
            self._count_refused(self._refused)
        self.arrived = self._refused = 0


def refusal_of(data: bytes) -> bytes | None:
    """None unless this is exactly one request, since the next must start where it ends."""
    head = data[: data.find(b"\r\n\r\n") + 4].lower()
    length = _LENGTH(head)
    if head.count(b"content-length") != bool(length) or b"transfer-encoding" in head:
        return None
    if len(head) + (int(length[1]) if length else 0) != len(data):
        return None
    closes = b"\r\nconnection: close" in head or b" http/1.1\r\n" not in head
    return LAST_REFUSAL if closes else REFUSAL
