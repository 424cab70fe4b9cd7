"""Visitors see the page that is said to be shipped, whatever is edited afterwards."""

import pytest

from pagebandit.model.refusal import Refusal
from tests.experiments import tables
from tests.servers import ADMIN, apply, eventually, sql

FEATURES = {"title": {"a": "Hello", "b": "Buy"}, "image": {"x": "x.png", "y": "y.png"}}
REWORDED = FEATURES | {"title": {"a": "Hello", "b": "Buy now"}}
CONTEXT = {"context": {"device": "category"}}
MOBILE_ONLY = {"variant": {"title": "b"}, "only": {"device": "mobile"}}


def ship(server, name, **body):
    body = {"variants": {"title": "b", "image": "y"}} | body
    return server.http.post(f"/v1/experiments/{name}/ship", json=body, headers=ADMIN)


def put(server, name, version, features=FEATURES, **settings):
    definition = tables(features, name, delay="1s", holdout=0, **settings)
    body = {"definition": definition, "version": version}
    return server.http.put(f"/v1/experiments/{name}", json=body, headers=ADMIN)


def shown(server, name, values):
    return eventually(lambda: server.decide(name)["values"] == values)


def test_d1_a_rewording_reaches_visitors_and_the_rest_of_the_shipped_page_stays(server):
    name = server.apply(FEATURES)
    assert ship(server, name).is_success
    said = put(server, name, 1, REWORDED).json()["changes"]
    assert said[-1] == "show everyone the new title.b at once, as it is on the shipped page"
    assert shown(server, name, {"title": "Buy now", "image": "y.png"})
    banner = server.http.get(f"/dashboard/experiments/{name}/history", headers=ADMIN).text
    assert "<bdi>Buy now</bdi>" in banner
    apply(server.database_url, {"offer": "pq", "title": {"a": "Hello", "b": "Go"}}, name)
    assert shown(server, name, {"offer": "P", "title": "Go"})


@pytest.mark.parametrize(
    ("features", "rules", "reason"),
    [
        (FEATURES | {"title": {"a": "Hello"}}, [], "'b' is on the shipped page"),
        (FEATURES, [{"forbid": {"title": "b", "image": "y"}}], "never show title.b together"),
        (FEATURES, [MOBILE_ONLY], "only where device is mobile"),
        (FEATURES, [{"variant": {"image": "y"}, "until": "2099-01-01"}], "until 2099-01-01"),
    ],
)
def test_d1_an_edit_that_would_take_the_shipped_page_away_is_refused(
    server, features, rules, reason
):
    name = server.apply(FEATURES)
    ship(server, name)
    refused = put(server, name, 1, features, rules=rules, **CONTEXT)
    assert refused.status_code == 409
    assert reason in refused.json()["error"]
    with pytest.raises(Refusal, match=reason):
        apply(server.database_url, features, name, rules=rules, **CONTEXT)
    assert server.get(f"/v1/experiments/{name}")["version"] == 1


def test_d1_a_variant_for_some_visitors_cannot_be_shipped_to_all(server):
    begun = {"variant": {"image": "y"}, "from": "2020-01-01"}
    name = server.apply(FEATURES, rules=[MOBILE_ONLY, begun], **CONTEXT)
    assert "show title.b only where device is mobile" in ship(server, name).json()["error"]
    assert ship(server, name, variants={"image": "y"}).is_success


def test_d1_an_old_tab_cannot_ship_a_text_that_has_changed(server):
    name = server.apply(FEATURES)
    put(server, name, 1, REWORDED)
    refused = ship(server, name, version=1)
    assert refused.status_code == 409
    assert "from “Buy” to “Buy now”" in refused.json()["error"]
    assert ship(server, name, version=1, variants={"image": "y"}).is_success


def test_d1_a_page_that_was_reworded_under_the_first_release_is_shown_again(server):
    name = server.apply(FEATURES)
    apply(server.database_url, REWORDED, name)
    stored = "update experiment set state = 'shipped', shipped = $2, revision = 99 where name = $1"
    sql(server.database_url, stored, name, bytes([1, 1]))
    assert shown(server, name, {"title": "Buy now", "image": "y.png"})


def test_d8_the_currency_can_be_corrected_until_the_first_sale(server):
    name = server.apply(FEATURES, currency="USD", optimize="revenue")
    visit = server.decide(name, "ann", key=True)["visit"]
    assert put(server, name, 1, currency="EUR", optimize="revenue").is_success
    server.wait_for_workers()
    server.convert(name, key=True, visit=visit, value=5, currency="EUR")
    report = server.settled_report(name)
    assert (report["value"], report["currency"]) == (5, "EUR")
    assert "amounts so far are in EUR" in put(server, name, 2, currency="GBP").json()["error"]


def test_d7_a_clone_says_where_it_came_from(server):
    name = server.apply(FEATURES)
    server.post(f"/v1/experiments/{name}/clone", {"name": f"{name}-b", "learned": True}, key=True)
    told = [row["change"] for row in server.get(f"/v1/experiments/{name}-b/history")]
    assert f"cloned from version 1 of {name}, starting from what it had learned" in told
    assert server.get(f"/v1/experiments/{name}/history")[0]["change"] == f"cloned as {name}-b"


def test_d1_a_shipped_page_is_for_the_whole_audience_and_nobody_else(server):
    name = server.apply(FEATURES, audience={"device": "mobile"}, traffic=0, **CONTEXT)
    server.operate(name, "ship", variants={"title": "b"})
    for device, title in ("mobile", "Buy"), ("desktop", "Hello"):
        assert server.decide(name, context={"device": device})["values"]["title"] == title
    banner = server.http.get(f"/dashboard/experiments/{name}/history", headers=ADMIN).text
    assert "Everyone whose device is mobile sees the shipped page" in banner
