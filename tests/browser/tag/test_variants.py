import json

from tests.agents import GOOGLEBOT, PHONE
from tests.browser.sites import PAGE, shown, titles, until

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'


def test_every_kind_of_value_is_applied_and_text_stays_text(sites):
    markup = "<img src=x onerror=window.ran=1>"
    values = {
        "h1": markup,
        "#rest": {"html": "<b>Bold</b>"},
        "#buy": {"href": "/other", "attributes": {"data-x": "1"}, "style": {"font-size": "31px"}},
        "picture img": {"src": "/new.svg", "alt": "New"},
        "#plain": "/new.svg",
        "#gone": False,
        "#secret": {"show": True, "class": "a b", "remove_class": "old"},
        "ul": {"order": ["#c", "#b"]},
    }
    sections = {
        f"f{i}": {"selector": selector, "variants": {"new": value}}
        for i, (selector, value) in enumerate(values.items())
    }
    sites.apply(sections | {'say "hi"': {"variants": {"new": "Marked"}}})
    for image in ("/old.svg", "/new.svg"):
        sites.site.pages[image] = SVG, {"content-type": "image/svg+xml"}
    body = f"""{PAGE}<picture><source srcset="/old.svg"><img src="/old.svg" srcset="/old.svg 1x">
        </picture><img id="plain" src="/old.svg"><p id="gone">x</p>
        <p id="secret" class="old" hidden>y</p><ul><li id="a">a<li id="b">b<li id="c">c</ul>
        <i data-pagebandit='say "hi"'>z</i>"""
    page = sites.browser()
    page.goto(sites.site.add("/", sites.tag(), body))
    shown(page)
    assert (page.inner_text("h1"), page.inner_text("#rest b")) == (markup, "Bold")
    assert (
        page.locator('#buy[href="/other"][data-x="1"]').evaluate("e => e.style.fontSize") == "31px"
    )
    loaded = (
        """[...document.images].map(i => i.complete && !i.getAnimations()[0] && i.currentSrc)"""
    )
    until(page, lambda: page.evaluate(loaded) == [f"{sites.site.url}/new.svg"] * 2)
    assert (page.is_visible("#gone"), page.is_visible("#secret")) == (False, True)
    assert page.get_attribute("#secret", "class") == "a b"
    assert page.locator("li").all_inner_texts() == ["c", "b", "a"]
    assert page.inner_text("i") == "Marked"


def test_goals_need_no_code_and_the_api_adds_the_rest(sites):
    goals = [{"submit": "form", "event": "lead"}, {"seconds": 1, "event": "read"}]
    name, page = sites.apply(goals=goals), sites.browser()
    body = f"""{PAGE}<form onsubmit="return false"><button>Send</button></form>
        <p data-pagebandit-goal="call"><b>Call</b></p>"""
    page.goto(sites.site.add("/", sites.tag(), body))
    told = shown(page)
    assert (told["experiment"], told["variants"]) == (name, {"title": "new"})
    assert page.evaluate("new Promise(pagebandit.ready)")["values"] == {"title": "Variant"}
    page.click("button")
    page.click("b")
    page.evaluate("pagebandit.convert('order', {value: 12.5, id: 'o1'})")
    until(page, lambda: len(sites.events(name)) == 5)
    assert sites.rows(name, "event", "name, id, value") == [
        ("call", "", None),
        ("display", "", None),
        ("lead", "", None),
        ("order", "o1", 12.5),
        ("read", "", None),
    ]


def test_context_is_filled_in_once_it_is_named(sites):
    names = ("device", "browser", "system", "language", "referrer", "utm_source", "weekday", "plan")
    kinds = {"hour": "number", "returning": "flag", "earlier_visits": "number"}
    context = dict.fromkeys(names, "category") | kinds
    first, second = (sites.apply(context=context, paths=[path]) for path in ("/", "/later"))
    page = sites.browser(user_agent=PHONE, locale="de-CH", timezone_id="Asia/Tokyo")
    page.clock.set_fixed_time("2027-03-05T16:30:00Z")  # Saturday 01:30 in Tokyo
    url = sites.site.add("/", sites.tag("""data-context='{"plan": "Pro"}'"""))
    page.goto(f"{url}?utm_source=News&email=secret", referer="http://www.example.com/a?b")
    shown(page)
    page.clock.set_fixed_time("2027-03-05T18:30:00Z")
    page.goto(sites.site.add("/later", sites.tag()))
    shown(page)
    phone = ["mobile", "safari", "ios", "de"]
    assert [json.loads(sites.rows(n, "visit", "context::text")[0][0]) for n in (first, second)] == [
        [*phone, "example.com", "news", "sat", "pro", 1, False, 0],
        [*phone, "direct", None, "sat", None, 3, True, 1],
    ]


def test_selectors_that_match_nothing_are_in_the_report_until_they_are_corrected(sites):
    def sections(*selectors):
        return {f"f{i}": {"selector": s, "variants": {"a": "A"}} for i, s in enumerate(selectors)}

    goals = [{"click": "#buy"}, {"submit": "#no-form"}]
    name, page = sites.apply(sections("h1", "#typo", "a[["), goals=goals), sites.open()
    faults = {("selector", "#typo"), ("selector", "a[["), ("goal", "#no-form")}
    until(page, lambda: sites.faults(name) == faults)
    assert titles(page)[-1] == "A"
    sites.apply(sections("h1", "#rest", "a[["), name, goals=goals[:1])
    assert sites.faults(name) == {("selector", "a[[")}


def test_a_crawler_and_a_page_on_a_foreign_origin_count_nothing(sites):
    name = sites.apply(origins=[sites.site.url])
    crawler = sites.browser(user_agent=GOOGLEBOT)
    crawler.goto(sites.site.add("/", sites.tag()))
    until(crawler, lambda: titles(crawler)[-1] == "Variant")  # the control
    page = sites.browser()
    page.goto(sites.shop.add("/", sites.tag()))
    until(page, lambda: titles(page)[-1] == "Original")
    assert sites.rows(name, "visit", "id") == []
    until(page, lambda: sites.faults(name) == {("origin", sites.shop.url)})


def test_a_funnel_s_steps_follow_the_paths_and_two_experiments_share_a_page(sites):
    sections = {
        step: {"selector": "h1", "step": step, "variants": {"new": step}} for step in ("in", "out")
    }
    funnel = sites.apply(sections, steps=["in", "out"], paths={"in": ["/"], "out": ["/thanks"]})
    other = sites.apply({"rest": {"selector": "#rest", "variants": {"new": "Other"}}})
    page, head = sites.browser(), sites.tag()
    for path, title in {"/": "in", "/thanks": "out"}.items():
        page.goto(sites.site.add(path, head))
        until(page, lambda: page.evaluate("window.dataLayer?.length") == 2)
        assert (page.inner_text("h1"), page.inner_text("#rest")) == (title, "Other")
    page.evaluate("pagebandit.convert()")
    until(page, lambda: all("conversion" in sites.events(name) for name in (funnel, other)))
    assert sites.rows(funnel, "visit", "step, origin is null") == [(0, True), (1, False)]
    assert sites.counts(other) == (1, 1)
