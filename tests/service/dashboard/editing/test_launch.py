import re

import pytest

from pagebandit.model.editing.launch import appearance, seconds_to_answer
from pagebandit.model.times import DAY
from tests.experiments import experiment, tables
from tests.servers import ADMIN
from tests.team import new_site

TITLE = {"title": {"selector": "h1", "variants": {"original": {}, "bold": "Bold"}}}


def draft(server, site, **settings):
    name = f"draft-of-{site}"
    body = {"definition": tables(name=name, sections=TITLE, site=site, **settings), "draft": True}
    assert server.http.put(f"/v1/experiments/{name}", json=body, headers=ADMIN).is_success
    return f"/dashboard/experiments/{name}"


def test_the_wait_is_about_twice_that_of_a_test_which_is_looked_at_once():
    # The textbook's 16 p (1 - p) / δ² visitors an arm, for 3% against 3.6%. A test that may be
    # looked at any time needs about twice as many.
    visitors = 2 * 16 * 0.033 * 0.967 / 0.006**2

    def days(variants, **settings):
        definition = experiment({"title": variants, "image": "xy"}, **settings).definition
        return seconds_to_answer(definition, 100, 0.03, 0.2) / DAY

    assert 1.5 < days("ab") * 100 / visitors < 2.5
    assert days("abcd", traffic=0.5) == pytest.approx(4 * days("ab"), rel=0.01)


def test_the_sites_own_traffic_is_offered_as_far_as_it_is_in_the_audience(server):
    site, context = new_site(server), {"device": "category"}
    other = server.apply(site=site, context=context)
    people = [{"context": {"device": "desktop" if n % 4 else "mobile"}} for n in range(80)]
    decisions = server.decide_all(other, people, key=True)
    server.convert_all(other, [{"visit": each["visit"]} for each in decisions[:10]], key=True)
    server.settled_report(other)
    base = draft(server, site, context=context, audience={"device": "mobile"})
    page = server.http.get(base + "/launch", headers=ADMIN).text
    assert re.findall(r'name="(?:daily|percent)"[^>]* value="(.*?)"', page) == ["20", "12.5"]
    assert f"come from the experiment {other}" in page


def test_what_is_seen_counts_only_on_a_page_where_the_experiment_would_run(server):
    base = draft(server, new_site(server), origins=["https://shop.example"], paths=["/sale"])

    def open_points(address):
        seen = {"address": address, "selectors": ["h1"], "variants": [appearance("h1", "Bold")]}
        server.post(base + "/sightings", {"pages": [seen]}, key=True)
        page = server.http.get(base + "/launch", headers=ADMIN).text
        return re.search(r"Start with (\d)", page)[1]

    assert open_points("https://staging.example/sale") == "4"
    assert open_points("https://shop.example/blog") == "3"  # only the tag is ticked off
    assert open_points("https://shop.example/sale?utm_source=a") == "1"  # there is no goal
