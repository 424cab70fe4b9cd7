"""A supervised process: `python -m pagebandit.cli.process.role worker|trainer`.

Its settings come as a line on standard input, which keeps secrets off the process list. The
supervisor holds that pipe open, so its end means that the supervisor is gone.
"""

import os
import signal
import socket
import sys
import threading

import msgspec

from pagebandit.cli.process.log_lines import start_logging
from pagebandit.model.refusal import Refusal
from pagebandit.service.settings import Settings

# The trainer yields the processor to the workers, since visitors are waiting for those.
TRAINER_NICENESS = 5


def stop_with_supervisor() -> None:
    while os.read(0, 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def run_trainer(database_url: str) -> None:
    import uvloop

    from pagebandit.trainer.daemon import train

    async def run() -> None:
        await train(database_url)
        os._exit(0)  # All is committed, so a thread that is still learning need not be waited for.

    uvloop.run(run())


def main(role: str, listener: str = "") -> None:
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=Settings)
    threading.Thread(target=stop_with_supervisor, daemon=True).start()
    start_logging(role)
    if role == "trainer":
        os.nice(TRAINER_NICENESS)
        run_trainer(settings.database_url)
    else:
        from pagebandit.service.app import run_worker

        run_worker(settings, socket.socket(fileno=int(listener)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Refusal as refusal:
        sys.exit(f"error: {refusal}")
