import itertools
import os
import random
import time
import tomllib
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from pagebandit.cli.connect import use
from pagebandit.model.ids import RANDOM_BYTES, visit_ids
from pagebandit.store.experiments import experiments
from pagebandit.store.traffic import events, visits
from tests.browser.sites import Sites, aside
from tests.servers import TOKEN, Server, eventually, sql

TABS = ("", "/segments", "/explanations", "/preview", "/setup", "/edit", "/launch", "/history")
TITLES = {"title": {"variants": {"calm": "Calm", "bold": "Bold"}}}

expect.set_options(timeout=30_000)


def signed_in(sites, path="", **options):
    """By keyboard, from the page that was asked for."""
    page = sites.browser(**options)
    page.goto(f"{sites.server.url}/dashboard{path}")
    page.get_by_label("Admin token").fill(TOKEN)
    page.keyboard.press("Enter")
    page.wait_for_url(f"{sites.server.url}/dashboard{path}")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def stored(server, name):
    return server.get(f"/v1/experiments/{name}")


def markup(word):
    return f"{word}\"'></textarea><img id=x src=x onerror=alert(1)>{{{{7*7}}}}"


def marked_up_funnel(server):
    """Every section has something to draw, and every name and value in it is markup."""
    f, g, h, a, b, field, step, last, group, segment, event = map(markup, "fghabcslreu")
    variants = {a: markup("text"), b: {"html": markup("html"), "color": markup("color")}}
    sections = {f: {"variants": variants}, g: {"variants": variants}}
    name = server.apply(
        sections=sections | {h: {"variants": variants, "step": last}},
        steps=[step, last],
        holdout=0.2,
        outcome_window="2s",
        currency="EUR",
        context={field: "category"},
        segments={segment: {field: markup("v")}},
        groups={group: {}, "even": {"strategy": "even"}},
        guardrails={event: {}},
    )
    rng, path = random.Random(1), f"/v1/experiments/{name}"
    people = [{"visitor": f"u{n}", "context": {field: markup("vw"[n % 2])}} for n in range(3000)]
    assigned = server.post(path + "/assign", {"recipients": people}, key=True)["assignments"]
    server.post(path + "/assign", {"recipients": people[:1500], "step": last}, key=True)
    sent = [{"visit": each["visit"], "event": event} for each in assigned[::9]]
    for n, each in enumerate(assigned):
        if rng.random() < (0.7 if (each["variants"][f] == a) == n % 2 else 0.1):
            sent.append({"visit": each["visit"], "value": 10 + n % 7})
    server.post(path + "/upload", {"events": sent}, key=True)
    server.post("/v1/keys", {"name": markup("key"), "kind": "server"}, key=True)
    eventually(lambda: server.settled_report(name)["lift"]["estimate"] is not None)
    server.post(path + "/insights", key=True)
    eventually(lambda: server.get(path + "/insights")["state"] == "done", 120)
    return name


def test_markup_stays_text_and_every_page_fits_a_phone_and_asks_nobody_else(server, sites):
    name = aside(marked_up_funnel, server)
    page, asked = signed_in(sites, viewport={"width": 375, "height": 700}), []
    page.on("request", lambda request: asked.append(request.url))
    query = f"?segment={markup('e')}&search={markup('q')}&visitor={markup('q')}"
    seen = {}
    for path in ["", "/keys", "/new", *(f"/experiments/{name}{tab}" for tab in TABS)]:
        for asking in query, "":
            assert page.goto(f"{server.url}/dashboard{path}{asking}").status == 200
            assert page.locator("#x, [onerror]").count() == 0
            assert page.evaluate("violations") == []
            assert page.evaluate("document.documentElement.scrollWidth") <= 375, path
        seen[path.rpartition(name)[2]] = page.inner_text("main")
    assert all(url.startswith(server.url + "/dashboard") for url in asked)
    drawn = {
        "": ["Funnel", "Head to head", "Order values", *map(markup, ["text", "html", *"fsreuv"])],
        "/segments": ["Verdict", markup("e")],
        "/explanations": ["work together", "Filter bubble", "checked on", markup("e")],
        "/preview": ["This visitor", markup("c")],
        "/keys": [markup("key")],
    }
    for tab, texts in drawn.items():
        assert [text for text in texts if text not in seen[tab]] == []

    page.goto(f"{server.url}/dashboard/experiments/{name}/edit")
    press(page, "Review and save")
    expect(page.locator("#toast")).to_have_text("Nothing has changed")


def test_setup_follows_the_first_conversion_and_preview_opens_the_site(server, sites):
    title = {"selector": "h1", "variants": {"original": {}, "bold": "Bold"}}
    name = sites.apply({"title": title}, goals=[{"click": "#buy"}])
    address = sites.site.add("/", sites.tag())
    page = signed_in(sites, f"/experiments/{name}/setup")
    expect(page.get_by_text("Waiting for the first visit")).to_be_visible()
    visitor = sites.browser(user_agent="Mozilla/5.0 (X11; Linux x86_64) Firefox/130.0")
    visitor.goto(address)
    expect(page.get_by_text("1 visit arrived")).to_be_visible()
    visitor.click("#buy")
    expect(page.get_by_text("1 conversion arrived")).to_be_visible()

    press(page, "Fill in a new key")
    expect(page.locator("#postback code").first).not_to_contain_text("key=KEY")
    postback = page.inner_text("#postback code").partition("&")[0]
    ((visit,),) = sites.rows(name, "visit", "id")
    assert server.http.get(f"{postback}&visit={visit.hex()}").is_success

    page.get_by_text("More", exact=True).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the TOML").click()
    file = tomllib.loads(download.value.path().read_text())
    assert file["features"]["title"]["variants"] == title["variants"]

    page.goto(f"{server.url}/dashboard/experiments/{name}/preview")
    page.get_by_label("title What they").select_option("bold")
    page.get_by_label("Your page’s address").fill(address)
    press(page, "Preview")
    page.goto(page.get_by_role("link", name="Open on your site").get_attribute("href"))
    expect(page.locator("h1")).to_have_text("Bold")
    assert sites.counts(name) == (1, 1)


def test_operations_take_effect_and_are_in_the_history(server, sites):
    name = sites.apply(TITLES)
    path = f"/v1/experiments/{name}"
    for published in 1, 2:
        server.decide(name)
        eventually(lambda n=published: len(server.get(path + "/policies")) >= n)
    page = signed_in(sites, f"/experiments/{name}/history")
    state = page.locator("h1 + .pill")
    page.get_by_role("button", name="Roll back to policy").last.click()
    expect(page.get_by_text("It is rolled back")).to_be_visible()
    for opener, verb, reached in ("Pause", "Pause", "Paused"), ("Ship a page", "Ship", "Shipped"):
        press(page, opener)
        if verb == "Ship":
            page.get_by_label("title").select_option("bold")
        press(page, verb)
        expect(state).to_have_text(reached)
    eventually(lambda: server.decide(name)["values"] == {"title": "Bold"})
    press(page, "Resume")
    expect(state).to_have_text("Running")
    for verb in "Archive", "Clone":
        page.get_by_text("More", exact=True).click()
        press(page, verb)
        press(page, verb)
        expect(state).to_have_text("Archived" if verb == "Archive" else "Draft")
    assert page.url.endswith(f"{name}-copy/launch")
    made = [c["change"] for c in server.get(path + "/history") if c["author"] == "dashboard"]
    assert [said.split()[0] for said in made] == [
        "cloned",
        "archived",
        "resumed,",
        "shipped",
        "paused",
        "rolled",
    ]
    press(page, "Sign out")
    page.goto(f"{server.url}/dashboard")
    assert page.url.endswith("/login")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"], ids=["another site", "another port"])
def test_another_page_can_neither_act_as_the_admin_nor_read_nor_frame(server, sites, host):
    name = sites.apply(TITLES)
    page, path = signed_in(sites), f"{server.url}/v1/experiments/{name}"
    body = f"""<form method="post" action="{path}/pause"><button>Win</button></form>
        <iframe src="{server.url}/dashboard"></iframe>"""
    page.goto(sites.site.add("/", body=body).replace("localhost", host))
    assert "Experiments" not in page.frames[1].content()
    attempt = "([url, options]) => fetch(url, options).then(r => r.text(), () => '')"
    sent = {"credentials": "include"}
    assert page.evaluate(attempt, [path, sent]) == ""
    page.evaluate(attempt, [path + "/archive", sent | {"method": "POST", "mode": "no-cors"}])
    with page.expect_response("**/pause") as answer:
        press(page, "Win")
    assert answer.value.status == {"localhost": 401, "127.0.0.1": 403}[host]
    assert stored(server, name)["state"] == "running"


def test_many_experiments_are_paged_and_searched(server, sites):
    for number in range(51):
        definition = {"definition": {"features": TITLES}}
        headers = {"authorization": f"Bearer {TOKEN}"}
        server.http.put(f"/v1/experiments/many-{number:02}", json=definition, headers=headers)
    page = signed_in(sites, "?search=MANY-&sort=name")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("tbody a")).to_have_text(["many-50"])


def test_c7_an_event_at_half_past_midnight_has_one_day_in_three_time_zones(
    new_database, tmp_path, chromium
):
    url, at = aside(new_database), (time.time() // 86400 - 1) * 86400 + 1800
    day = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d}"
    database_name = aside(sql, url, "select current_database()")[0][0]
    aside(sql, url, f"alter database {database_name} set timezone = 'Pacific/Honolulu'")

    async def convert_then(database):
        id = (await experiments.named(database, name)).id
        (visit,) = visit_ids(id, at, os.urandom(RANDOM_BYTES))
        certain = b"\0\0\x80\x3f"  # 1.0
        new = visits.NewVisit(
            visit, b"v", True, False, None, None, "learner", 1, 0, b"\0", 1, certain, "[]"
        )
        await visits.insert(database, id, 0, 1, [new], seen=at)
        await events.insert(database, [events.NewEvent(visit, id, True, "conversion")], seen=at)

    with Server(tmp_path, url, TZ="America/New_York") as server, Sites(server, chromium) as sites:
        name = sites.apply()
        aside(use, url, convert_then)
        assert sites.counts(name) == (1, 1)
        zones = ("America/Los_Angeles", "UTC", "Pacific/Kiritimati")
        for zone, query in zip(zones, itertools.cycle([f"?from={day}&to={day}", ""]), strict=False):
            page = signed_in(sites, f"/experiments/{name}{query}", timezone_id=zone)
            page.get_by_text("By day").click()
            rows = page.get_by_role("region", name="By day").locator("tbody tr > *")
            expect(rows).to_have_text([day, "1", "1"])
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert day in download.value.path().read_text()
