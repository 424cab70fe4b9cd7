import gzip
import json

import pytest

from tests.browser.sites import PAGE, aside, hold_decisions, shown, titles, until
from tests.servers import free_port

BUY = [{"click": "#buy"}]
TWO = {"title": {"selector": "h1", "variants": {"calm": "Calm", "bold": "Bold"}}}


def test_b1_the_original_is_never_painted_while_a_decision_is_on_its_way(sites):
    name, page = sites.apply(), sites.browser()
    held = hold_decisions(page)
    page.goto(sites.site.add("/", sites.tag(name)))
    page.wait_for_timeout(100)
    assert titles(page) == [None]
    until(page, lambda: held)[0].continue_()
    shown(page)
    assert titles(page) == [None, "Variant"]
    assert {rest for _, rest in page.evaluate("frames_seen")} == {"Untested"}


def test_b1_a_late_decision_is_neither_shown_nor_counted(sites):
    name, page = sites.apply(goals=BUY), sites.browser()
    held = hold_decisions(page)
    page.goto(sites.site.add("/", sites.tag(name, timeout=300)))
    until(page, lambda: "Original" in titles(page), seconds=4)
    with page.expect_response("**/decide"):
        until(page, lambda: held)[0].continue_()
    page.wait_for_timeout(200)
    assert "Variant" not in titles(page)
    page.click("#buy")
    assert len(sites.rows(name, "visit", "id")) == 1
    assert sites.counts(name) == (0, 0)


def test_b1_with_the_service_down_the_page_shows_at_once(sites):
    name, page, down = sites.apply(), sites.browser(), f"http://127.0.0.1:{free_port()}"
    page.goto(sites.site.add("/cached", sites.tag(name, f'data-service="{down}"')))
    until(page, lambda: titles(page)[-1] == "Original", seconds=10)  # the limit is 20 s
    page.goto(sites.site.add("/first", sites.tag(name).replace(sites.server.url, down)))
    assert titles(page) == ["Original"]


def test_b2_a_strict_security_policy_is_not_violated(sites):
    value = {"text": "Variant", "color": "red", "class": "big"}
    name = sites.apply({"title": {"selector": "h1", "variants": {"new": value}}})
    page, service = sites.browser(), sites.server.url
    policy = f"default-src 'none'; script-src {service}; connect-src {service}"
    held = hold_decisions(page)
    page.goto(sites.site.add("/", sites.tag(name), headers={"content-security-policy": policy}))
    assert titles(page) == [None]
    until(page, lambda: held)[0].continue_()
    shown(page)
    assert titles(page) == [None, "Variant"]
    assert page.evaluate("getComputedStyle(document.querySelector('h1.big')).color") == (
        "rgb(255, 0, 0)"
    )
    assert page.evaluate("violations") == []


def test_b3_a_single_page_app_keeps_its_page_and_its_one_visit(sites):
    name, page = sites.apply(paths=["/a"]), sites.browser()
    page.goto(sites.site.add("/a", sites.tag(name)))
    shown(page)
    page.evaluate("""async () => {
        for (let i = 0; i < 20; i++) {
            document.querySelector("h1").outerHTML = "<h1>Original</h1>";
            await new Promise(requestAnimationFrame);
        }
    }""")
    assert "Original" not in titles(page)
    # A script that undoes every change at once must not lock the tab.
    page.evaluate("""() => {
        const title = document.querySelector("h1");
        const undo = () => title.textContent == "Original" || (title.textContent = "Original");
        window.rival = new MutationObserver(undo);
        rival.observe(title, {childList: true, characterData: true, subtree: true});
        undo();
    }""")
    page.evaluate("new Promise(done => setTimeout(done, 250)).then(() => rival.disconnect())")
    until(page, lambda: page.inner_text("h1") == "Variant")
    page.evaluate("history.pushState(0, '', '/b')")
    until(page, lambda: page.inner_text("h1") == "Original")
    page.evaluate("document.querySelector('h1').textContent = 'Page B'")
    assert titles(page)[-1] == "Page B"
    page.go_back()
    until(page, lambda: page.inner_text("h1") == "Variant")
    assert sites.counts(name) == (1, 0)
    assert len(sites.rows(name, "visit", "id")) == 1


def test_b4_scripts_that_copy_the_request_but_never_display_count_in_no_group(sites):
    name = sites.apply({"title": {"selector": "h1", "variants": {"a": {}, "b": {}}}}, holdout=0.5)
    page = sites.browser()
    page.goto(sites.site.add("/"))
    # Each run of the snippet is a visitor of its own, since nothing is stored.
    visitors = """async (tag) => {
        window.runs = [];
        while (runs.length < 100) {
            delete window.pagebandit;
            document.head.append(document.createRange().createContextualFragment(tag));
            await new Promise((done) => (document.head.lastChild.onload = done));
            runs.push(pagebandit);
        }
    }"""
    with page.expect_request("**/decide") as asked:
        page.evaluate(visitors, sites.tag(name, 'data-storage="none"'))
    until(page, lambda: len(sites.events(name)) == 100)
    page.evaluate("runs.slice(0, 10).forEach((run) => run.convert())")
    copy = json.loads(asked.value.post_data)
    browser = {"user_agent": asked.value.headers["user-agent"]}
    aside(sites.server.decide_all, name, [copy | browser | {"visitor": i} for i in range(900)])
    until(page, lambda: len(sites.events(name)) == 110)
    assert len(sites.rows(name, "visit", "id")) == 1000
    assert sites.counts(name) == (100, 10)
    groups = page.evaluate("dataLayer.map((told) => told.pagebandit.group)")
    assert 25 < groups.count("holdout") < 75


def test_b5_a_click_that_leaves_the_page_arrives_without_a_preflight(sites):
    name, page, sent = sites.apply(goals=BUY), sites.browser(), []
    url = sites.site.add("/", sites.tag(name, 'data-storage="none"'))
    sites.site.add("/thanks")
    page.on("request", lambda r: "convert" in r.url and sent.append(r.headers["content-type"]))
    for _ in range(5):
        page.goto(url)
        shown(page)
        page.click("#buy")
        page.wait_for_url("**/thanks")
    until(page, lambda: sites.events(name).count("conversion") == 5)
    assert set(sent) == {"text/plain;charset=UTF-8"}
    assert sites.counts(name) == (5, 5)


def test_b6_a_sale_on_another_domain_is_credited_through_the_link(sites):
    name = sites.apply(paths=["/"], goals=[{"url": "/thanks"}], carry={"#shop": "pb_visit"})
    cart = sites.shop.add("/cart", sites.tag(name))
    sites.shop.add("/thanks", sites.tag(name))
    page = sites.browser()
    page.goto(sites.site.add("/", sites.tag(name), f'{PAGE}<a id="shop" href="{cart}?x=1">Go</a>'))
    visit = shown(page)["visit"]
    page.click("#shop")
    page.wait_for_url(f"{cart}?x=1&pb_visit={visit}")
    page.click("#buy")
    until(page, lambda: "conversion" in sites.events(name))
    assert sites.counts(name) == (1, 1)


def test_b7_nothing_happens_before_consent_and_withdrawal_clears_the_storage(sites):
    name, page, calls = sites.apply(goals=BUY), sites.browser(), []
    url = sites.site.add("/", sites.tag(name, 'data-consent="required"'))
    page.on("request", lambda request: "/v1/" in request.url and calls.append(request.url))
    stored = "localStorage.length + sessionStorage.length + document.cookie.length"
    for _ in range(3):
        page.goto(url)
        page.evaluate("pagebandit.convert()")
        assert (titles(page), page.evaluate(stored)) == (["Original"], 0)
    page.evaluate("pagebandit.consent(true)")
    page.wait_for_timeout(200)
    assert (titles(page), calls) == (["Original"], [])
    page.reload()
    shown(page)
    until(page, lambda: sites.events(name))
    page.evaluate("pagebandit.consent(false); pagebandit.convert()")
    assert page.evaluate(stored) == 0
    page.reload()
    assert (titles(page), page.evaluate(stored)) == (["Original"], 0)
    assert sites.counts(name) == (1, 0)


def test_b8_only_the_snippet_may_be_cached_and_it_is_small_and_the_same_for_all(sites):
    name, http = sites.apply(goals=BUY, carry={"a.offer": "subid"}), sites.server.http
    url = f"/pagebandit.js?experiment={name}"
    first, second = http.get(url), http.get(url, headers={"cookie": "a=b", "user-agent": "other"})
    assert first.content == second.content
    assert "Variant" not in first.text
    assert "set-cookie" not in first.headers
    assert first.headers["cache-control"].startswith("public, max-age=")
    assert first.headers["content-encoding"] == "gzip"
    assert len(gzip.compress(first.content)) <= 4000
    assert http.get(url, headers={"if-none-match": first.headers["etag"]}).status_code == 304
    assert http.post(f"/v1/experiments/{name}/decide").headers["cache-control"] == "no-store"


def test_b9_an_editor_s_preview_counts_nothing_on_any_page_of_its_tab(sites):
    name, page = sites.apply(TWO, goals=[*BUY, {"url": "/thanks"}]), sites.browser()
    url = sites.site.add("/", sites.tag(name))
    sites.site.add("/thanks", sites.tag(name))
    page.goto(url)
    shown(page)  # the editor is a real visitor too
    for variant in ("calm", "bold"):
        page.goto(f"{url}?pb_preview={name}&pb.title={variant}")
        until(page, lambda: titles(page)[-1] == variant.title())  # noqa: B023
    page.evaluate("for (let i = 0; i < 20; i++) pagebandit.convert()")
    page.click("#buy")
    page.wait_for_url("**/thanks")
    until(page, lambda: titles(page)[-1] == "Bold")
    assert (sites.counts(name), sites.events(name)) == ((1, 0), ["display"])
    page.goto(f"{url}?pb_preview=off")
    assert shown(page)["group"] == "learner"


@pytest.mark.parametrize("blocked", [True, False])
def test_b10_without_storage_the_page_works_and_a_server_s_sale_is_credited(sites, blocked):
    name, page = sites.apply(carry={"form": "visit"}), sites.browser()
    if blocked:
        page.add_init_script("""for (const area of ["localStorage", "sessionStorage"])
            Object.defineProperty(window, area, {get() { throw new DOMException("denied") }})""")
    page.goto(sites.site.add("/", sites.tag(name), f"{PAGE}<form></form>"))
    shown(page)
    assert titles(page)[-1] == "Variant"
    visit = page.input_value("form input[type=hidden][name=visit]")
    if not blocked:
        page.evaluate("localStorage.clear()")
    sites.server.convert(name, key=True, visit=visit, value=20)
    until(page, lambda: "display" in sites.events(name))
    assert sites.counts(name) == (1, 1)


@pytest.mark.parametrize("ending", [False, True])
def test_b11_a_retired_or_ended_offer_is_not_shown_to_one_who_saw_it(sites, ending):
    def title(**more):
        return {"title": {"selector": "h1", "variants": {"none": {}, **more}}}

    always = [{"variant": {"title": "offer"}, "min_share": 1}]
    name, page = sites.apply(title(offer="Half price"), rules=always), sites.browser()
    page.goto(sites.site.add("/", sites.tag(name)))
    until(page, lambda: titles(page)[-1] == "Half price")
    if ending:
        sites.apply(title(offer="Half price"), name, rules=always, ends="2020-01-01")
    else:
        sites.apply(title(), name)
    page.reload()
    until(page, lambda: titles(page)[-1] == "Original")
    assert "Half price" not in titles(page)
