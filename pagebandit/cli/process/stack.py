"""Runs the service's workers and, for `up`, the trainer and the private Postgres."""

import logging
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pagebandit.cli.admin_token import admin_token
from pagebandit.cli.connect import Unreachable, database_at, make_data_dir, use
from pagebandit.cli.files.definitions import File, apply_all, describe
from pagebandit.cli.process import supervisor
from pagebandit.cli.process.log_lines import start_logging
from pagebandit.cli.process.serving import Serving
from pagebandit.cli.process.supervisor import Child, Signals
from pagebandit.model.refusal import Refusal
from pagebandit.service.settings import Settings
from pagebandit.store.postgres.cluster import Cluster
from pagebandit.store.traffic.spool import Spool
from pagebandit.trainer.threads import ONE_THREAD

log = logging.getLogger(__name__)

# A short command may be using the private Postgres, so `up` waits this long for it.
CLAIM_SECONDS = 3.0


@dataclass
class Stack:
    settings: Settings
    host: str  # It reaches the service from this machine.
    port: int
    parts: list[Child]
    signals: Signals

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http://{host}:{self.port}"

    def supervise(self, seconds: float = 0.1) -> bool:
        """Restarts what has died, and waits a moment. False once it is time to stop."""
        for part in self.parts:
            if not self.signals.stop:
                part.keep_running()
        time.sleep(seconds)
        return not self.signals.stop

    def ready(self) -> bool:
        connection = HTTPConnection(self.host, self.port, timeout=0.5)
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
        finally:
            connection.close()


@contextmanager
def running(
    serving: Serving, definitions: list[File] | None, *, demo: bool = False
) -> Iterator[Stack]:
    """Starts all parts, or without `definitions` only the service, and stops them afterwards."""
    settings, host = replace(serving.settings(), demo=demo), serving.host
    start_logging("supervisor")
    signals, data_dir = Signals(), make_data_dir(serving.data_dir)
    with ExitStack() as cleanup:
        listener = cleanup.enter_context(_listen(host, serving.port))
        parts = []
        if settings.database_url or definitions is None:
            url = cleanup.enter_context(database_at(data_dir, settings.database_url))
        else:
            cluster = _claim(data_dir)
            cleanup.callback(cluster.stop)
            url = cluster.start()
            parts.append(Child("Postgres", cluster.spawn, cluster.process))
        try:
            for applied in use(url, lambda db: apply_all(db, definitions or [], "skip")):
                print(describe(applied), flush=True)
        except Unreachable as error:
            if not Spool(data_dir).exists():
                raise
            log.warning("%s; starting from the last policies, with no file applied", error)
        settings = replace(
            settings, database_url=url, data_dir=str(data_dir), admin_token=admin_token(data_dir)
        )
        counters = os.environ["PROMETHEUS_MULTIPROC_DIR"] = tempfile.mkdtemp(
            prefix="pagebandit-metrics-"
        )
        cleanup.callback(shutil.rmtree, counters, ignore_errors=True)
        if serving.metrics_port:
            from pagebandit.cli.process.metrics_port import serve_metrics

            serve_metrics(serving.metrics_port, url, Spool(data_dir))
        roles = [
            Child("a worker", partial(_spawn, settings, "worker", listener.fileno()))
            for _ in range(serving.workers)
        ]
        if definitions is not None:
            roles.append(Child("the trainer", partial(_spawn, settings, "trainer")))
        cleanup.callback(supervisor.stop, roles)
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        stack = Stack(settings, reachable, listener.getsockname()[1], parts + roles, signals)
        while stack.supervise(0.05) and not stack.ready():
            pass
        yield stack


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise Refusal(f"cannot listen on {host}:{port}: {cause}; try another --port") from None


def _claim(data_dir: Path) -> Cluster:
    cluster, deadline = Cluster(data_dir), time.monotonic() + CLAIM_SECONDS
    while not cluster.claim():
        if time.monotonic() > deadline:
            raise Refusal(f"another pagebandit is using {data_dir}; stop it, or give --data-dir")
        time.sleep(0.1)
    return cluster


def _spawn(settings: Settings, role: str, *descriptors: int) -> "subprocess.Popen[bytes]":
    # Its own process group keeps Ctrl-C from it, so that the supervisor can stop all in order.
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "pagebandit.cli.process.role", role, *map(str, descriptors)],
        stdin=subprocess.PIPE,
        env=ONE_THREAD | dict(os.environ),
        pass_fds=descriptors,
        process_group=0,
    )
    assert process.stdin
    process.stdin.write(msgspec.json.encode(settings) + b"\n")
    process.stdin.flush()
    return process
