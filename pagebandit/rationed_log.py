"""For a message that a loop would otherwise repeat many times a second."""

import math
import time
from collections.abc import Callable


class RationedLog:
    def __init__(self, write: Callable[..., None], seconds: float = 60.0) -> None:
        """`write` is a logger's method, such as `log.warning`."""
        self._write, self._seconds, self._last = write, seconds, -math.inf

    @property
    def due(self) -> bool:
        return time.monotonic() - self._last > self._seconds

    def __call__(self, message: str, *arguments: object) -> None:
        if self.due:
            self._last = time.monotonic()
            self._write(message, *arguments)
