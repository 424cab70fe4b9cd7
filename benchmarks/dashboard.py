"""How long the dashboard's pages take, and what they cost a decision that is made meanwhile.

    python benchmarks/dashboard.py [--experiments 200] [--people 20] [--features 4] [--variants 4]
    python benchmarks/dashboard.py --screenshot docs/guides/dashboard.png

The timing uses the data of reports.py: one experiment has 10 million visits over a year, and each
of the others a day's. Every page is loaded by one of the site's people, who is its admin.
The screenshot is of `pagebandit demo`.
"""

import argparse
import shutil
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import sync_playwright
from reports import create, fill
from scratch import scratch

from pagebandit.cli.connect import use
from pagebandit.service.app import declared_routes
from pagebandit.store.learning import tallies
from tests.servers import ADMIN, Server, eventually
from tests.team import person, sign_in

VISITS, DAYS = 10**7, 365
HEAVIEST = ["/dashboard", "/dashboard/experiments/large"]
PHOTOGRAPHED_VISITS = 14_000


def photograph(server, path):
    eventually(lambda: time.sleep(2) or server.report("demo")["visits"] > PHOTOGRAPHED_VISITS, 600)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1240, "height": 1500}, extra_http_headers=ADMIN)
        page.goto(f"{server.url}/dashboard/experiments/demo")
        card = page.locator("section:has(.variants)").nth(1).bounding_box()
        height = card["y"] + card["height"] + 16
        page.screenshot(path=path, clip={"x": 0, "y": 0, "width": 1240, "height": height})


async def prepare(database, experiments, features, variants, days):
    large = await create(database, "large", features, variants)
    last, _ = await fill(database, large, days, VISITS // DAYS)
    brief = [(place, tally) for place, tally in last if not place.segment]
    for number in range(1, experiments):
        other = await create(database, f"other-{number}", 4, 4)
        async with database.transaction() as connection:
            await tallies.add(connection, other.id, brief)


def milliseconds(call, *arguments):
    started = time.perf_counter()
    call(*arguments).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def decisions(server, going_on):
    times = []
    while going_on(times):
        times.append(milliseconds(server.http.post, "/v1/experiments/other-1/decide"))
        time.sleep(0.005)
    p99 = statistics.quantiles(times, n=100)[-1]
    return f"median {statistics.median(times):.1f} ms, 99th percentile {p99:.1f} ms"


def measure(server, people):
    admin, *_ = [person(server, "default", "admin") for _ in range(people)]
    del admin.headers["connection"]
    paths = [
        route.path.replace("<name>", "large")
        for route in declared_routes()
        if route.method == "GET"
        and route.path.startswith("/dashboard")
        and route.access not in ("open", "admin")
    ]
    started = time.perf_counter()
    sign_in(server, admin.name)
    print(f"signing in: {1000 * (time.perf_counter() - started):.0f} ms")
    print(f"{'page (ms)':44} first  median  slowest of 10")
    for path in sorted([*paths, "/dashboard?sort=lift"]):
        first, *rest = [milliseconds(admin.get, path) for _ in range(11)]
        print(f"{path:44} {first:5.0f} {statistics.median(rest):7.0f} {max(rest):8.0f}")
    print("decisions alone:", decisions(server, lambda times: len(times) < 400))
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(lambda: [admin.get(path) for path in HEAVIEST * 15])
        print("while pages load without a pause:", decisions(server, lambda _: not loading.done()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--experiments", type=int, default=200)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--days", type=int, default=DAYS, help="of the large one's traffic")
    parser.add_argument("--features", type=int, default=4)
    parser.add_argument("--variants", type=int, default=4)
    parser.add_argument("--screenshot", help="save one here, and time nothing")
    options = parser.parse_args()
    with scratch() as (folder, url):
        if not options.screenshot:
            sizes = options.experiments, options.features, options.variants, options.days
            use(url, lambda database: prepare(database, *sizes))
        with Server(folder, url, command="demo" if options.screenshot else "serve") as server:
            if options.screenshot:
                photograph(server, options.screenshot)
            else:
                measure(server, options.people)
