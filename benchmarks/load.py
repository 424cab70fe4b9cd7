"""Decisions and conversions a second, beside the rival servers, and the trainer on a backlog.

    python benchmarks/load.py FOLDER     FOLDER holds the rivals' baselines.py and decide.lua

With `--audience`, our experiments have an `audience` that 5 visitors in 6 meet and a `traffic` of
0.9 (or the share given), so each decision tests both, and outsiders cost a look-up.

It needs `wrk`, and `vowpalwabbit` for the rivals. One worker each, one Postgres, fsync on.
"""

import argparse
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.scratch import scratch
from benchmarks.wrk import wrk
from tests.proxies import listening
from tests.servers import Process, Server, eventually, free_port, sql

FEATURES = {"title": "abc", "image": "ab", "button": "abc", "offer": "abc"}
LEVELS = {"device": 3, "source": 6, "daypart": 4, "region": 4}
CONTEXT = dict.fromkeys(LEVELS, "category")
SHAPES = {"plain": CONTEXT, "distinct": CONTEXT | {"cart": "number"}}
AUDIENCE = {"source": [f"v{level}" for level in range(5)]}
CONVERT = """
wrk.method = "POST"
local ids, count, run = {}, 0, io.open("/proc/sys/kernel/random/uuid"):read(8)
function init(args) for id in io.lines(args[1]) do ids[#ids + 1] = id end end
function request()
  count = count + 1
  return wrk.format(nil, nil, nil, string.format(
    '{"visit":"%s","id":"%s-%d","value":20}', ids[count % #ids + 1], run, count))
end
"""


def train(server, name, context, limits):
    """Teaches an experiment tastes that depend on the context, then restores the usual delay."""
    server.apply(FEATURES, name, context=context, holdout=0.1, delay="1s")
    rng = np.random.default_rng(0)
    for _ in range(2):
        contexts = [
            {field: f"v{rng.integers(n)}" for field, n in LEVELS.items()}
            | {"cart": 200 * rng.random()}
            for _ in range(1500)
        ]
        decisions = server.decide_all(name, [{"context": c} for c in contexts])
        won = []
        for c, decision in zip(contexts, decisions, strict=True):
            page = decision["variants"]
            suits = (page["title"] == "abc"[int(c["device"][1])]) + (
                page["image"] == "ab"[c["cart"] > 99]
            )
            if rng.random() < 0.05 + 0.2 * suits:
                won.append({"visit": decision["visit"]})
        server.convert_all(name, won)
        server.settled_report(name)
    server.apply(FEATURES, name, context=context, holdout=0.1, delay="15m", **limits)


@contextmanager
def rival(folder, kind, database_url):
    port = free_port()
    command = [sys.executable, folder / "baselines.py", kind, str(port), database_url]
    with listening(command, port):
        yield f"http://127.0.0.1:{port}"


def megabytes(process):
    return process.memory_info().rss / 1e6


def compare(rivals, folder, database_url, runs, seconds, limits):
    script, found = (rivals / "decide.lua").read_text(), defaultdict(list)

    def measure(label, url, *arguments, connections=64, script=script):
        # Each run starts with the trainer caught up, and no writes left over from the last.
        eventually(
            lambda: not sql(database_url, "select from queue where stage = 0 or events limit 1"),
            300,
        )
        sql(database_url, "checkpoint")
        run = wrk(
            url,
            script,
            *arguments,
            connections=connections,
            seconds=seconds if connections > 1 else 1,
        )
        found[label].append(run.per_second if connections > 1 else run.median_ms)
        if connections > 1:
            found[f"{label}, p99 ms"].append(run.p99_ms)

    with ExitStack() as stack:
        server = stack.enter_context(Server(folder, database_url))
        kinds = "vw-batched", "compiled", "vw"
        urls = {kind: stack.enter_context(rival(rivals, kind, database_url)) for kind in kinds}
        urls = {kind: f"{url}/v1/experiments/plain/decide" for kind, url in urls.items()}
        for name, context in SHAPES.items():
            train(server, name, context, limits)
        ours = f"{server.url}/v1/experiments"
        for _ in range(runs):
            measure("ours", f"{ours}/plain/decide")
            measure("vw-batched", urls["vw-batched"])
            measure("compiled", urls["compiled"])
            measure("ours, distinct", f"{ours}/distinct/decide", "distinct")
            measure("vw-batched, distinct", urls["vw-batched"], "distinct")
            measure("ours, ms on one connection", f"{ours}/plain/decide", connections=1)
            measure("vw, ms on one connection", urls["vw"], connections=1)
            ids = sql(
                database_url,
                "select id from visit where experiment = 1 order by random() limit 300000",
            )
            (folder / "ids").write_text("".join(f"{row['id'].hex()}\n" for row in ids))
            measure("ours, conversions", f"{ours}/plain/convert", folder / "ids", script=CONVERT)
        found["a worker's MB"].append(megabytes(server.children("worker")[0]))
    for label, values in found.items():
        print(f"{label:30}{median(values):12,.2f}   of", *(f"{value:,.2f}" for value in values))
    for a, b in [
        ("ours", "vw-batched"),
        ("ours", "compiled"),
        ("ours, distinct", "vw-batched, distinct"),
        ("ours, ms on one connection", "vw, ms on one connection"),
        ("ours, conversions", "ours"),
    ]:
        print(f"{a} / {b}: {median(found[a]) / median(found[b]):.2f}")


def backlog(rivals, folder, database_url, size):
    """Times the trainer, from its start, on visits that one worker stored while it was down."""
    with Server(folder, database_url, command="serve") as server:
        name = server.apply(FEATURES, context=CONTEXT, holdout=0.1)
        url, script = (
            f"{server.url}/v1/experiments/{name}/decide",
            (rivals / "decide.lua").read_text(),
        )
        runs = []
        while sum(run.requests for run in runs) < size:
            runs.append(wrk(url, script, seconds=3))
        ((total,),) = sql(database_url, "select count(*) from visit")
        ids = sql(database_url, "select id from visit where random() < 0.05")
        (folder / "ids").write_text("".join(f"{row['id'].hex()}\n" for row in ids))
        wrk(
            url.replace("decide", "convert"),
            CONVERT,
            folder / "ids",
            seconds=max(1, size // 500_000),
        )
        started, memory = time.monotonic(), {}
        with Process(folder, "train", "--database-url", database_url) as trainer:
            while (trained := sql(database_url, "select trained from progress")[0][0]) < total:
                memory[4 * trained // total] = round(megabytes(psutil.Process(trainer.popen.pid)))
                time.sleep(0.5)
            took = time.monotonic() - started
    print(f"{total:,} visits, decided at {median(run.per_second for run in runs):,.0f} a second")
    print(f"trained at {total / took:,.0f} a second; MB after each quarter:", *memory.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rivals", type=Path)
    parser.add_argument("--runs", type=int, default=3, help="0 skips the comparison")
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--backlog", type=int, default=1_000_000, help="0 skips it")
    parser.add_argument("--audience", type=float, nargs="?", const=0.9, metavar="TRAFFIC")
    options = parser.parse_args()
    limits = {} if options.audience is None else {"audience": AUDIENCE, "traffic": options.audience}
    if options.runs:
        with scratch() as (folder, url):
            compare(options.rivals.resolve(), folder, url, options.runs, options.seconds, limits)
    if options.backlog:
        with scratch() as (folder, url):
            backlog(options.rivals, folder, url, options.backlog)


if __name__ == "__main__":
    main()
