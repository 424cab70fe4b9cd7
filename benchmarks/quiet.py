"""What a quiet site costs: Postgres's log, the disk and the processor, with and without visitors.

    python -m benchmarks.quiet [--experiments 50] [--trained 60000] [--seconds 60] [--rate 1]

Each experiment has the load benchmark's page and context, and every default but for its waits,
which are short so that each visit passes through all three stages while it is measured.
"""

import argparse
import itertools
import time

import numpy as np
import psutil

from benchmarks.load import CONTEXT, FEATURES, LEVELS
from benchmarks.scratch import scratch
from tests.servers import Server, sql

RATE = 0.05


def context(rng):
    return {field: f"v{rng.integers(levels)}" for field, levels in LEVELS.items()}


def train(server, name, visits, rng):
    recipients = [{"visitor": f"u{n}", "context": context(rng)} for n in range(visits)]
    batch = server.post(f"/v1/experiments/{name}/assign", {"recipients": recipients}, key=True)
    events = [{"visit": a["visit"]} for a in batch["assignments"] if rng.random() < RATE]
    server.post(f"/v1/experiments/{name}/upload", {"events": events}, key=True)


def visit(server, name, rng):
    """As the tag does it, from an address of its own."""

    def call(verb, **body):
        path = f"/v1/experiments/{name}/{verb}"
        return server.http.post(path, json=body, headers=address).raise_for_status().json()

    address = {"x-forwarded-for": ".".join(map(str, rng.integers(11, 100, 4)))}
    id = call("decide", context=context(rng), confirm=True)["visit"]
    call("convert", visit=id, event="display")
    if rng.random() < RATE:
        call("convert", visit=id)


def totals(server):
    """Seconds, bytes logged and stored, and CPU seconds of the service, trainer and Postgres."""
    ((logged, stored, backend),) = sql(
        server.database_url,
        """select (pg_current_wal_insert_lsn() - '0/0')::float,
            pg_database_size(current_database()),
            (select pid from pg_stat_activity where backend_type = 'checkpointer')""",
    )
    postmaster = psutil.Process(backend).parent()
    trainer = server.children("trainer")
    service = {psutil.Process(server.popen.pid), *server.children()} - {*trainer}
    roles = service, trainer, [postmaster, *postmaster.children()]
    return np.array([time.monotonic(), logged, stored, *(sum(map(cpu, r)) for r in roles)])


def cpu(process):
    try:
        return sum(process.cpu_times()[:4])
    except psutil.NoSuchProcess:  # the connection that has just asked
        return 0.0


def measure(server, seconds, work):
    before = totals(server)
    work()
    time.sleep(max(0.0, before[0] + seconds - time.monotonic()))
    took, logged, _, *used = totals(server) - before
    shares = [f"{100 * part / took:.1f}%" for part in used]
    return took, logged, "CPU: service {}, trainer {}, Postgres {}".format(*shares)


def main(options):
    rng = np.random.default_rng(0)
    with scratch() as (folder, url), Server(folder, url, "--trusted-proxy", "127.0.0.1") as server:
        empty = totals(server)[2]
        settings = {"context": CONTEXT, "holdout": "auto", "outcome_window": "3s"}
        names = [server.apply(FEATURES, **settings) for _ in range(options.experiments)]
        for name in names:
            train(server, name, options.trained // len(names), rng)
        for name in names:
            server.settled_report(name, stages=(0, 1, 2))
        visits = round(options.seconds * options.rate)

        def trickle():
            start = time.monotonic()
            for number, name in zip(range(visits), itertools.cycle(names)):
                time.sleep(max(0.0, start + number / options.rate - time.monotonic()))
                visit(server, name, rng)

        for _ in range(2):  # or else autovacuum's work on the training would be measured
            sql(url, "vacuum analyze")
        if options.idle:
            time.sleep(options.rest)  # the health checks go on for a while after the last visit
            took, logged, used = measure(server, options.idle, lambda: None)
            print(f"idle: {logged / took * 86400 / 1e6:.0f} MB of log a day; {used}", flush=True)
        if visits:
            # This is the dearest moment, since each page that changes next is logged whole.
            sql(url, "checkpoint")
            _, logged, used = measure(server, options.seconds + 4, trickle)
            print(
                f"with visitors: {logged / visits / 1000:.1f} kB of log a visit; {used}", flush=True
            )
        stored = totals(server)[2]
        print(f"disk: {stored / 1e6:.0f} MB, of which the empty database took {empty / 1e6:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--experiments", type=int, default=1)
    parser.add_argument("--trained", type=int, default=60_000, help="visits, in all")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--rate", type=float, default=1, help="visits a second, in all")
    parser.add_argument("--rest", type=float, default=30, help="seconds before idling is measured")
    parser.add_argument("--idle", type=float, default=20, help="seconds")
    main(parser.parse_args())
