import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.reaper import LOOK_SECONDS, alive
from tests.servers import eventually

RUN = f"""
import subprocess, sys, time
from tests.reaper import reaping
with reaping():
    left = subprocess.Popen(["sleep", "120"], start_new_session=True)
    time.sleep({3 * LOOK_SECONDS})
    print(left.pid, flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("ending", [None, signal.SIGKILL])
def test_a_frozen_process_in_its_own_session_does_not_outlive_the_run(ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-c", RUN], cwd=Path(__file__).parents[1], **pipes
    ) as run:
        left = psutil.Process(int(run.stdout.readline()))
        left.suspend()
        if ending:
            run.send_signal(ending)
    eventually(lambda: not alive(left), 30)
