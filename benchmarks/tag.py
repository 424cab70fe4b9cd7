"""How soon a variant is painted, with our tag and with GrowthBook's script.

    python -m benchmarks.tag [--runs 9]

It needs the packages that `make test-slow` installs. Each call to a service takes 200 ms more.
GrowthBook's service is a fixed answer with one visual experiment, so it takes no time of its own.
"""

import argparse
import gzip
import json
import shutil
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

import httpx
from playwright.sync_api import sync_playwright

from benchmarks.scratch import scratch
from pagebandit.service.snippet.markup import tag
from tests.browser.film import RED, Film
from tests.browser.sites import Site, variant
from tests.servers import Server

DELAY = 0.2
PACKAGES = Path(__file__).parents[1] / "tests/frameworks/node_modules"
# The variant has many more red pixels than the original, and wraps, so a late swap shifts the page.
VARIANT = "M" * 9 + " " + "M" * 9
BODY = '<h1 style="color:red;width:300px">ii</h1>' + "<p>Some text below the title.</p>" * 10
MANY_PIXELS = 1000
SHIFTS = """window.shift = 0;
new PerformanceObserver((list) => list.getEntries().forEach((entry) => (shift += entry.value)))
    .observe({type: "layout-shift", buffered: true})"""
FRAMES = 120
CHURN = f"""async () => {{
    const rows = document.querySelectorAll("span");
    for (let frame = 0; frame < {FRAMES}; frame++) {{
        for (let i = 0; i < 20; i++) rows[(frame * 20 + i) % rows.length].textContent = frame;
        await new Promise(requestAnimationFrame);
    }}
}}"""


@contextmanager
def distant(answer):
    """Serves `answer(method, path, headers, body)` after the delay, and yields its address."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def respond(self):
            sent = self.rfile.read(int(self.headers.get("content-length", 0)))
            time.sleep(DELAY)
            status, headers, body = answer(self.command, self.path, dict(self.headers), sent)
            self.send_response_only(status)
            for name, value in (headers | {"content-length": len(body)}).items():
                self.send_header(name, value)
            with suppress(ConnectionError):
                self.end_headers()
                self.wfile.write(body)

        do_GET = do_POST = respond

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def passing_to(http: httpx.Client):
    def answer(method, path, headers, body):
        with http.stream(method, path, headers=headers, content=body) as response:
            return response.status_code, dict(response.headers), b"".join(response.iter_raw())

    return answer


def growthbook():
    script = gzip.compress(
        (PACKAGES / "@growthbook/growthbook/dist/bundles/auto.min.js").read_bytes()
    )
    change = {"selector": "h1", "action": "set", "attribute": "html", "value": VARIANT}
    experiment = {
        "key": "title",
        "variations": [{"domMutations": [change]}] * 2,
        "urlPatterns": [{"type": "regex", "pattern": ".*", "include": True}],
    }
    features = json.dumps({"features": {}, "experiments": [experiment]}).encode()
    shared = {"access-control-allow-origin": "*"}
    cached = {"cache-control": "max-age=3600", "content-encoding": "gzip"}

    def answer(method, path, headers, body):
        if path.endswith(".js"):
            return 200, shared | cached | {"content-type": "text/javascript"}, script
        return 200, shared | {"content-type": "application/json"}, features

    return answer, len(script)


def load(page, url, seconds):
    """Milliseconds until the variant and the original were painted, if at all; and the shift."""
    page.goto(url + "blank")
    film = Film(page)
    page.goto(url, wait_until="commit")
    page.wait_for_timeout(1000 * seconds)
    start, shift = page.evaluate("[performance.timeOrigin, shift]")
    frames = [(1000 * at - start, red) for at, red in film.pixels(RED) if red]
    film.stop()
    new = next((at for at, red in frames if red > MANY_PIXELS), None)
    return new, next((at for at, red in frames if red <= MANY_PIXELS), None), shift


def script_time(page, url):
    """Milliseconds of script in each frame of a page that keeps changing."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(url)
    page.wait_for_timeout(800)

    def spent():
        return {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}

    before = spent()
    page.evaluate(CHURN)
    return 1000 * (spent()["ScriptDuration"] - before["ScriptDuration"]) / FRAMES


def summary(loads):
    times = [new for new, _, _ in loads]
    flashes = sum(old is not None for _, old, _ in loads)
    return (
        f"{median(times):4.0f} ms ({min(times):.0f} to {max(times):.0f}), "
        f"original painted in {flashes} of {len(loads)}, shift {max(s for *_, s in loads):.4f}"
    )


def measure(chromium, site, heads, hanging, runs):
    @contextmanager
    def tab():
        with chromium.new_context(viewport={"width": 400, "height": 300}) as context:
            context.add_init_script(SHIFTS)
            yield context.new_page()

    site.add("/blank", body="")
    loads = {(name, kind): [] for name in heads for kind in ("new", "returning")}
    for _ in range(runs):
        for name, head in heads.items():
            with tab() as page:
                for kind, seconds in ("new", 0.9), ("returning", 0.5):
                    loads[name, kind].append(load(page, site.add("/", head, BODY), seconds))
    for (name, kind), found in loads.items():
        print(f"{name:11} {kind:10} {summary(found)}")
    with tab() as page:
        original = load(page, site.add("/", hanging, BODY), 1.5)[1]
    print(f"pagebandit  with a hanging service, the original is painted after {original:.0f} ms")
    for name, head in ({"no script": ""} | heads).items():
        with tab() as page:
            spent = script_time(
                page, site.add("/", head, BODY + "<div><span>0</span></div>" * 2500)
            )
        print(f"{name:11} {spent:.2f} ms of script a frame, on 5,000 changing elements")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    runs, (rival, rival_size), site = parser.parse_args().runs, growthbook(), Site()
    with (
        scratch() as (folder, database_url),
        Server(folder, database_url, command="serve") as server,
        distant(passing_to(server.http)) as ours,
        distant(rival) as theirs,
        socket.create_server(("127.0.0.1", 0)) as silent,
    ):
        server.apply(
            None, "title", sections=variant("h1", VARIANT), paths=["/"], goals=[{"click": "a"}]
        )
        parts = (
            tag(ours, "default").encode(),
            server.http.get("/pagebandit.js?site=default").content,
        )
        loader, script = (len(gzip.compress(part)) for part in parts)
        print(f"gzipped: loader {loader:,} and script {script:,} bytes; GrowthBook {rival_size:,}")
        heads = {
            "pagebandit": tag(ours, "default"),
            "GrowthBook": f'<script async data-api-host="{theirs}" data-client-key="key" '
            f'data-no-streaming="true" src="{theirs}/auto.min.js"></script>',
        }
        hanging = tag(f"http://127.0.0.1:{silent.getsockname()[1]}", "default")
        with sync_playwright() as playwright:
            path = shutil.which("chromium")
            chromium = playwright.chromium.launch(executable_path=path, args=["--no-proxy-server"])
            measure(chromium, site, heads, hanging, runs)
    site.close()


if __name__ == "__main__":
    main()
