"""Every conversion arrives, and nothing else is taken for one."""

import json

from tests.browser.sites import PAGE, aside, calls, shown, until

BUY = [{"click": "#buy"}]


def test_b4_scripts_that_copy_the_request_but_never_display_count_in_no_group(sites):
    name = sites.apply({"title": {"selector": "h1", "variants": {"a": {}, "b": {}}}}, holdout=0.5)
    page = sites.browser()
    page.goto(sites.site.add("/"))
    # Each run of the tag is a visitor of its own, since nothing is stored.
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
        page.evaluate(visitors, sites.old_tag(name, 'data-storage="none"'))
    until(page, lambda: len(sites.events(name)) == 100)
    page.evaluate("runs.slice(0, 10).forEach((run) => run.convert())")
    copies = [json.loads(asked.value.post_data) | {"visitor": i} for i in range(900)]
    aside(sites.server.at_once, "/v1/decide", copies[:450])
    disguise = {"user-agent": asked.value.headers["user-agent"]}
    for copy in copies[450:]:
        sites.server.http.post("/v1/decide", json=copy, headers=disguise)
    until(page, lambda: len(sites.events(name)) == 110)
    assert len(sites.rows(name, "visit", "id")) == 550
    assert sites.counts(name) == (100, 10)
    groups = page.evaluate("dataLayer.map((told) => told.pagebandit.group)")
    assert 25 < groups.count("holdout") < 75


def test_b5_a_click_that_leaves_the_page_arrives_without_a_preflight(sites):
    name, page, sent = sites.apply(goals=BUY), sites.browser(), []
    url = sites.site.add("/", sites.tag('data-storage="none"'))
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
    cart = sites.shop.add("/cart", sites.tag())
    sites.shop.add("/thanks", sites.tag())
    page = sites.browser()
    page.goto(sites.site.add("/", sites.tag(), f'{PAGE}<a id="shop" href="{cart}?x=1">Go</a>'))
    visit = shown(page)["visit"]
    page.click("#shop")
    page.wait_for_url(f"{cart}?x=1&pb_visit={visit}")
    page.click("#buy")
    until(page, lambda: "conversion" in sites.events(name))
    assert sites.counts(name) == (1, 1)


def test_b20_a_form_counts_when_it_is_sent_in_any_way_and_not_when_it_is_stopped(sites):
    handlers = {
        "stopped": "fetch('/g/collect'); setTimeout(() => fetch('/poll'), 150); return false",
        "marked": "mail.ariaInvalid = true; fetch('/ok'); return false",
        "refused": "fetch('/refuses'); return false",
        "failed": "fetch('/fails'); return false",
        "fetched": "fetch('/ok?a'); return false",
        "ajax": "with (new XMLHttpRequest()) open('GET', '/ok'), send(); return false",
        "shared": "fetch('/poll'); return false",
        "plain": "",
    }
    forms = [
        f'<form id={id} onsubmit="{code}" target=out><input name=mail><button>Go</button></form>'
        for id, code in handlers.items()
    ]
    forms += [
        '<form id=script target=out><button type=button onclick="form.submit()">Go</button></form>'
    ]
    name = sites.apply(goals=[{"submit": f"#{id}", "event": id} for id in [*handlers, "script"]])
    for path in ("/ok", "/poll", "/g/collect"):
        sites.site.pages[path] = "ok", {}
    page = sites.open(f"{PAGE}{''.join(forms)}<iframe name=out sandbox></iframe>")
    page.route("**/refuses", lambda route: route.fulfill(status=422, body="no"))
    page.route("**/fails", lambda route: route.fulfill(status=503, body="no"))
    page.evaluate("fetch('/poll').then((response) => response.text())")
    for id in [*handlers, "script"]:
        page.click(f"#{id} button")
        page.wait_for_timeout(400)
    until(page, lambda: len(sites.events(name)) >= 6)
    assert sites.events(name) == ["ajax", "display", "fetched", "plain", "script", "shared"]


def test_b21_a_middle_click_and_goals_in_a_shadow_root_count(sites):
    goals = [{"click": "#buy", "event": "middle"}, {"click": ".inner", "event": "inner"}]
    name = sites.apply(goals=[*goals, {"click": "#rest", "event": "never"}])
    shadow = """<div><template shadowrootmode="open"><button class="inner">In</button>
        <form onsubmit="return false" data-pagebandit-goal="form"><button id="go">Go</button></form>
        </template></div>"""
    page = sites.open(PAGE + shadow)
    page.click("#rest", button="middle")
    page.click("#rest", button="right")
    page.click(".inner")
    page.click("#go")
    page.click("#buy", button="middle")
    until(page, lambda: len(sites.events(name)) >= 4)
    assert sites.events(name) == ["display", "form", "inner", "middle"]


def test_b22_each_spelling_of_a_goal_s_address_counts(sites):
    opened = {
        "/thanks": "/Thanks",
        "/done": "/done/index.html",
        "/café": "/caf%c3%a9",
        "/a+b": "/a%2Bb",
        "/#/order": "/#/order?id=7",
    }
    goals = [{"url": url, "event": f"g{index}"} for index, url in enumerate(opened)]
    name, page = sites.apply(paths=["/#/"], goals=goals), sites.open()
    for address in opened.values():
        page.evaluate("(address) => history.pushState(0, '', address)", address)
    until(page, lambda: len(sites.events(name)) == 1 + len(opened))


def test_goals_go_to_the_visit_that_the_site_s_own_server_has_made(sites):
    name = sites.apply(goals=BUY)
    visit = sites.server.decide(name, "customer", key=True)["visit"]
    page, marker = sites.browser(), f'<meta data-pagebandit-visit="{visit}">'
    made = calls(page)
    with page.expect_response("**/decide"):
        page.goto(sites.site.add("/", sites.tag() + marker))
    until(page, lambda: page.evaluate("pagebandit.runs?.size"))
    assert page.inner_text("h1") == "Original"
    page.click("#buy")
    until(page, lambda: sites.events(name))
    assert sites.rows(name, "event", "encode(visit, 'hex'), name") == [(visit, "conversion")]
    assert made.count("convert") == 1
