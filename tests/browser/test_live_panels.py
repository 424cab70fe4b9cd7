"""Live panels, filters and tips, as a reader with a mouse, a finger or a keyboard meets them."""

import csv

from playwright.sync_api import expect

from tests.browser.sites import aside
from tests.browser.test_dashboard import TITLES, signed_in

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}


def visit(server, name, source, count):
    people = [{"visitor": f"{source}{n}", "context": {"source": source}} for n in range(count)]
    server.post(f"/v1/experiments/{name}/assign", {"recipients": people}, key=True)
    aside(server.settled_report, name, [0])


def visits_shown(page):
    return page.locator("dt:text-is('Visits') + dd")


def wait_a_period(page):
    page.clock.run_for(16_000)


def test_d2_a_panel_updates_under_a_reader_or_says_since_when_it_has_not(server, sites):
    name = sites.apply(TITLES, context={"source": "category"})
    visit(server, name, "ads", 20)
    page = signed_in(sites, f"/experiments/{name}")
    page.clock.install()
    page.reload()
    link = page.get_by_role("link", name="source=ads")
    page.get_by_text("By day").click()
    link.focus()
    page.get_by_role("heading", name="Health").evaluate("e => getSelection().selectAllChildren(e)")
    visit(server, name, "mail", 30)
    wait_a_period(page)
    expect(visits_shown(page)).to_have_text("50")
    expect(link).to_be_focused()
    expect(page.get_by_role("region", name="By day")).to_be_visible()
    assert page.evaluate("getSelection().toString()") == "Health"

    stale = page.locator("#stale")
    page.route(page.url, lambda route: route.abort())
    wait_a_period(page)
    expect(stale).to_contain_text("UTC: the service does not answer")
    page.unroute(page.url)
    wait_a_period(page)
    expect(stale).to_be_hidden()
    page.context.clear_cookies()
    wait_a_period(page)
    expect(stale).to_contain_text("your session has ended")
    expect(stale.get_by_role("link", name="Sign in again")).to_be_visible()


def test_d3_controls_figures_and_file_agree_after_a_filter_and_after_back(server, sites):
    name = sites.apply(TITLES, context={"source": "category"})
    visit(server, name, "ads", 20)
    visit(server, name, "mail", 30)
    page = signed_in(sites, f"/experiments/{name}")
    segment = page.get_by_label("Segment", exact=True)
    segment.select_option("source=ads")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    expect(visits_shown(page)).to_have_text("20")
    assert download.value.suggested_filename == f"{name}_segment-source-ads.csv"
    whole, *_ = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (whole["visits"], whole["segment"]) == ("20", "source=ads")

    for pressed in False, True:
        segment.select_option("source=ads")
        if pressed:
            with page.expect_navigation():
                page.get_by_role("button", name="Filter").click()
        page.go_back()
        expect(visits_shown(page)).to_have_text("50")
        expect(segment).to_have_value("")


def test_d11_a_term_explains_itself_to_a_finger_and_to_the_keyboard(server, sites):
    name = sites.apply(TITLES, holdout=0.1)
    page = signed_in(sites, f"/experiments/{name}", **PHONE)
    term, tip = page.locator("dfn", has_text="holdout").first, page.get_by_role("tooltip")
    term.tap()
    expect(tip).to_contain_text("always see your original page")
    expect(tip).to_be_in_viewport(ratio=1)
    page.locator("h1").tap()
    expect(tip).to_be_hidden()
    term.focus()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Tab")
    expect(tip).to_contain_text("always see your original page")
    page.keyboard.press("Escape")
    expect(tip).to_be_hidden()
