"""The tag in production builds of real frameworks, and with a real consent banner."""

import os
import subprocess
from pathlib import Path

import pytest

from pagebandit.service.snippet.markup import built
from tests.browser.sites import PAGE, shown, titles, until, variant
from tests.proxies import listening, program
from tests.servers import free_port

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
PACKAGES = HERE / "node_modules"
QUIET = os.environ | {"NEXT_TELEMETRY_DISABLED": "1", "NUXT_TELEMETRY_DISABLED": "1"}
SCRIPT = {"content-type": "text/javascript"}
# By framework: its sources, a file that its build writes, and what node runs to serve it.
SERVERS = {
    "next": ("app", ".next/BUILD_ID", [PACKAGES / ".bin/next", "start", "-H", "127.0.0.1"]),
    "nuxt": ("[ps]*", ".output/nitro.json", [".output/server/index.mjs"]),
}


@pytest.fixture(scope="module", params=["next", "nuxt", "react-router"])
def framework(request, server):
    """Its server's address, or the single-page app's script. A build is kept for next time."""
    if request.param not in SERVERS:
        bundle = [
            PACKAGES / ".bin/esbuild",
            "spa/app.jsx",
            "--bundle",
            "--minify",
            "--jsx=automatic",
        ]
        yield (
            None,
            subprocess.run(bundle, cwd=HERE, check=True, capture_output=True, text=True).stdout,
        )
        return
    folder, (sources, result, serve) = HERE / request.param, SERVERS[request.param]
    newest = max(file.stat().st_mtime for file in [PACKAGES, *folder.glob(f"{sources}/**/*")])
    if not (folder / result).exists() or (folder / result).stat().st_mtime < newest:
        subprocess.run(
            [PACKAGES / ".bin" / request.param, "build"], cwd=folder, env=QUIET, check=True
        )
    port = free_port()
    more = {
        "PORT": str(port),
        "HOST": "127.0.0.1",
        "SERVICE": server.url,
        "LOADER": built("loader"),
    }
    with listening([program("node"), *serve], port, cwd=folder, env=QUIET | more):
        yield f"http://127.0.0.1:{port}", None


def open_app(sites, framework, held=None):
    """Returns the tab and its console's errors. With `held`, the app's scripts wait in it."""
    (url, script), page, errors = framework, sites.browser(), []
    page.on(
        "console", lambda m: m.type == "error" and "404" not in m.text and errors.append(m.text)
    )
    if script:
        sites.site.pages["/app.js"] = script, SCRIPT
        url = sites.site.add(
            "/", sites.tag(), '<div id="root"></div><script src="/app.js"></script>'
        )
    elif held is not None:
        page.route("**/_n*/**/*.js*", lambda route: held.append(route))
        page.route("**/_nuxt/*.js", lambda route: held.append(route))
    page.context.add_cookies([{"name": "site", "value": sites.name, "url": url}])
    page.goto(url, wait_until="commit")
    return page, errors


def release(page, held):
    def hydrated():
        while held:
            held.pop().continue_()
        return page.evaluate("window.hydrated")

    until(page, hydrated)


def test_b13_b15_text_shows_before_hydration_without_an_error_and_the_app_goes_on(sites, framework):
    texts = {"h1": "Variant", "#rest": "Rest more", "#cta": {"text": "Start free", "color": "red"}}
    sections = {f"f{i}": variant(*pair)["f"] for i, pair in enumerate(texts.items())}
    name, held = sites.apply(sections, paths=["/"], carry={"form": "visit"}), []
    page, errors = open_app(sites, framework, held)
    visit = shown(page)["visit"]
    assert framework[1] or not page.evaluate("window.hydrated")
    page.evaluate("window.served = document.querySelector('h1')")
    release(page, held)
    assert page.evaluate("served.isConnected")  # a failed hydration renders the page anew
    assert [page.inner_text(selector) for selector in texts] == [
        "Variant",
        "Rest more",
        "→Start free",
    ]
    assert page.input_value("form [name=visit]") == visit
    for expected in ("…Start free", "…Added to cart"):
        page.click("#cta")
        until(page, lambda: page.inner_text("#cta") == expected)  # noqa: B023
    assert ([title for title in titles(page) if title], errors) == (["Variant"], [])
    assert sites.counts(name) == (1, 0)


def test_b15_html_and_order_wait_for_hydration(sites, framework):
    sections = variant("h1", {"html": "<u>Variant</u>"}) | {
        "g": variant("ul", {"order": ["#b"]})["f"]
    }
    sites.apply(sections, paths=["/"])
    page, errors = open_app(sites, framework, held := [])
    until(page, lambda: page.evaluate("window.pagebandit?.runs?.size"))
    page.wait_for_timeout(500)
    release(page, held)
    shown(page)
    page.click("#cta")
    assert (page.inner_text("h1 u"), page.locator("li").all_inner_texts()) == (
        "Variant",
        ["b", "a"],
    )
    assert ([title for title in titles(page) if title], errors) == (["Variant"], [])


def test_b3_b17_another_route_is_left_alone_and_back_is_the_same_visit(sites, framework):
    name = sites.apply(paths=["/"], goals=[{"url": "/about"}])
    page, errors = open_app(sites, framework)
    shown(page)
    release(page, [])
    page.click("#away")
    until(page, lambda: titles(page)[-1] == "About")
    page.go_back()
    until(page, lambda: titles(page)[-1] == "Variant")
    assert ([title for title in titles(page) if title], errors) == (
        ["Variant", "About", "Variant"],
        [],
    )
    until(page, lambda: "conversion" in sites.events(name))
    assert sites.counts(name) == (1, 1)


def test_b17_turbo_drives_away_and_back_through_its_snapshots(sites):
    name, site = sites.apply(paths=["/"], goals=[{"url": "/thanks"}]), sites.site
    site.pages["/turbo.js"] = (
        (PACKAGES / "@hotwired/turbo/dist/turbo.es2017-umd.js").read_text(),
        SCRIPT,
    )
    head = sites.tag() + '<script src="/turbo.js"></script>'
    site.add("/thanks", head, PAGE.replace("Original", "Thanks").replace("/thanks", "/"))
    page = sites.open(head=head)
    buy = lambda: page.click("#buy")  # noqa: E731
    seen = ["Variant", "Thanks"] * 3
    for move, title in zip([buy, buy, buy, page.go_back, page.go_forward], seen[1:], strict=True):
        move()
        until(page, lambda: titles(page)[-1] == title)  # noqa: B023
        until(page, lambda: not page.get_attribute("html", "aria-busy"))
    assert [title for title in titles(page) if title] == seen
    assert sites.counts(name) == (1, 1)


def test_b7_a_real_banner_starts_the_test_on_the_same_page_and_can_end_it(sites):
    name, page = sites.apply(goals=[{"click": "#rest"}]), sites.browser()
    banner = PACKAGES / "vanilla-cookieconsent/dist/cookieconsent.umd.js"
    sites.site.pages["/banner.js"] = banner.read_text(), SCRIPT
    run = """<script src="/banner.js"></script><script>
        const tell = () => pagebandit.consent(CookieConsent.acceptedCategory("analytics"));
        CookieConsent.run({
            hideFromBots: false, categories: {analytics: {}}, onConsent: tell, onChange: tell,
            language: {default: "en", translations: {en: {
                consentModal: {title: "Cookies", acceptAllBtn: "Accept"},
                preferencesModal: {sections: []},
            }}},
        })</script>"""
    page.goto(sites.site.add("/", sites.tag('data-consent="required"'), PAGE + run))
    assert titles(page) == ["Original"]
    page.get_by_role("button", name="Accept").click()
    visit = shown(page)["visit"]
    page.reload()
    assert (shown(page)["visit"], "Original" in titles(page)) == (visit, False)
    page.evaluate("CookieConsent.acceptCategory([])")
    page.click("#rest")
    page.reload()
    assert (titles(page), page.evaluate("localStorage.length")) == (["Original"], 0)
    assert sites.counts(name) == (1, 0)
