"""Stores a sample of each format as this version writes it: python -m tests.formats.make

Run it once for each release that changes a format, and never change an earlier release's samples.
The backup holds the database, with a checkpoint and a policy of each strategy in the file.
"""

import json
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.faults import Postgres
from tests.servers import Server, eventually, run

FILE = """\
name = "sample"
delay = "1s"
outcome_window = "5s"
holdout = "auto"
notes = "A sample of every stored format."
currency = "EUR"

[context]
source = "category"
cart = "number"

[segments]
big = { cart = { at_least = 50 } }

[features.title.variants]
calm = "Plan your week"
bold = "Get your Fridays back"

[features.button.variants]
green = { color = "#1a7f37" }
orange = { color = "#bc4c00" }

[[rules]]
forbid = { title = "bold", button = "orange" }

[groups.network]
""" + "".join(
    f'\n[groups.{name}]\nstrategy = "{name}"\n'
    for name in ("ab", "thompson", "genetic", "clusters", "svr", "svm")
)


def visitors(start, stop):
    return [
        {"visitor": f"u{n}", "context": {"source": "abc"[n % 3], "cart": n % 100}}
        for n in range(start, stop)
    ]


def buy(server, people):
    server.convert_all(
        "sample", [{"visitor": p["visitor"], "value": 10} for p in people[::5]], True
    )


def main():
    samples = Path(__file__).with_name(version("pagebandit"))
    samples.mkdir()
    (samples / "experiment.toml").write_text(FILE)
    with tempfile.TemporaryDirectory() as name, Postgres(Path(name, "postgres")) as postgres:
        with Server(Path(name), postgres.direct, samples / "experiment.toml") as server:
            decisions = server.decide_all("sample", visitors(0, 200))
            buy(server, visitors(0, 200))
            server.settled_report("sample", stages=(0, 1, 2))
        with Server(Path(name), postgres.direct, command="serve") as server:
            done = run("backup", samples / "backup", "--database-url", postgres.direct)
            assert not done.returncode, done.stderr
            with postgres.restarted():
                eventually(lambda: server.metric("pagebandit_database_up") == 0)
                decisions += server.decide_all("sample", visitors(200, 220))
                buy(server, visitors(200, 220))
                shutil.copy(Path(name, ".pagebandit/spool.sqlite"), samples)
    (samples / "visits.json").write_text(json.dumps([d["visit"] for d in decisions[::10]]) + "\n")


if __name__ == "__main__":
    main()
