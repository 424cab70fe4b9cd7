"""Many experiments, many visits, too many callers, and the largest page.

python -m benchmarks.scale {experiments,visits,overload,page} [--size N]
"""

import argparse
import asyncio
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

import numpy as np

from benchmarks.load import CONTEXT, FEATURES, megabytes
from benchmarks.scratch import scratch
from benchmarks.wrk import wrk
from pagebandit.cli.connect import use
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.store.experiments import experiments
from tests.client import Client
from tests.experiments import tables
from tests.rush import Phase, rush
from tests.servers import ADMIN, Server, apply, eventually, sql

NEW_VISITORS = """
wrk.method = "POST"
function request()
  return wrk.format(nil, nil, nil, string.format(
    '{"context":{"device":"v%d","source":"v%d"}}', math.random(3), math.random(6)))
end
"""
# Copies of a real visit, each with an id and a visitor of its own, and its row in `assignment`.
FILL = """
with made as (
    insert into visit select seen, batch, experiment, definition, policy, group_probability,
        probability, source, step, keyed, awaits_display,
        substr(id, 1, 7) || '\\x00' || int8send(n), decode(md5(n::text), 'hex'),
        origin, alias_of, "group", page, variant_probabilities, context
    from (select * from visit order by id limit 1) first, generate_series(1, $1::bigint) n
    returning experiment, step, keyed, visitor, id
)
insert into assignment select * from made
"""


def many_experiments(folder, url, size):
    names = [f"e{number}" for number in range(size or 1000)]

    async def create(database):
        async with database.transaction() as connection:
            for name in names:
                definition = convert_definition(tables(FEATURES, name, context=CONTEXT, delay="1s"))
                await experiments.apply(connection, definition, "benchmark")

    async def visit(port, names, each):
        async def one(client, name):
            decision = await client.call(
                f"/v1/experiments/{name}/decide", {"context": {"device": "v1"}}
            )
            if decision["variants"]["title"] == "b":
                await client.call("/v1/convert", {"visit": decision["visit"]})

        async def send(client, waiting):
            for name in waiting:
                await one(client, name)

        waiting = iter(names * each)
        await asyncio.gather(*(send(Client(port), waiting) for _ in range(16)))

    def trained(but=""):
        query = """select sum(trained) from progress join experiment e on e.id = experiment
            where name <> $1"""
        return sql(url, query, but)[0][0]

    use(url, create)
    with Server(folder, url) as server:
        started = time.monotonic()
        asyncio.run(visit(server.port, names, 10))
        eventually(lambda: trained() == 10 * len(names) or time.sleep(1), 900)
        print(f"10 visits to each, learned {time.monotonic() - started:.0f} s after the first")
        parts = {part: round(megabytes(server.children(part)[0])) for part in ("worker", "trainer")}
        print("MB:", parts)
        lags, busy = [], f"{server.url}/v1/experiments/{names[0]}/decide"
        with ThreadPoolExecutor() as threads:
            load = threads.submit(wrk, busy, NEW_VISITORS, seconds=20)
            time.sleep(5)
            while not load.done():
                before, started = trained(names[0]), time.monotonic()
                asyncio.run(visit(server.port, names[1 + len(lags) :: 100][:10], 1))
                wanted = before + len(names[1 + len(lags) :: 100][:10])
                eventually(
                    lambda wanted=wanted: trained(names[0]) >= wanted or time.sleep(0.2), 300
                )
                lags.append(time.monotonic() - started - 1)
        print(f"beside {load.result().per_second:,.0f} a second, others lag {max(lags):.1f} s")
    started = time.monotonic()
    with Server(folder, url, command="serve") as server:
        print(f"a service is ready in {time.monotonic() - started:.1f} s")
        for path in ("/metrics", "/v1/overview"):
            print(path, f"{server.http.get(path, headers=ADMIN).elapsed.total_seconds():.2f} s")


def many_visits(folder, url, size):
    """Runs alternate between a full database and a new one, so both meet the machine's moods."""
    name = apply(url, FEATURES, context=CONTEXT, holdout=0.1)
    with Server(folder, url, command="serve") as server:
        server.decide(name)
    sql(url, "alter table assignment drop constraint assignment_pkey")  # it is faster built last
    sql(url, FILL, size or 20_000_000)
    sql(url, "alter table assignment add primary key (visitor, experiment, step, keyed)")
    sql(url, "vacuum analyze")  # which a table that grew over months has had
    full_against_empty(folder, url, name)


def full_against_empty(folder, url, name):
    with scratch() as (other, empty_url), ExitStack() as servers:
        apply(empty_url, FEATURES, name, context=CONTEXT, holdout=0.1)
        full, empty = (
            servers.enter_context(Server(*where, command="serve"))
            for where in ((folder, url), (other, empty_url))
        )
        # A running service has been through its index of visitors, which a bulk load has not.
        sql(url, "select count(*) from (select visitor from assignment order by 1) visitors")
        sql(url, "checkpoint")  # the worst moment: each page of the index is next logged whole
        os.sync()
        rates = np.array(
            [
                wrk(f"{s.url}/v1/experiments/{name}/decide", NEW_VISITORS, seconds=3).per_second
                for s in (full, empty) * 6
            ]
        ).reshape(-1, 2)
        print("full: ", *(f"{rate:,.0f}" for rate in rates[:, 0]))
        print("empty:", *(f"{rate:,.0f}" for rate in rates[:, 1]))
        for label, part in (("all runs", rates), ("the first three", rates[:3])):
            print("{}: {:,.0f} against {:,.0f} a second".format(label, *part.mean(axis=0)))
        sizes = """select sum(pg_total_relation_size(oid)) / (select count(*) from assignment)
            from pg_class where relkind = 'r' and relname ~ '^(visit|assignment|queue)'"""
        print(f"{sql(empty_url, sizes)[0][0]:.0f} bytes a visit")
        report = full.http.get(f"/v1/experiments/{name}/report", headers=ADMIN)
        print(f"a report takes {1000 * report.elapsed.total_seconds():.0f} ms")


def overload(folder, url, size):
    """Open-loop, for `size` seconds at three times what the worker answers on 64 connections."""
    with Server(folder, url, command="serve") as server:
        decide = f"{server.url}/v1/experiments/{server.apply(FEATURES, context=CONTEXT)}/decide"
        capacity = median(wrk(decide, NEW_VISITORS, seconds=2).per_second for _ in range(3))
        print(f"capacity: {capacity:,.0f} a second")
        schedule = [(0.5, 2), (3, 1), (3, (size or 10) - 1), (0.5, 1), (0.5, 3)]
        phases = [Phase(load * capacity, seconds) for load, seconds in schedule]
        for phase in rush(server, server.apply(FEATURES, context=CONTEXT), phases):
            print(f"{phase.per_second:,.0f} a second for {phase.seconds} s:")
            for what, took in (("answered", phase.answered), ("refused", phase.refused)):
                if took:
                    middle, p99 = 1000 * np.percentile(took, [50, 99])
                    rate = len(took) / phase.seconds
                    print(f"  {rate:,.0f} {what}: median {middle:.0f} ms, p99 {p99:.0f} ms")
        print(f"the ledger matches; worker: {megabytes(server.children('worker')[0]):.0f} MB")


def largest_page(folder, url, size):
    """20 features of 10 variants and 30 fields, at `size` visits a second, for 30 seconds."""
    kinds = {f"c{number}": ("category", "number", "flag")[number % 3] for number in range(30)}
    rng, rate, took = random.Random(0), size or 500, []
    draw = {
        "category": lambda: rng.choice("abcdefgh"),
        "number": rng.random,
        "flag": lambda: rng.random() < 0.5,
    }

    async def send(port, name, connections=5):
        client, due = Client(port), time.monotonic()
        for _ in range(30 * rate // connections):
            await asyncio.sleep(
                (due := due + rng.expovariate(rate / connections)) - time.monotonic()
            )
            context, started = (
                {field: draw[kind]() for field, kind in kinds.items()},
                time.monotonic(),
            )
            decision = await client.call(f"/v1/experiments/{name}/decide", {"context": context})
            took.append(time.monotonic() - started)
            page = decision["variants"]
            if rng.random() < 0.04 + 0.04 * (page["f0"] == context["c0"]) + 0.03 * (
                page["f1"] == "b"
            ):
                await client.call("/v1/convert", {"visit": decision["visit"]})

    async def send_all(port, name):
        await asyncio.gather(*(send(port, name) for _ in range(5)))

    with Server(folder, url) as server:
        name = server.apply({f"f{n}": "abcdefghij" for n in range(20)}, context=kinds, holdout=0.1)
        eventually(lambda: server.report(name)["policy"] or time.sleep(0.5))
        started = time.monotonic()
        asyncio.run(send_all(server.port, name))
        print(f"{len(took) / (time.monotonic() - started):.0f} visits a second")
        print(f"median of the last third: {1000 * median(took[-len(took) // 3 :]):.1f} ms")
        print(f"trainer lag at the end: {server.metric('pagebandit_trainer_lag_seconds'):.1f} s")
        print(f"trainer: {megabytes(server.children('trainer')[0]):.0f} MB")


if __name__ == "__main__":
    parts = {
        "experiments": many_experiments,
        "visits": many_visits,
        "overload": overload,
        "page": largest_page,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--size", type=int)
    options = parser.parse_args()
    with scratch() as (folder, url):
        parts[options.part](folder, url, options.size)
