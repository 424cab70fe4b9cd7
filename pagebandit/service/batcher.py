"""Lets requests share a database statement. There is no timer, so a lone one waits for nothing."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from pagebandit.model.refusal import Refusal
from pagebandit.service import metrics
from pagebandit.service.http.load_shedding import OVERLOADED

Item = TypeVar("Item")
Answer = TypeVar("Answer")

LARGEST_BATCH = 500


class Batcher(Generic[Item, Answer]):
    """What arrives while all lanes are busy forms the next batch.

    A lane is a statement in flight. A second one shortens the wait, and makes the batches smaller.
    """

    def __init__(
        self,
        kind: str,
        handle: Callable[[list[Item]], Awaitable[Sequence[Answer]]],
        most_waiting: int = 10_000,
        lanes: int = 1,
    ) -> None:
        self._handle, self._most_waiting, self._most_lanes = handle, most_waiting, lanes
        self._observe = metrics.BATCH_SIZE.labels(kind).observe
        self._loop = asyncio.get_running_loop()
        self._items: list[Item] = []
        self._futures: list[asyncio.Future[Answer]] = []
        self._lanes: set[asyncio.Task[None]] = set()

    def submit(self, item: Item) -> "asyncio.Future[Answer]":
        """The item is handled even if its caller hangs up."""
        if len(self._items) >= self._most_waiting:
            raise Refusal(OVERLOADED, None, 503)
        if not self._items and len(self._lanes) < self._most_lanes:
            self._lanes.add(self._loop.create_task(self._drain()))
        future = self._loop.create_future()
        self._items.append(item)
        self._futures.append(future)
        return future

    async def _drain(self) -> None:
        while self._items:
            items, futures = self._items[:LARGEST_BATCH], self._futures[:LARGEST_BATCH]
            del self._items[:LARGEST_BATCH], self._futures[:LARGEST_BATCH]
            self._observe(len(items))
            try:
                answers = await self._handle(items)
            except Exception as error:
                for future in futures:
                    if not future.done():
                        future.set_exception(error)
            else:
                for future, answer in zip(futures, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
        self._lanes.discard(asyncio.current_task())
