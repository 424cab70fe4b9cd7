import pytest

from tests.browser.sites import PAGE, hold_decisions, shown, titles, until

BUY = [{"click": "#buy"}]
TWO = {"title": {"selector": "h1", "variants": {"calm": "Calm", "bold": "Bold"}}}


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


def test_b9_an_editor_s_preview_counts_nothing_on_any_page_of_its_tab(sites):
    name, page = sites.apply(TWO, goals=[*BUY, {"url": "/thanks"}]), sites.browser()
    url = sites.site.add("/", sites.tag())
    sites.site.add("/thanks", sites.tag())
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
    page.goto(sites.site.add("/", sites.tag(), f"{PAGE}<form></form>"))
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
    page.goto(sites.site.add("/", sites.tag()))
    until(page, lambda: titles(page)[-1] == "Half price")
    if ending:
        sites.apply(title(offer="Half price"), name, rules=always, ends="2020-01-01")
    else:
        sites.apply(title(), name)
    page.reload()
    until(page, lambda: titles(page)[-1] == "Original")
    assert "Half price" not in titles(page)
