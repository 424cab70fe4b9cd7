"""Two services and two trainers, and the faults that they must survive.

A fault takes the deployment, the traffic that is flowing, and for how many seconds it should last.
"""

import glob
import os
import random
import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from pagebandit.store.postgres.binaries import find_binaries
from tests.faults import Postgres, Traffic, frozen, stalled
from tests.servers import Process, Server, apply, eventually, free_port, sql

CONTEXT = {"source": "category", "cart": "number"}


class Deployment(ExitStack):
    def __init__(self, folder, per_second=60, proxy=None):
        """Traffic goes straight to the services, or through a proxy such as `proxies.caddy`."""
        super().__init__()
        self.folder, self._per_second = folder, per_second
        self.ports, self.services, self.trainers = [free_port(), free_port()], {}, {}
        try:
            self._doors = [self.enter_context(proxy(folder, self.ports))] if proxy else self.ports
            self.postgres = self.enter_context(Postgres(folder / "postgres"))
            self.callback(self._stop_all)
            for index in range(2):
                self.start_service(index)
                self.start_trainer(index)
        except BaseException:  # `with` has not begun, so nothing else would stop these
            self.close()
            raise

    def start_service(self, index, data_dir=None, **variables):
        options = "--data-dir", data_dir or self.folder / f"service-{index}"
        self.services[index] = Server(
            self.folder,
            self.postgres.url,
            *options,
            command="serve",
            port=self.ports[index],
            **variables,
        )

    def start_trainer(self, index):
        self.trainers[index] = Process(self.folder, "train", "--database-url", self.postgres.url)

    def traffic(self):
        """Starts a new experiment's traffic, and returns once it is being learned from."""
        name = apply(self.postgres.direct, context=CONTEXT, holdout=0.1)
        traffic = Traffic(self._doors, name, self._per_second)
        self.callback(traffic.stop)
        self.learning(traffic)
        return traffic

    def learning(self, traffic):
        query = (
            "select trained from progress join experiment e on e.id = experiment where name = $1"
        )
        before = self.sql(query, traffic.name)[0][0]
        eventually(lambda: self.sql(query, traffic.name)[0][0] > before)

    def sql(self, query, *arguments):
        return sql(self.postgres.direct, query, *arguments)

    def _stop_all(self):
        for process in [*self.services.values(), *self.trainers.values()]:
            process.stop()


def last(traffic, seconds):
    time.sleep(seconds)
    traffic.flow()


def postgres_killed(deployment, traffic, seconds):
    with deployment.postgres.killed():
        last(traffic, seconds)


def postgres_frozen(deployment, traffic, seconds):
    with deployment.postgres.frozen():
        last(traffic, seconds)


def postgres_restarted(deployment, traffic, seconds):
    with deployment.postgres.restarted():
        last(traffic, seconds)


def postgres_cut_off(deployment, traffic, seconds):
    with deployment.postgres.cut_off():
        last(traffic, seconds)


def workers_and_trainers_killed(deployment, traffic, seconds):
    rng, deadline = random.Random(0), time.monotonic() + seconds
    while time.monotonic() < deadline:
        for index in range(2):
            time.sleep(rng.uniform(0.1, 0.8))
            for worker in deployment.services[index].children("worker"):
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
            deployment.trainers[index].stop(signal.SIGKILL)
            deployment.start_trainer(index)
        deployment.learning(traffic)


def trainer_frozen_and_resumed(deployment, traffic, seconds):
    for trainer in deployment.trainers.values():  # so the leader is one of them
        with frozen(trainer.popen):
            last(traffic, seconds / 2)
            deployment.learning(traffic)


def trainer_frozen_within_a_statement(deployment, traffic, seconds):
    with stalled(deployment.postgres.url, "select from lease for update"):
        last(traffic, seconds)
        deployment.learning(traffic)


def checkpoint_and_policy_corrupted(deployment, traffic, seconds):
    # Longer than an entry's header in the archive, some of whose fields no reader needs.
    damage = "set data = overlay(data placing repeat('damage', 20)::bytea from length(data) / 2)"
    own = "where experiment = (select id from experiment where name = $1)"
    retrained = f"select from history {own} and change like 'damaged%'"
    deployment.sql(
        f"""with taken as (update lease set epoch = epoch + 1 {own} returning 1),
            policies as (update policy {damage} {own} and exists (select from taken))
            update checkpoint {damage} {own} and exists (select from taken)""",
        traffic.name,
    )
    deployment.services[0].children("worker")[0].kill()  # its successor has to read the policy
    eventually(lambda: deployment.sql(retrained, traffic.name))
    last(traffic, seconds / 2)


def rolling_restart(deployment, traffic, seconds):
    for index in range(2):
        deployment.services[index].stop(signal.SIGTERM)
        last(traffic, seconds / 4)
        deployment.start_service(index)


def services_start_while_postgres_is_away(deployment, traffic, seconds):
    with deployment.postgres.restarted():
        rolling_restart(deployment, traffic, seconds)
        traffic.flow()


@contextmanager
def small_disk(folder, megabytes):
    """Mounts one at the folder, and yields a context in which it is full."""
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "tmpfs", folder]
    folder.mkdir(exist_ok=True)
    if os.geteuid() or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("filling a disk needs the right to mount one")

    @contextmanager
    def full():
        with suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))
        try:
            yield
        finally:
            (folder / "filler").unlink()

    try:
        yield full
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def spool_disk_full(deployment, traffic, seconds):
    """The spool's disk fills up while Postgres is away, so for a time nothing can be stored."""
    with small_disk(disk := deployment.folder / "disk", 16) as full:
        try:
            deployment.services[0].stop()
            deployment.start_service(0, disk)
            deployment.services[1].stop()
            with deployment.postgres.restarted():
                traffic.flow()
                with full():
                    eventually(lambda: 503 in {status for _, status in traffic.failures})
                    time.sleep(seconds / 2)
                traffic.flow()
            eventually(lambda: deployment.services[0].metric("pagebandit_spooled") == 0)
        finally:
            deployment.start_service(1)
            deployment.services[0].stop()
            deployment.start_service(0)


def postgres_disk_full(deployment, traffic, seconds):
    """First its tables cannot grow; then nor can its log, which brings it down."""
    postgres = deployment.postgres
    disk = deployment.folder / "postgres-disk"
    with (
        small_disk(disk, postgres.megabytes() + 200) as full,
        postgres.moved_to(disk),
    ):
        deployment.learning(traffic)
        with full():
            eventually(lambda: "could not extend file" in postgres.log.read_text())
            last(traffic, seconds)
        deployment.learning(traffic)
        with postgres.out_of_log(full):
            last(traffic, seconds)
        deployment.learning(traffic)


SKEWED_CLOCK = """
import pathlib, time
real, offset = time.time, pathlib.Path(__file__).with_name("offset")
time.time = lambda: real() + float(offset.read_text() or 0)
"""


def skewed_clock(folder):
    """A folder for PYTHONPATH, and a function that puts that clock ahead by some days."""
    (skewed := folder / "skewed").mkdir()
    (skewed / "sitecustomize.py").write_text(SKEWED_CLOCK)
    (skewed / "offset").write_text("0")
    return str(skewed), lambda days: (skewed / "offset").write_text(str(days * 86400))


def service_clock_jumps(deployment, traffic, seconds):
    """Two months ahead, and then a year back."""
    skewed, move = skewed_clock(deployment.folder)
    deployment.services[0].stop()
    deployment.start_service(0, PYTHONPATH=skewed)
    deployment.services[1].stop()
    for days in (60, -365, 0):
        move(days)
        last(traffic, seconds / 4)
    deployment.start_service(1)
    assert len(deployment.sql("select from pg_inherits where inhparent = 'visit'::regclass")) >= 3


@contextmanager
def movable_clock(deployment):
    """Restarts Postgres, and yields a function that puts its clock ahead by some seconds."""
    if not (libraries := glob.glob("/usr/lib/*/faketime/libfaketime.so.1")):
        pytest.skip("moving Postgres's clock needs libfaketime")
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, real = Path(name), find_binaries()
        folder.chmod(0o755)
        (folder / "offset").write_text("+0")
        (folder / "initdb").touch()
        (folder / "postgres").write_text(
            f"#!/bin/sh\nexport LD_PRELOAD={libraries[0]} FAKETIME_TIMESTAMP_FILE={name}/offset\n"
            f'FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 exec {real}/postgres "$@"\n'
        )
        (folder / "postgres").chmod(0o755)
        with deployment.postgres.restarted():
            patch.setenv("PAGEBANDIT_POSTGRES_BIN", name)

        def move(offset):
            (folder / "offset").write_text(f"{offset:+}")
            ((now,),) = deployment.sql("select date_part('epoch', now())")
            assert now == pytest.approx(time.time() + offset, abs=60)

        try:
            yield move
        finally:
            with deployment.postgres.restarted():
                patch.undo()


def postgres_clock_jumps(deployment, traffic, seconds):
    """An hour back, and then forward again."""
    with movable_clock(deployment) as move:
        for offset in (-3600, 0):
            move(offset)
            last(traffic, seconds / 2)


# Faults through which every call is answered at its first try.
UNNOTICED = [
    postgres_killed,
    postgres_frozen,
    postgres_restarted,
    postgres_cut_off,
    trainer_frozen_and_resumed,
    trainer_frozen_within_a_statement,
    postgres_disk_full,
]
FAULTS = [
    *UNNOTICED,
    workers_and_trainers_killed,
    checkpoint_and_policy_corrupted,
    rolling_restart,
    services_start_while_postgres_is_away,
    spool_disk_full,
    service_clock_jumps,
    postgres_clock_jumps,
]
