"""Consent, previews and blocked storage, on ordinary pages and on a redirect's destination."""

import pytest

from tests.browser.sites import PAGE, calls, hold_decisions, shown, titles, until
from tests.servers import ADMIN, run

BUY = [{"click": "#buy"}]
TWO = {"title": {"selector": "h1", "variants": {"calm": "Calm", "bold": "Bold"}}}
ASKS = 'data-consent="required"'
STORED = "localStorage.length + sessionStorage.length + document.cookie.length"


def redirect(sites, head, more=None, **settings):
    """Returns an experiment that sends everyone to a page with this head, and its link."""
    sections = {"page": {"variants": {"a": sites.site.add("/a", head)}}} | (more or {})
    name = sites.apply(sections, redirect={"feature": "page"}, **settings)
    return name, f"{sites.server.url}/go/{name}"


def give_consent(page):
    page.evaluate("pagebandit.consent(true)")
    until(page, lambda: page.evaluate("pagebandit.runs?.size"))


@pytest.mark.parametrize("old", [False, True])
def test_b7_the_test_starts_with_consent_and_withdrawal_clears_the_storage(sites, old):
    name, page = sites.apply(goals=BUY), sites.browser()
    url = sites.site.add("/", sites.old_tag(name, ASKS) if old else sites.tag(ASKS))
    made = calls(page)
    for _ in range(3):
        page.goto(url)
        page.evaluate("pagebandit.convert()")
        assert (titles(page), page.evaluate(STORED), made) == (["Original"], 0, [])
    give_consent(page)
    visit = shown(page)["visit"]
    assert titles(page) == ["Original", "Variant"]
    page.reload()
    assert shown(page)["visit"] == visit
    page.evaluate("pagebandit.consent(false); pagebandit.convert()")
    assert page.evaluate(STORED) == 0
    page.reload()
    assert (titles(page), page.evaluate(STORED)) == (["Original"], 0)
    assert sites.counts(name) == (1, 0)


def test_a_refusal_lasts_also_where_the_tag_does_not_ask(sites):
    sites.apply()
    page = sites.open()
    page.evaluate("pagebandit.consent(false)")
    made = calls(page)
    page.reload()
    assert titles(page) == ["Original"]
    assert "decide" not in made
    assert page.evaluate("({...localStorage})") == {"pagebandit::consent": "false"}


def test_b23_consent_on_a_redirect_s_destination_credits_the_sale(sites):
    (name, link), page = redirect(sites, sites.tag(ASKS), goals=BUY), sites.browser()
    page.goto(link)
    page.evaluate("history.replaceState(0, '', '/a')")  # as a site that tidies its address does
    give_consent(page)
    page.click("#buy")
    until(page, lambda: "conversion" in sites.events(name))
    assert sites.counts(name) == (1, 1)


def test_b23_after_withdrawal_in_another_tab_nothing_is_sent_or_stored(sites):
    (name, link), page = redirect(sites, sites.tag(ASKS), goals=BUY), sites.browser()
    page.goto(link)
    give_consent(page)
    shown(page)
    other = page.context.new_page()
    other.goto(page.url)
    shown(other)
    other.evaluate("pagebandit.consent(false)")
    until(page, lambda: page.evaluate(STORED) == 0)
    made = calls(page)
    sites.site.add("/thanks", sites.tag(ASKS))
    page.click("#buy")
    page.wait_for_url("**/thanks")
    page.go_back()
    page.evaluate("pagebandit.convert()")
    page.wait_for_timeout(200)
    assert (made, page.evaluate(STORED), sites.counts(name)) == ([], 0, (1, 0))


def test_b25_a_redirect_s_seconds_goal_fires_and_its_second_feature_shows(sites):
    title = {"title": {"selector": "h1", "variants": {"new": "Variant"}}}
    name, link = redirect(sites, sites.tag(), title, goals=[{"seconds": 1}])
    page = sites.browser()
    page.goto(sites.site.url + "/a")
    until(page, lambda: titles(page)[-1] == "Original")
    page.goto(link)
    until(page, lambda: "conversion" in sites.events(name))
    assert [title for title in titles(page) if title] == ["Variant"]
    assert (sites.counts(name), len(sites.rows(name, "visit", "id"))) == ((1, 1), 1)


def test_b9_an_editor_s_preview_counts_nothing_on_any_page_of_its_tab(sites):
    name, page = (
        sites.apply(TWO, paths=["/", "/thanks"], goals=[*BUY, {"url": "/thanks"}]),
        sites.browser(),
    )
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


def test_a_draft_s_preview_shows_even_when_the_answer_comes_after_the_script(sites):
    name, page = f"{sites.name}-draft", sites.browser()
    draft = {"definition": {"name": name, "site": sites.name, "features": TWO}, "draft": True}
    sites.server.http.put(f"/v1/experiments/{name}", json=draft | {"version": 0}, headers=ADMIN)
    options = "title=bold", "--database-url", sites.server.database_url
    link = run("preview-link", name, sites.site.add("/", sites.tag()), *options).stdout.strip()
    held = hold_decisions(page)
    page.goto(link)
    until(page, lambda: titles(page)[-1] == "Original")
    until(page, lambda: held)[0].continue_()
    until(page, lambda: titles(page)[-1] == "Bold")


@pytest.mark.parametrize("attribute", [ASKS, 'data-storage="none"'])
def test_b24_a_preview_needs_neither_consent_nor_storage_and_lasts_for_the_tab(sites, attribute):
    name, page = sites.apply(TWO, goals=BUY), sites.browser()
    sites.site.add("/thanks", sites.tag(attribute))
    page.goto(f"{sites.site.add('/', sites.tag(attribute))}?pb_preview={name}&pb.title=bold")
    until(page, lambda: titles(page)[-1] == "Bold")
    page.click("#buy")
    page.wait_for_url("**/thanks")
    until(page, lambda: titles(page)[-1] == "Bold")
    assert (page.evaluate(STORED), sites.rows(name, "visit", "id"), sites.events(name)) == (
        0,
        [],
        [],
    )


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
