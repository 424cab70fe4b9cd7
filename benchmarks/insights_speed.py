"""Times an analysis, "why this page?" and scoring on a real server, and learning meanwhile.

python benchmarks/insights_speed.py [VISITS...]
"""

import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.scratch import scratch
from tests import planted
from tests.servers import Server, eventually, run


def timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def measure(server, folder, visits):
    settings = {"context": planted.CONTEXT, "segments": planted.SEGMENTS, "holdout": 0.2}
    name = server.apply(planted.FEATURES, outcome_window="1s", **settings)
    sample = planted.simulate(planted.PLANTED["tastes"], visits, 0)
    planted.store(server.database_url, name, sample, time.time() - 7200, 7000)
    server.settled_report(name, stages=(0, 1, 2))
    path, peak = f"/v1/experiments/{name}", 0

    def done():
        nonlocal peak
        server.decide(name)
        for job in server.children("pagebandit.trainer.insights.job"):
            with suppress(psutil.Error):
                peak = max(peak, job.memory_info().rss)
        time.sleep(0.2)
        return server.get(f"{path}/insights")["state"] == "done"

    before = server.get(f"{path}/policies")[0]["version"]
    server.post(f"{path}/insights", {}, True)
    seconds = timed(lambda: eventually(done, 900))
    policies = server.get(f"{path}/policies")[0]["version"] - before
    analysed = server.get(f"{path}/insights")["insights"]["visits"]
    print(f"{visits:,} visits, {analysed:,} analysed: {seconds:.1f} s, {peak / 1e6:.0f} MB")
    print(f"  policies published meanwhile: {policies}")

    contexts = [dict(zip(planted.CONTEXT, one, strict=False)) for one in sample.contexts]
    for call, body in (("why", {"context": contexts[0]}), ("score", {"contexts": contexts[:1000]})):
        seconds = timed(lambda c=call, b=body: server.post(f"{path}/{c}", b, True), 9)
        print(f"  {call}: {1000 * seconds:.0f} ms")
    lines = [",".join(map(str, one.values())) for one in contexts]
    (file := folder / "visitors.csv").write_text("\n".join([",".join(planted.CONTEXT), *lines]))
    command = ("score", name, file, "--database-url", server.database_url)
    print(f"  score a file of as many: {timed(lambda: run(*command).check_returncode()):.1f} s")


if __name__ == "__main__":
    with scratch() as (folder, url), Server(folder, url, "--workers", 1) as server:
        for count in map(int, sys.argv[1:] or [5000, 220_000]):
            measure(server, folder, count)
