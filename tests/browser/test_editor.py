"""Editing on the page, as a marketer does it."""

import pytest
from playwright.sync_api import expect

from tests.browser.sites import aside
from tests.browser.test_dashboard import press, signed_in, stored
from tests.team import PASSWORD, person

PERSON = "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"
PHONE = "Mozilla/5.0 (Android 14; Mobile; rv:130.0) Gecko/130.0 Firefox/130.0"
IMAGE = '<svg xmlns="http://www.w3.org/2000/svg" width="90" height="60"/>'
BODY = """<h1>Plan <em>calmly</em></h1><a href="/tour"><img src="/one.svg" alt="One"></a>
<a id="buy" href="/thanks"><b>Buy</b></a><form action="/thanks"><button><b>Join</b></button></form>
<p><img src="/two.svg" alt="Two"></p>"""
TITLES = {"title": {"selector": "body h1", "variants": {"original": {}, "bold": "Bold"}}}


class Shop:
    """A site of its own, whose pages have the tag that the dashboard prints."""

    def __init__(self, sites):
        self.sites, self.server, self.name = sites, sites.server, sites.name
        self.server.post("/v1/sites", {"name": self.name}, key=True)
        self.head = sites.tag()
        for name in "one", "two":
            sites.site.pages[f"/{name}.svg"] = IMAGE, {"content-type": "image/svg+xml"}
        self.address = sites.site.add(f"/{self.name}", self.head, BODY)
        sites.site.add("/thanks", self.head, "<h1>Thanks</h1>")

    def apply(self, sections=TITLES, **settings):
        where = {"origins": [self.sites.site.url], "paths": [f"/{self.name}"]}
        return self.sites.apply(sections, **where | settings)

    def new_experiment(self, address=None, **options):
        page = signed_in(self.sites, f"/new?site={self.name}", **options)
        page.get_by_label("Your page’s address").fill(address or self.address)
        press(page, "Open")
        return page


@pytest.fixture
def shop(sites):
    return Shop(sites)


def pick(page, frame, selector, row=".feature"):
    """Clicks on the page once the picker listens, and waits for the row that this adds."""
    expect(frame.locator("html")).to_have_css("cursor", "crosshair")
    before = page.locator(row).count()
    frame.locator(selector).dispatch_event("click")
    expect(page.locator(row)).to_have_count(before + 1)


@pytest.mark.parametrize("width", [1280, 375])
def test_from_an_empty_site_to_a_live_test_with_a_rule(shop, width):
    page = shop.new_experiment(viewport={"width": width, "height": 750})
    frame = page.frame_locator("iframe")
    pick(page, frame, "h1 em")
    page.keyboard.type("Fridays off")
    expect(frame.locator("h1")).to_have_text("Fridays off")
    press(page, "Phone")
    assert frame.locator("html").evaluate("() => innerWidth") == 390
    pick(page, frame, "a img")  # D6: the image, not the link around it
    press(page, "Choose")
    page.get_by_role("button", name="two.svg").click()
    expect(frame.locator("a img")).to_have_attribute("src", f"{shop.sites.site.url}/two.svg")
    press(page, "Pick a button or form")
    pick(page, frame, "form b", ".goal")  # D6: the form, not its button
    press(page, "+ Only for some visitors")
    rule = page.get_by_role("group", name="Rule")
    rule.get_by_role("combobox", name="Variant").select_option(label="headline: Fridays off")
    rule.get_by_label("Visitor’s").select_option(label="Device")
    press(page, "mobile")
    press(page, "+ A least share")
    rule.last.get_by_role("combobox").select_option(label="headline: Fridays off")
    rule.last.get_by_label("At least").fill("100")
    page.get_by_text("Measuring", exact=True).click()
    page.get_by_label("Holdout").fill("0")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    press(page, "Save as a draft")

    page.wait_for_url(f"**/{shop.name}/launch")
    saved = stored(shop.server, shop.name)
    image = {"original": {}, "two": {"src": f"{shop.sites.site.url}/two.svg"}}
    assert saved["state"] == "draft"
    assert saved["definition"]["features"] == {
        "headline": {"selector": "h1", "variants": {"original": {}, "fridays-off": "Fridays off"}},
        "image": {"selector": "body > a:nth-of-type(1) > img", "variants": image},
    }
    assert saved["definition"]["goals"] == [{"submit": "body > form"}]
    assert saved["definition"]["paths"] == [f"/{shop.name}"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    press(page, "Start the experiment")
    page.get_by_role("dialog").get_by_role("button", name="Start").click()
    page.wait_for_url("**/setup")
    expect(page.locator("h1 + .pill")).to_have_text("Running")
    assert shop.sites.counts(shop.name) == (0, 0)

    shop.server.wait_for_workers()
    for agent, title in (PERSON, "Plan calmly"), (PHONE, "Fridays off"):
        visitor = shop.sites.browser(user_agent=agent)
        visitor.goto(shop.address)
        visitor.wait_for_function("window.dataLayer")
        expect(visitor.locator("h1")).to_have_text(title)
    visitor.click("form button")
    expect(page.get_by_text("1 conversion arrived")).to_be_visible()


def test_the_launch_check_of_a_clone_follows_what_the_page_shows(shop):
    broken = TITLES | {"offer": {"selector": ".offer", "variants": {"original": {}, "no": False}}}
    first = shop.apply(broken, goals=[{"url": "/thanks"}])
    shop.server.post(f"/v1/experiments/{first}/clone", {"name": shop.name, "draft": True}, key=True)
    page = signed_in(shop.sites, f"/experiments/{shop.name}/launch")
    check = page.locator("#launch")
    for words in "The tag is on your page", "1 element not found", "2 variants left", first:
        expect(check).to_contain_text(words)
    press(page, "Show title bold")
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Bold")
    expect(check).to_contain_text("1 variant left")
    press(page, "Open /thanks")
    expect(check).to_contain_text("The goal was found")

    corrected = {
        "title": {"selector": "body h1", "variants": {"original": {}, "bold": "Bolder"}},
        "offer": {"selector": "#buy", "variants": {"original": {}, "no": False}},
    }
    shop.apply(corrected, name=shop.name, goals=[{"url": "/thanks"}])
    shop.server.operate(first, "archive")
    page.reload()
    for words in "Every element was found", "2 variants left", "No other experiment":
        expect(check).to_contain_text(words)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open title bold in a new tab").click()
    expect(opened.value.locator("h1")).to_have_text("Bolder")
    expect(check).to_contain_text("1 variant left")
    page.get_by_label("Visitors a day").fill("3000")
    page.get_by_label("Converting").fill("3")
    press(page, "Estimate")
    expect(page.locator("#wait b")).to_contain_text("days")


def test_d4_mistakes_are_marked_at_their_fields_all_at_once(shop):
    page = signed_in(shop.sites, f"/experiments/{shop.apply(goals=[{'click': '#buy'}])}/edit")
    page.get_by_label("Show names and selectors").check()
    press(page, "+ Also change")
    press(page, "+ Limit the audience")
    page.get_by_label("Visitor’s").select_option("device")
    page.get_by_text("Measuring", exact=True).click()
    texts = page.get_by_role("textbox", name="Variant", exact=True)
    wrong = [
        (texts.first, "", "Type this variant’s text"),
        (texts.last, "ff6600", "like #ff6600"),
        (page.get_by_label("CSS selector").first, "<h1>", "or write h1"),
        (page.get_by_label("CSS selector").last, "Buy now!", "Pick the element"),
        (page.get_by_label("Is one of", exact=True), "phone", "desktop, mobile and tablet"),
        (page.locator("[data-table=ends] [type=date]"), "2020-01-01", "has passed"),
        (page.get_by_label("Holdout"), "100", "from 0 to 99"),
    ]
    for field, text, _ in wrong:
        field.fill(text)
    press(page, "Review and save")
    expect(page.locator("#problem")).to_contain_text("7 fields need")
    for field, _, words in wrong:
        note = field.evaluate("e => e.closest('[aria-invalid]').getAttribute('aria-describedby')")
        expect(page.locator(f"#{note}")).to_contain_text(words)
    expect(page.get_by_label("CSS selector").first).to_be_focused()
    page.get_by_label("Holdout").fill("10")
    expect(page.locator(".mistake")).to_have_count(6)


def test_d6_a_page_without_the_tag_is_said_to_lack_it(shop):
    page = shop.new_experiment(shop.sites.site.add("/bare", body=BODY))
    expect(page.locator("#stage-says")).to_contain_text("The tag is missing")
    expect(page.locator("#tag-help")).to_contain_text(shop.name)


@pytest.mark.parametrize("cut_off", [False, True])
def test_a_site_that_forbids_frames_is_edited_in_a_window(shop, cut_off):
    headers = {"x-frame-options": "DENY"}
    if cut_off:
        headers["cross-origin-opener-policy"] = "same-origin"
    page = shop.new_experiment(shop.sites.site.add("/guarded", shop.head, BODY, headers))
    with page.context.expect_page() as opened:
        press(page, "Open in a window")
    expect(opened.value.locator("html")).to_have_css("cursor", "crosshair")
    opened.value.click("h1")
    page.get_by_role("textbox", name="Variant", exact=True).fill("Typed")
    expect(page.locator(".feature h3")).to_have_text("headline")
    if not cut_off:
        expect(opened.value.locator("h1")).to_have_text("Typed")


def test_d8_two_tabs_and_a_lost_answer_need_nothing_typed_again(shop):
    name = shop.apply()
    first = signed_in(shop.sites, f"/experiments/{name}/edit")
    second, third = first.context.new_page(), first.context.new_page()
    for page, label, text in (
        (first, "Notes", "Mine"),
        (second, "take part", "50"),
        (third, "Notes", "No"),
    ):
        page.goto(first.url)
        page.get_by_label(label).fill(text)
        press(page, "Review and save")
        expect(page.locator("#review li")).to_have_count(1)

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    first.route("**/save", lose_the_answer, times=1)
    press(first, "Save")
    expect(first.locator("#problem")).to_contain_text("safe to save again")
    press(second, "Save")
    second.wait_for_url(f"**/{name}")
    press(first, "Review and save")
    first.wait_for_url(f"**/{name}")
    saved = stored(shop.server, name)
    definition = saved["definition"]
    assert (saved["version"], definition["notes"], definition["traffic"]) == (3, "Mine", 0.5)

    press(third, "Save")
    expect(third.locator("#conflicts")).to_contain_text("Someone else changed notes")
    expect(third.locator("#review li")).to_have_text("change notes from “Mine” to “No”")
    assert stored(shop.server, name) == saved


def test_conditions_offer_the_values_seen_on_this_site_alone(shop):
    context = {"utm_source": "category"}
    ours, theirs = shop.apply(context=context), aside(shop.server.apply, context=context)
    for name, sources in (ours, ["ads", "mail, weekly", "mail, weekly"]), (theirs, ["secret"]):
        for source in sources:
            shop.server.decide(name, key=True, context={"utm_source": source})
    page = signed_in(shop.sites, f"/new?site={shop.name}")
    press(page, "+ Limit the audience")
    page.get_by_label("Visitor’s").select_option("utm_source")
    expect(page.locator(".offers button")).to_have_text(['"mail, weekly"', "ads"])
    for offer in "ads", '"mail, weekly"', "ads":
        press(page, offer)
    expect(page.get_by_label("Is one of", exact=True)).to_have_value('"mail, weekly"')


def test_an_editor_can_neither_choose_nor_show_nor_save_html(shop):
    name, page = shop.apply(), shop.sites.browser()
    editor = person(shop.server, shop.name, "editor")
    page.goto(f"{shop.server.url}/dashboard/experiments/{name}/edit")
    page.get_by_label("Name").fill(editor.name)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    title = page.frame_locator("iframe").locator("h1")
    text, kind = page.locator(".part textarea").last, page.get_by_label("What it changes").last
    expect(title).to_have_css("cursor", "crosshair")
    text.focus()
    expect(title).to_have_text("Bold")
    assert "HTML" not in kind.inner_text()
    kind.select_option("json")
    with page.expect_response(lambda answer: "Markup" in (answer.request.post_data or "")):
        text.fill('{"html": "<b>Markup</b>"}')
    press(page, "Review and save")
    expect(page.locator(".mistake")).to_contain_text("only an admin can save it")
    expect(title).to_have_text("Plan calmly")
