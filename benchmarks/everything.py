"""Times the commands, endpoints and dashboard pages of a live experiment, small and large.

    python -m benchmarks.everything [SIZE...]      visits; by default 10,000 and 1,000,000

Simulation, replay, batches and analyses have benchmarks of their own.
"""

import random
import sys
import time
from urllib.parse import urlsplit

from benchmarks.scratch import scratch
from pagebandit.service.app import declared_routes
from pagebandit.service.auth.sessions import sign_in_link
from pagebandit.service.settings import Settings
from tests.servers import ADMIN, TOKEN, Server, eventually, run, sql

FEATURES = {"headline": "abcd", "photo": "abc", "form": "ab"}
CONTEXT = {"channel": "category", "age": "number", "member": "flag"}
COMMANDS = [
    "--help", "list", "report x", "history x", "policies x", "download x", "preview x", "dashboard",
    "keys list", "doctor", "pause x", "ship x photo=b", "resume x", "clone x y", "archive y",
    "apply x.toml", "apply goal.toml", "retention 400d", "forget u7", "backup copy", "retrain x",
    "sites list", "people invite someone", "people list", "delete x --dry-run", "delete x --yes",
]  # fmt: skip
CALLS = {
    "decide": {"visitor": "u5", "explain": True},
    "convert": {"visitor": "u5", "value": 5},
    "preview": {"context": {"age": 40}},
    "why": {"context": {"age": 40}},
}


def fill(server, size):
    rng = random.Random(0)
    for start in range(0, size, 50_000):
        people = [
            {
                "visitor": f"u{n}",
                "context": {"channel": rng.choice("pqrst"), "age": rng.randint(18, 80)},
            }
            for n in range(start, min(size, start + 50_000))
        ]
        given = server.post("/v1/experiments/x/assign", {"recipients": people}, True)["assignments"]
        won = [
            one for one in given if rng.random() < 0.03 + 0.02 * (one["variants"]["photo"] == "b")
        ]
        server.post(
            "/v1/upload", {"events": [{"visit": one["visit"], "value": 30} for one in won]}, True
        )
    eventually(
        lambda: not sql(server.database_url, "select from queue limit 1") or time.sleep(1), 900
    )


def timings(folder, url, size):
    found = {}
    with Server(folder, url) as server:
        server.apply(FEATURES, "x", context=CONTEXT, holdout=0.1, outcome_window="5s")
        fill(server, size)
        link = urlsplit(
            sign_in_link(
                Settings(database_url="", data_dir="", rate_limit=0, admin_token=TOKEN), ""
            )
        )
        server.http.get(f"{link.path}?{link.query}")
        paths = [
            route.path.replace("<name>", "x")
            for route in declared_routes()
            if route.method == "GET"
        ]
        calls = [("GET", path, None) for path in paths if "<" not in path]
        calls += [("POST", f"/v1/experiments/x/{call}", body) for call, body in CALLS.items()]
        for method, path, body in sorted(
            calls, key=lambda call: "explan" in call[1] or "segments" in call[1]
        ):
            answers = [
                server.http.request(method, path, json=body, headers=ADMIN) for _ in range(3)
            ]
            if answers[0].status_code == 200:
                found[f"{method} {path}"] = sorted(a.elapsed.total_seconds() for a in answers)[1]
    file = run("download", "x", PAGEBANDIT_DATABASE_URL=url).stdout
    (folder / "x.toml").write_text(file)
    (folder / "goal.toml").write_text('goal = "purchase"\n' + file)
    for command in COMMANDS:
        started = time.perf_counter()
        done = run(*command.split(), cwd=folder, PAGEBANDIT_DATABASE_URL=url)
        found[command] = time.perf_counter() - started
        assert not done.returncode or command == "doctor", (command, done.stderr)
    return found


if __name__ == "__main__":
    sizes, columns = [int(size) for size in sys.argv[1:]] or [10_000, 1_000_000], []
    for size in sizes:
        with scratch() as (folder, url):
            columns.append(timings(folder, url, size))
    print(f"{'ms':52}", *(f"{size:10,}" for size in sizes))
    for name in columns[0]:
        print(f"{name:52}", *(f"{1000 * column[name]:10,.0f}" for column in columns))
