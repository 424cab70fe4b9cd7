"""Times whole `simulate`, `replay`, `import` and `export` commands on small and large inputs.

`python -m benchmarks.offline_speed`, from the project's root.
"""

import os
import subprocess
import sys
import time

import numpy as np

from benchmarks.scratch import scratch
from pagebandit.cli.connect import use
from pagebandit.store.files.writing import table_writer

FILE = "examples/spring-sale.toml"
COLUMNS = {
    "device": ["phone", "desktop"],
    "source": ["ads", "search", "email"],
    "cart_value": range(200),
    "returning": [0, 1],
    "title": ["calm", "bold", "proof"],
    "image": ["calendar", "team"],
    "button": ["green", "orange", "blue"],
    "offer": ["none", "month", "discount"],
    "converted": [1] + [0] * 19,
}


def timed(label, *arguments):
    began, command = time.perf_counter(), [sys.executable, "-m", "pagebandit", *arguments, "--json"]
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    print(f"{label:28} {time.perf_counter() - began:5.1f} s {usage.ru_maxrss / 1024:5.0f} MB")


def main():
    rng = np.random.default_rng(0)
    for visits in (10_000, 100_000):
        timed(f"simulate {visits:,}", "simulate", FILE, "--visits", visits)
        with scratch() as (folder, url):
            log, database = folder / "log.csv", ["--database-url", url]
            with table_writer(log, dict.fromkeys(COLUMNS, str)) as write:
                for _ in range(visits // 1000):  # a child's peak memory starts at this process's
                    columns = [rng.choice(values, 1000).tolist() for values in COLUMNS.values()]
                    write(zip(*columns, strict=True))
            timed(f"replay {visits:,}", "replay", FILE, log, "--even")
            timed("apply", "apply", FILE, *database)
            timed(f"import {visits:,}", "import", "spring-sale", log, *database)
            # An export leaves imported visits out.
            use(url, lambda database: database.fetch("update visit set \"group\" = 'learner'"))
            for name in ("out.csv", "out.parquet"):
                timed(
                    f"export {visits:,} {name}", "export", "spring-sale", folder / name, *database
                )


if __name__ == "__main__":
    main()
