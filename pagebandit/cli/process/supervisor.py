"""Keeps processes running, and leaves none behind."""

import logging
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from pagebandit.model.refusal import Refusal

log = logging.getLogger(__name__)

STOP_SECONDS = 8.0
LONGEST_PAUSE = 10.0  # A part that keeps dying is restarted at least this often.
STEADY_SECONDS = 5.0  # A part that ran this long is restarted at once.


@dataclass
class Child:
    name: str
    spawn: Callable[[], "subprocess.Popen[bytes]"]
    process: "subprocess.Popen[bytes] | None" = None
    started: float = 0.0
    pause: float = 0.0
    due: float = 0.0

    def keep_running(self) -> None:
        now = time.monotonic()
        if self.process and (code := self.process.poll()) is not None:
            steady = now - self.started > STEADY_SECONDS
            self.pause = 0.0 if steady else min(LONGEST_PAUSE, 2 * self.pause + 0.2)
            log.warning("%s stopped with code %s; starting it again", self.name, code)
            if self.process.stdin:
                self.process.stdin.close()
            self.process, self.due = None, now + self.pause
        if self.process is None and now >= self.due:
            try:
                self.process, self.started = self.spawn(), now
            except (OSError, Refusal) as error:
                log.error("%s cannot start: %s", self.name, error)
                self.due = now + LONGEST_PAUSE


class Signals:
    """Notes a request to stop. It interrupts nothing, so a second Ctrl-C does no harm."""

    def __init__(self) -> None:
        self.stop = False
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._note)
        # Under nohup the signal is ignored, and it must stay so.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.stop = True


def stop(parts: list[Child]) -> None:
    processes = [part.process for part in parts if part.process]
    for process in processes:
        process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for process in processes:
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
