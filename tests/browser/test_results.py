"""Results, the Ship dialog, the API and the terminal name the same page."""

import random

from playwright.sync_api import expect

from tests.browser.sites import aside
from tests.browser.test_dashboard import press, signed_in
from tests.servers import eventually, run

OFFERS = {"offer": {"variants": {"usual": "Buy", "cheap": "Half price", "plus": "Go Plus"}}}
RATES = {"usual": 0.2, "cheap": 0.5, "plus": 0.2}
PRICES = {"usual": 50, "cheap": 10, "plus": 150}


def sold(server, name):
    rng, path = random.Random(1), f"/v1/experiments/{name}"
    people = [{"visitor": f"u{n}"} for n in range(1500)]
    assigned = server.post(path + "/assign", {"recipients": people}, key=True)["assignments"]
    shown = {each["visit"]: each["variants"]["offer"] for each in assigned}
    sales = [{"visit": v, "value": PRICES[o]} for v, o in shown.items() if rng.random() < RATES[o]]
    server.post(path + "/upload", {"events": sales}, key=True)
    eventually(lambda: server.settled_report(name)["settled"] == len(people))


def test_s10_a_view_by_revenue_ranks_by_revenue_wherever_it_is_read(server, sites):
    even = {"even": {"strategy": "even"}}
    name = sites.apply(OFFERS, currency="EUR", outcome_window="5s", groups=even)
    aside(sold, server, name)
    assert server.report(name)["best_page"] == {"offer": "cheap"}
    by_revenue = server.report(name, measure="revenue")
    assert (by_revenue["best_page"], by_revenue["next"]["action"]) == ({"offer": "plus"}, "ship")
    printed = run("report", name, "--measure", "revenue", "--database-url", server.database_url)
    assert "“Go Plus” beats the original in revenue" in " ".join(printed.stdout.split())

    page = signed_in(sites, f"/experiments/{name}/segments")
    press(page, "Ship a page")
    expect(page.locator("#ship select")).to_have_value("cheap")
    page.goto(f"{server.url}/dashboard/experiments/{name}")
    page.get_by_label("Measure").select_option("revenue")
    summary = page.get_by_role("region", name="Summary")
    expect(summary).to_contain_text(by_revenue["answers"]["offer"]["text"])
    expect(summary).to_contain_text("ranked by revenue")
    expect(page.locator("tr", has_text="Leader")).to_contain_text("Go Plus")
    press(page, "Ship a page")
    expect(page.locator("#ship select")).to_have_value("plus")
