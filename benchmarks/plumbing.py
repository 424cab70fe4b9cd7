"""What each piece of our own plumbing earns, against the library's part in its place.

    python -m benchmarks.plumbing [--runs 5] [--seconds 1]

Each variant is one worker on loopback, with no trainer. They share a Postgres, and take turns.
"""

import argparse
import socket
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from statistics import median
from types import SimpleNamespace

import asyncpg
import httpx
import numpy as np

from benchmarks.load import CONTEXT, FEATURES
from benchmarks.scale import NEW_VISITORS
from benchmarks.scratch import scratch
from benchmarks.wrk import wrk
from pagebandit.service import app
from pagebandit.service.http.connections import Connection
from pagebandit.service.http.load_shedding import Load
from pagebandit.service.settings import Settings
from pagebandit.store.postgres import database
from tests.rush import Phase, rush
from tests.servers import apply


def asyncpgs_pool():
    """At its fastest: it does not reset a connection that it takes back."""

    async def keep(connection):
        pass

    @asynccontextmanager
    async def connection(self):
        if not hasattr(self, "pool"):
            connect = lambda *_, **__: self._connect()  # noqa: E731
            self.pool = await asyncpg.create_pool(
                min_size=0, max_size=6, connect=connect, reset=keep
            )
        async with self.pool.acquire(timeout=self._timeout) as acquired:
            yield acquired

    database.Database.connection = connection


def uvloops_accept():
    app.accepting = lambda listener: Connection


def no_shedding():
    """Then only the batcher refuses, after Sanic has parsed the request."""
    Load.admits = lambda self, data: True


VARIANTS = {
    "ours": lambda: None,
    "asyncpg's pool": asyncpgs_pool,
    "uvloop's accept": uvloops_accept,
    "no shedding": no_shedding,
}


@contextmanager
def worker(variant, folder, url):
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        own = variant, str(listener.fileno()), url, str(folder)
        command = [sys.executable, "-m", "benchmarks.plumbing", "--worker", *own]
        process = subprocess.Popen(command, pass_fds=[listener.fileno()], start_new_session=True)
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()
            process.wait()


def decide_url(port, name):
    return f"http://127.0.0.1:{port}/v1/experiments/{name}/decide"


def decide(port, name, **body):
    httpx.post(decide_url(port, name), json=body, trust_env=False, timeout=60).raise_for_status()


def main(options):
    with scratch() as (folder, url), ExitStack() as stack:
        name = apply(url, FEATURES, context=CONTEXT)
        ports = {variant: stack.enter_context(worker(variant, folder, url)) for variant in VARIANTS}
        load = partial(wrk, script=NEW_VISITORS, seconds=options.seconds)
        runs = {variant: [] for variant in list(VARIANTS)[:2]}
        for port in ports.values():
            decide(port, name)
        for _ in range(options.runs):
            for variant, own in runs.items():
                target = decide_url(ports[variant], name)
                own.append((load(target).per_second, load(target, connections=1).median_ms))
        for variant, own in runs.items():
            rate, latency = map(median, zip(*own, strict=True))
            print(f"{variant}: {rate:,.0f} a second; {latency:.3f} ms on one connection")
        capacity = median(rate for rate, _ in runs["ours"])
        for variant in "ours", "uvloop's accept", "no shedding":
            port = ports[variant]
            server = SimpleNamespace(port=port, database_url=url, decide=partial(decide, port))
            over = Phase(2 * capacity, 2 * options.seconds)
            try:
                rush(server, apply(url, FEATURES, context=CONTEXT), [over])
            except TimeoutError:
                print(f"{variant}: some connections still waited after a minute")
            answered, refused = (
                1000 * np.percentile(t or [0], 99) for t in (over.answered, over.refused)
            )
            print(
                f"{variant}, sent {over.per_second:,.0f} a second: answered {len(over.answered):,} "
                f"(p99 {answered:,.0f} ms), refused {len(over.refused):,} (p99 {refused:,.0f} ms)"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=1)
    parser.add_argument("--worker", nargs=4, help=argparse.SUPPRESS)
    if (options := parser.parse_args()).worker:
        variant, descriptor, url, folder = options.worker
        VARIANTS[variant]()
        settings = Settings(database_url=url, data_dir=folder, rate_limit=0)
        app.run_worker(settings, socket.socket(fileno=int(descriptor)))
    else:
        main(options)
