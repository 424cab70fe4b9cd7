"""Keeps a worker's background tasks going, whatever they meet."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0  # seconds; a fault that lasts must not flood the log


async def keep_running(task: Callable[[], Awaitable[None]]) -> None:
    """Runs a task to its end, and starts it again after each error that it did not expect."""
    clock, pause = asyncio.get_running_loop().time, FIRST_PAUSE
    while True:
        started = clock()
        try:
            return await task()
        except Exception:
            log.exception("a background task failed, and will go on")
        if clock() - started > LONGEST_PAUSE:
            pause = FIRST_PAUSE
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)
