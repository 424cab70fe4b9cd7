"""Ends the processes that a test run has left, however that run itself ends.

Services and Postgres lead process groups of their own, so no signal to pytest reaches them, and a
pytest that is killed runs no teardown. This process notes pytest's descendants as they appear. The
end of a pipe from pytest tells it that the run is over, and it then stops those that are left.
"""

import os
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

LOOK_SECONDS, GRACE_SECONDS = 0.5, 20


@contextmanager
def reaping():
    """No process that is started within this outlives it."""
    command = [sys.executable, "-P", __file__, str(os.getpid())]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as reaper:
        reaper.stdout.readline()  # it is watching
        yield


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def alive(process):
    """psutil also compares the time of creation, so a process id that was reused does not count."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def with_descendants(processes):
    """Those that are alive, and all below them. An orphan stays known, and so do its children."""
    found = set()
    for process in sorted(filter(alive, processes), key=psutil.Process.create_time):
        if process not in found:
            with suppress(psutil.Error):
                found |= {process, *process.children(recursive=True)}
    return found


def main(parent):
    known, over = {parent}, False
    print(flush=True)
    while not over:
        known = with_descendants(known)
        over = select.select([sys.stdin], [], [], LOOK_SECONDS)[0]
    left = with_descendants(known) - {parent, psutil.Process()}
    signal_all(left, signal.SIGCONT)  # a fault test may have frozen it
    signal_all(left, signal.SIGINT)  # Postgres's fast shutdown
    signal_all(left, signal.SIGTERM)  # A background job's processes ignore SIGINT.
    for _ in range(GRACE_SECONDS * 10):
        if left := with_descendants(left):
            time.sleep(0.1)
    signal_all(left, signal.SIGKILL)


if __name__ == "__main__":
    main(psutil.Process(int(sys.argv[1])))
