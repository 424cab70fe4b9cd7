"""The fault tests at length: a soak in which Postgres fails in every way, then the other faults.

    python -m benchmarks.faults [--minutes 30] [--cut-off 300]

Two services and two trainers run behind Caddy. After each part, the ledger of answered calls must
match Postgres and the trainers' counts. It needs `caddy`, libfaketime, and root to fill a disk.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from tests import mishaps
from tests.mishaps import Deployment
from tests.proxies import caddy
from tests.reaper import reaping

GRACE_SECONDS = 2


def memory(deployment):
    workers = [service.children("worker")[0] for service in deployment.services.values()]
    trainers = [psutil.Process(trainer.popen.pid) for trainer in deployment.trainers.values()]
    return [round(process.memory_info().rss / 1e6) for process in workers + trainers]


def soak(deployment, minutes, cut_off):
    traffic, started = deployment.traffic(), time.monotonic()
    faults = [
        (mishaps.postgres_killed, 15),
        (mishaps.postgres_frozen, 15),
        (mishaps.postgres_restarted, 15),
        (mishaps.postgres_cut_off, cut_off),
        (mishaps.trainer_frozen_and_resumed, 15),
        (mishaps.trainer_frozen_within_a_statement, 15),
        (None, 0),
    ]
    for part, (fault, seconds) in enumerate(faults, 1):
        if fault:
            began = time.monotonic()
            fault(deployment, traffic, seconds)
            took = [
                t for sent, t in traffic.timings if began + GRACE_SECONDS < sent < began + seconds
            ]
            print(f"{fault.__name__}: p99 {1000 * np.percentile(took, 99):.0f} ms of {len(took):,}")
        time.sleep(max(0, started + 60 * minutes * part / len(faults) - time.monotonic()))
        elapsed = (time.monotonic() - started) / 60
        print(f"  {elapsed:.0f} min: MB of workers and trainers", memory(deployment), flush=True)
    print("soak:", traffic.reconcile(deployment.services[0], deployment.postgres.direct))
    print("calls that had to be retried:", len(traffic.failures), flush=True)


def show_logs(folder):
    for log in sorted(folder.glob("*.log")):
        print(log.name, *log.read_text().splitlines()[-20:], sep="\n  ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--cut-off", type=float, default=300, help="seconds")
    options = parser.parse_args()
    with (
        reaping(),
        tempfile.TemporaryDirectory() as folder,
        Deployment(Path(folder), 400, caddy) as deployment,
    ):
        deployment.push(lambda kind, *_: kind and show_logs(Path(folder)))
        soak(deployment, options.minutes, options.cut_off)
        for fault in mishaps.FAULTS[mishaps.FAULTS.index(mishaps.postgres_disk_full) :]:
            traffic = deployment.traffic()
            try:
                fault(
                    deployment, traffic, 30 if fault is mishaps.workers_and_trainers_killed else 4
                )
            except pytest.skip.Exception as reason:
                print(f"{fault.__name__}: skipped, since {reason}")
            ledger = traffic.reconcile(deployment.services[0], deployment.postgres.direct)
            print(f"{fault.__name__}:", ledger, len(traffic.failures), "retried", flush=True)


if __name__ == "__main__":
    main()
