"""What is hidden and for how long, whatever the service does; and pages from storage."""

import gzip
import socket
import threading
from datetime import date, datetime, timedelta
from hashlib import sha256
from importlib.resources import files

import pytest

from pagebandit.service.snippet.markup import built, policy_hash, tag
from tests.browser.film import GREEN, RED, Film
from tests.browser.sites import PAGE, calls, hold_decisions, shown, titles, until, variant
from tests.servers import free_port

BUY = [{"click": "#buy"}]


def test_b1_the_original_is_never_painted_while_a_decision_is_on_its_way(sites):
    sites.apply()
    page = sites.browser()
    held = hold_decisions(page)
    page.goto(sites.site.add("/", sites.tag()))
    until(page, lambda: [None, "Untested"] in page.evaluate("frames_seen"))
    assert titles(page) == [None]
    until(page, lambda: held)[0].continue_()
    shown(page)
    assert titles(page) == [None, "Variant"]


def test_b1_a_late_decision_is_neither_shown_nor_counted(sites):
    name, page = sites.apply(goals=BUY), sites.browser()
    held = hold_decisions(page)
    page.goto(sites.site.add("/", sites.tag(timeout=300)))
    until(page, lambda: "Original" in titles(page), seconds=4)
    with page.expect_response("**/decide"):
        until(page, lambda: held)[0].continue_()
    page.wait_for_timeout(200)
    assert "Variant" not in titles(page)
    page.click("#buy")
    assert len(sites.rows(name, "visit", "id")) == 1
    assert sites.counts(name) == (0, 0)


def test_b1_with_the_service_down_the_page_shows_at_once(sites):
    page, down = sites.browser(), f"http://127.0.0.1:{free_port()}"
    page.goto(sites.site.add("/", sites.tag(service=down)))
    until(page, lambda: titles(page)[-1] == "Original", seconds=10)  # the limit is 20 s


def test_b12_a_service_that_never_answers_holds_up_neither_the_page_nor_its_load_event(sites):
    uses = "<script>pagebandit.convert(); pagebandit.ready(alert); pagebandit.consent(1)</script>"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        page = sites.browser()
        head = tag(f"http://127.0.0.1:{silent.getsockname()[1]}", "default")
        page.goto(sites.site.add("/", head + uses), wait_until="load", timeout=10_000)
        until(page, lambda: titles(page)[-1] == "Original", seconds=10)


@pytest.mark.parametrize("way", ["hash", "nonce", "file", "old"])
def test_b2_a_strict_security_policy_is_not_violated(sites, way):
    name = sites.apply(variant("h1", {"text": "Variant", "color": "red", "class": "big"}))
    page, service = sites.browser(), sites.server.url
    code = sites.server.http.get("/pagebandit-loader.js").text
    sites.site.pages["/loader.js"] = code, {"content-type": "text/javascript"}
    head, allowed = {
        "hash": (sites.tag(), f"{policy_hash(built('loader'))} {service}"),
        "nonce": (sites.tag('nonce="n"'), "'nonce-n' 'strict-dynamic'"),
        "file": (sites.tag('src="/loader.js"').replace(code, ""), f"'self' {service}"),
        "old": (sites.old_tag(name), service),
    }[way]
    policy = f"default-src 'none'; script-src {allowed}; connect-src {service}"
    policy += "; require-trusted-types-for 'script'; trusted-types 'none'"
    held = hold_decisions(page)
    page.goto(sites.site.add("/", head, headers={"content-security-policy": policy}))
    assert titles(page) == [None]
    until(page, lambda: held)[0].continue_()
    shown(page)
    assert titles(page) == [None, "Variant"]
    color = page.evaluate("getComputedStyle(document.querySelector('h1.big')).color")
    assert (color, page.evaluate("violations")) == ("rgb(255, 0, 0)", [])


def test_b8_only_the_script_may_be_cached_and_it_is_small_and_the_same_for_all(sites):
    sites.apply(paths=["/"], goals=BUY)
    url, http = f"/pagebandit.js?site={sites.name}", sites.server.http
    first, second = http.get(url), http.get(url, headers={"cookie": "a=b", "user-agent": "other"})
    assert first.content == second.content
    assert "#buy" in first.text
    assert "Variant" not in first.text
    assert "set-cookie" not in first.headers
    assert first.headers["cache-control"].startswith("public, max-age=")
    assert first.headers["content-encoding"] == "gzip"
    pasted = tag("https://test.example.com", "default").encode()
    assert len(gzip.compress(pasted)) + len(gzip.compress(first.content)) < 6 * 1024
    assert http.get(url, headers={"if-none-match": first.headers["etag"]}).status_code == 304
    assert http.post("/v1/decide", json={"tag": "site=a"}).headers["cache-control"] == "no-store"


def test_the_built_tag_is_that_of_its_source_and_survives_being_pasted_into_a_template():
    source = files("pagebandit.service.snippet") / "source"
    text = b"".join(file.read_bytes() for file in sorted(source.glob("*.js")))
    recorded = (source.parent / "built" / "source.sha256").read_text().strip()
    assert sha256(text).hexdigest() == recorded, "run `make tag`"
    assert not [mark for mark in ("{{", "{%", "{#", "`", "<", "'") if mark in built("loader")]


@pytest.mark.parametrize("ending", [False, True])
def test_b11_a_retired_or_ended_offer_is_not_shown_to_one_who_saw_it(sites, ending):
    def title(**more):
        return {"title": {"selector": "h1", "variants": {"none": {}, **more}}}

    always = [{"variant": {"title": "offer"}, "min_share": 1}]
    name, page = sites.apply(title(offer="Half price"), rules=always), sites.browser()
    page.goto(sites.site.add("/", sites.tag()))
    until(page, lambda: titles(page)[-1] == "Half price")
    if ending:
        sites.apply(title(offer="Half price"), name, rules=always, ends="2020-01-01")
    else:
        sites.apply(title(), name)
    # It may come from storage once more, until the service has answered.
    for _ in range(2):
        page.reload()
        until(page, lambda: titles(page)[-1] == "Original")
    assert "Half price" not in titles(page)


def test_a_returning_visitor_s_page_comes_from_storage_before_any_answer(sites):
    name, page = sites.apply(goals=BUY), sites.open()
    held = hold_decisions(page)
    page.reload()
    until(page, lambda: titles(page)[-1] == "Variant")
    assert "Original" not in titles(page)
    assert page.evaluate("window.dataLayer") is None
    until(page, lambda: held)[0].continue_()
    shown(page)
    assert sites.counts(name) == (1, 0)


def test_a_stored_page_that_has_been_withdrawn_goes_uncounted_and_stays_away(sites):
    sections = {"title": {"selector": "h1", "variants": {"none": {}, "offer": "Half price"}}}
    name = sites.apply(sections, rules=[{"variant": {"title": "offer"}, "min_share": 1}])
    page = sites.open()
    until(page, lambda: sites.events(name))
    # The browser's copy of the script is from before the pause, as it is on a real return.
    script = sites.server.http.get(f"/pagebandit.js?site={sites.name}")
    cors = {"content-type": "text/javascript", "access-control-allow-origin": "*"}
    page.route("**/pagebandit.js?*", lambda route: route.fulfill(body=script.text, headers=cors))
    sites.server.operate(name, "pause")
    held, made = hold_decisions(page), calls(page)
    page.reload()
    until(page, lambda: titles(page)[-1] == "Half price")
    until(page, lambda: held).pop().continue_()
    until(page, lambda: titles(page)[-1] == "Original")
    page.evaluate("pagebandit.convert()")
    page.reload()
    until(page, lambda: held).pop().continue_()
    until(page, lambda: titles(page)[-1] == "Original")
    assert "Half price" not in titles(page)
    assert made == ["decide", "decide"]


def test_a_stored_page_is_not_shown_past_its_date(sites):
    sites.apply(ends=str(date.today() + timedelta(days=2)))
    page = sites.open()
    page.clock.set_fixed_time(datetime.now() + timedelta(days=4))
    hold_decisions(page)
    page.reload()
    until(page, lambda: [None, "Untested"] in page.evaluate("frames_seen"))
    assert titles(page) == [None]


def test_one_call_decides_all_of_a_site_and_a_new_experiment_needs_no_change_to_it(sites):
    sites.apply()
    sites.apply(variant("#rest", "Second"))
    elsewhere = sites.apply(variant("#buy", "Elsewhere"), paths=["/other"])
    page = sites.browser()
    made = calls(page)
    page.goto(sites.site.add("/", sites.tag()))
    until(page, lambda: page.evaluate("window.dataLayer?.length") == 2)
    assert (page.inner_text("body").split(), made.count("decide")) == (
        ["Variant", "Second", "Buy"],
        1,
    )
    assert not sites.rows(elsewhere, "visit", "id")
    sites.apply(variant("#buy", "Third"))
    until(
        page,
        lambda: (
            page.reload() and not page.wait_for_timeout(400) and page.inner_text("#buy") == "Third"
        ),
    )


def test_b16_no_painted_frame_shows_the_original_image_or_colour(sites):
    def image(color):
        shape = f"<rect width='99' height='99' fill='{color}'/>"
        svg = f"<svg xmlns='http://www.w3.org/2000/svg'>{shape}</svg>"
        return svg, {"content-type": "image/svg+xml"}

    sites.apply(variant("img", "/new.svg") | {"g": variant("h1", {"background": "white"})["f"]})
    site, page = sites.site, sites.browser(viewport={"width": 300, "height": 300})
    site.pages |= {"/old.svg": image("red"), "/new.svg": image("lime")}
    site.gates |= {"/old.svg": threading.Event(), "/new.svg": threading.Event()}
    style = "<style>h1 { background: red; transition: all 1s }</style>"
    held, film = hold_decisions(page), Film(page)
    url = site.add("/", sites.tag() + style, f'{PAGE}<img src="/old.svg" width=99 height=99>')
    page.goto(url, wait_until="domcontentloaded")
    until(page, lambda: [None, "Untested"] in page.evaluate("frames_seen"))
    until(page, lambda: held)[0].continue_()
    shown(page)
    site.gates["/old.svg"].set()
    page.wait_for_timeout(300)
    site.gates["/new.svg"].set()
    until(page, lambda: film.has(GREEN))
    assert not film.has(RED)
