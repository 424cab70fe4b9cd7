"""A user's site on an origin of its own, and the browsers that visit it."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pagebandit.service.snippet.markup import tag
from tests.servers import sql

PAGE = '<h1>Original</h1><p id="rest">Untested</p><a id="buy" href="/thanks">Buy</a>'
# Notes, before each frame is painted, what a visitor could read in it.
FRAMES = """
window.frames_seen = [];
window.violations = [];
addEventListener("securitypolicyviolation", (event) => violations.push(event.violatedDirective));
(function note() {
  const hidden = (e) => e && (getComputedStyle(e).opacity == "0" || hidden(e.parentElement));
  const read = (e) => e && !hidden(e) ? e.textContent : null;
  const rest = document.querySelector("#rest");
  const frame = [read(document.querySelector("h1")), read(rest)];
  if (rest && "" + frame != "" + frames_seen.at(-1)) frames_seen.push(frame);
  requestAnimationFrame(note);
})();
"""
_numbers = itertools.count()


def aside(work, *arguments, **options):
    """Runs what needs an event loop of its own, since Playwright's holds this thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work, *arguments, **options).result()


class Site:
    """Serves `pages`, by path, each as (body, headers). A path in `gates` waits for its event."""

    def __init__(self, host="localhost"):
        pages, gates, asked = self.pages, self.gates, self.asked = {}, {}, []

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.partition("?")[0]
                asked.append(self.path)
                if path in gates:
                    gates[path].wait(60)
                body, headers = pages.get(path, ("", {}))
                self.send_response(200 if body else 404)
                for name, value in ({"content-type": "text/html; charset=utf-8"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                with suppress(ConnectionError):
                    self.wfile.write(body.encode())

            def log_message(self, *details):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://{host}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def add(self, path, head="", body=PAGE, headers=None):
        self.pages[path] = f"<!doctype html><head>{head}</head><body>{body}</body>", headers or {}
        return self.url + path

    def close(self):
        for gate in self.gates.values():
            gate.set()
        self._server.shutdown()
        self._server.server_close()


class Sites:
    def __init__(self, server, chromium):
        self.server, self._chromium = server, chromium
        self.site, self.shop = Site(), Site("shop.localhost")
        self._contexts, self.errors = [], []
        self.name = f"site-{next(_numbers)}"  # so that its tag runs no other test's experiments

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for closing in [*self._contexts, self.site, self.shop]:
            closing.close()
        assert not self.errors, self.errors

    def apply(self, sections=None, name=None, **settings):
        """By default every visitor gets the title "Variant", so a test knows what to expect."""
        sections = sections or {"title": {"selector": "h1", "variants": {"new": "Variant"}}}
        made = aside(self.server.apply, None, name, sections=sections, site=self.name, **settings)
        if not name:
            time.sleep(0.4)  # the site's tag names no experiment, so workers must have polled
        return made

    def tag(self, attributes="", timeout=20_000, service=None):
        """The time limit is long, so that a busy machine fails no test."""
        more = f'<script data-timeout="{timeout}" {attributes}'
        return tag(service or self.server.url, self.name).replace("<script", more, 1)

    def old_tag(self, name, attributes=""):
        """As release 0.1.0 printed it."""
        source = f"{self.server.url}/pagebandit.js?experiment={name}"
        return f'<script src="{source}" data-timeout="20000" {attributes}></script>'

    def browser(self, **options):
        """A tab of a new visitor."""
        context = self._chromium.new_context(**options)
        self._contexts.append(context)
        context.set_default_timeout(30_000)
        context.add_init_script(FRAMES)
        context.on("weberror", lambda error: self.errors.append(error.error))
        return context.new_page()

    def open(self, body=PAGE, path="/", head=None, **options):
        """A new visitor's tab, once the page has been displayed."""
        page = self.browser(**options)
        page.goto(self.site.add(path, self.tag() if head is None else head, body))
        shown(page)
        return page

    def faults(self, name):
        return {(f["kind"], f["subject"]) for f in self.server.report(name)["faults"]}

    def rows(self, name, table, columns):
        query = f"""select {columns} from {table}
            where experiment = (select id from experiment where name = $1) order by 1"""
        return [tuple(row) for row in aside(sql, self.server.database_url, query, name)]

    def events(self, name):
        return [event for (event,) in self.rows(name, "event", "name")]

    def counts(self, name):
        """The visits and conversions of the report, once all that was stored has been counted."""
        report = aside(self.server.settled_report, name, stages=(0,))
        return report["visits"], report["conversions"]


def until(page, check, seconds=30):
    """Like `eventually`, but the browser's events are handled meanwhile."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "the condition never held"
        page.wait_for_timeout(30)
    return result


def titles(page):
    """Each title that was painted, in turn; None while it was hidden."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return [title for title, _ in itertools.groupby(f[0] for f in page.evaluate("frames_seen"))]


def shown(page):
    """Waits for the display, and returns what analytics tools were told of it."""
    return until(page, lambda: page.evaluate("window.dataLayer?.[0].pagebandit"))


def calls(page):
    """Returns a list that gets the last word of each call to the service."""
    made = []
    page.on("request", lambda r: "/v1/" in r.url and made.append(r.url.rpartition("/")[2]))
    return made


def variant(selector, value):
    """The sections of an experiment in which every visitor gets this value."""
    return {"f": {"selector": selector, "variants": {"new": value}}}


def hold_decisions(page):
    """Returns a list of the decisions asked for, which wait until the test lets them go on."""
    held = []
    page.route("**/decide", lambda route: held.append(route))
    return held
