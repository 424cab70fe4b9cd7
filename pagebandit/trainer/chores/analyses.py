"""Runs the analyses that were asked for, one at a time, each in a process of low priority."""

import asyncio
import logging
import os
import sys
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from subprocess import PIPE, Popen

import msgspec

from pagebandit.store.experiments import experiments
from pagebandit.store.learning import jobs, reports, samples
from pagebandit.store.learning.leases import Lease
from pagebandit.store.postgres.database import Database
from pagebandit.trainer.threads import ONE_THREAD

log = logging.getLogger(__name__)

PAUSE_SECONDS = 0.5
NICENESS = 10  # Learning and decisions come first, yet a busy machine does not starve the analysis.
LONGEST_SECONDS = 900
MOST_ATTEMPTS = 3  # A job that brings its trainer down must not be begun again for ever.
COMMAND = (sys.executable, "-P", "-m", "pagebandit.trainer.insights.job")


async def run(database: Database, leases: Mapping[int, Lease]) -> bool:
    """Storing the result needs no lease, since another leader would compute the same one."""
    if not leases or not (job := await jobs.begin(database, leases)):
        return False
    (entry,) = await experiments.read(database, ids=[job.experiment])
    try:
        if job.attempt > MOST_ATTEMPTS:
            raise ChildProcessError(f"it was interrupted {MOST_ATTEMPTS} times")
        result = await _compute(reports.for_analysis(database, entry, job.step))
    except ChildProcessError as error:
        log.error("%s: the analysis failed: %s", entry.experiment.name, error)
        await jobs.fail(database, job, f"{error}; see the trainer's log, and ask for it again")
    else:
        await jobs.finish(database, job, result)
    return True


async def _compute(reading: Awaitable[samples.Extract]) -> bytes:
    """The process starts first, so that it loads its libraries while the visits are read."""
    # In a process group of its own, Ctrl-C reaches only the trainer, and the job stays due.
    process = Popen(COMMAND, stdin=PIPE, stdout=PIPE, env=os.environ | ONE_THREAD, process_group=0)
    try:
        with suppress(OSError):  # it has ended already, or this trainer's priority is lower still
            os.setpriority(os.PRIO_PROCESS, process.pid, NICENESS)
        async with asyncio.timeout(LONGEST_SECONDS):
            return await asyncio.to_thread(_converse, process, await reading)
    except TimeoutError:
        raise ChildProcessError(f"it took over {LONGEST_SECONDS // 60} minutes") from None
    finally:
        process.kill()


def _converse(process: Popen[bytes], extract: samples.Extract) -> bytes:
    """Standard input stays open meanwhile, by which the process knows that the trainer lives."""
    message, result = msgspec.msgpack.encode(extract), b""
    assert process.stdin
    assert process.stdout
    with suppress(BrokenPipeError), process:
        process.stdin.writelines([b"%d\n" % len(message), message])
        process.stdin.flush()
        result = process.stdout.read()
        process.wait()
    if process.returncode:
        raise ChildProcessError(f"its process ended with status {process.returncode}")
    return result
