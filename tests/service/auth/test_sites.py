"""What callers name in a body, rather than in the path, stays within their site too."""

import json

import pytest

from tests.servers import eventually, run, sql
from tests.team import key_holder, new_site, person

HTML = {"html": "<img src=x onerror=steal()>"}


@pytest.fixture(scope="module")
def site(server):
    return new_site(server)


@pytest.fixture(scope="module")
def other(server):
    return new_site(server)


@pytest.fixture(scope="module")
def editor(server, site):
    return person(server, site, "editor")


@pytest.fixture(scope="module")
def admin(server, site):
    return person(server, site, "admin")


def save(client, name, site, version=0, variant="Bold", selector="h1", **settings):
    title = {"selector": selector, "variants": {"calm": "Calm", "bold": variant}}
    definition = {"site": site, "features": {"title": title}, **settings}
    body = {"definition": definition, "version": version}
    return client.put(f"/v1/experiments/{name}", json=body)


def test_nobody_creates_takes_over_or_starts_from_an_experiment_across_sites(
    server, site, other, admin
):
    theirs = server.apply(site=other)
    assert save(admin, "planted", other).status_code == 404
    assert save(admin, "planted", "a-site-of-my-own").status_code == 404
    assert save(admin, theirs, site, version=1).status_code == 404
    assert admin.post(f"/v1/sites/{site}/move", json={"name": theirs}).status_code == 404
    taken = save(admin, theirs, site)
    assert (taken.status_code, other in taken.text) == (409, False)
    borrowed, absent = (save(admin, "heir", site, start_from=[n]) for n in (theirs, "nothing"))
    assert (borrowed.status_code, borrowed.text.replace(theirs, "nothing")) == (400, absent.text)
    assert server.get(f"/v1/experiments/{theirs}")["version"] == 1


def test_moving_an_experiment_takes_an_admin_of_both_sites(server, site, other):
    mover, name = person(server, site, "admin"), server.apply(site=site)
    for role, status in {"editor": 403, "admin": 200}.items():
        server.post(f"/v1/sites/{other}/people/role", {"name": mover.name, "role": role}, key=True)
        assert save(mover, name, other, version=1).status_code == 409  # an edit never moves it
        moved = mover.post(f"/v1/sites/{other}/move", json={"name": name})
        assert moved.status_code == status
    left_behind = person(server, site, "viewer")
    assert left_behind.get(f"/v1/experiments/{name}/report").status_code == 404
    assert name not in left_behind.get("/v1/overview").text


def test_an_experiment_with_sales_that_its_site_keeps_is_not_moved(server, site, other):
    name = server.apply(site=site)
    server.decide(name, "a buyer", key=True)
    server.convert(name, visitor="a buyer", value=5, key=True)
    refused = run("sites", "move", name, other, "--database-url", server.database_url)
    assert "refunds could not follow" in refused.stderr


def test_a_sites_admin_manages_only_its_keys(server, site, other, admin):
    theirs, everywhere = key_holder(server, "read", other), key_holder(server, "read")
    for body, status in [({}, 403), ({"site": other}, 404), ({"site": site}, 200)]:
        assert admin.post("/v1/keys", json={"name": "made"} | body).status_code == status
    assert {key["site"] for key in admin.get("/v1/keys").json()} == {site}
    for key in theirs, everywhere:
        assert admin.post(f"/v1/keys/{key.id}/revoke").status_code == 404
    assert {site, other} <= set(everywhere.get("/v1/sites").json())


def test_a_read_key_from_the_command_line_gets_its_own_sites_reports(server, site, other):
    own, theirs = server.apply(site=site), server.apply(site=other)
    command = "keys", "create", "board", "--kind", "read", "--database-url", server.database_url
    assert "no site named" in run(*command, "--site", "mistyped").stderr
    key = json.loads(run(*command, "--site", site, "--json").stdout)["key"]

    def get(path):
        return server.http.get(path, headers={"authorization": f"Bearer {key}"})

    assert {row["site"] for row in get("/v1/overview").json()} == {site}
    assert [get(f"/v1/experiments/{n}/report").status_code for n in (own, theirs)] == [200, 404]


def test_only_an_admin_brings_a_variant_that_can_run_script_to_a_page(server, site, editor, admin):
    name, path = "scripted", "/v1/experiments/scripted"
    refusal = save(editor, name, site, variant=HTML)
    assert (refusal.status_code, refusal.json()["field"]) == (403, "features.title.variants.bold")
    assert save(admin, name, site, variant=HTML).is_success
    assert save(editor, name, site, 1, HTML, notes="The rest is theirs to edit.").is_success
    assert save(editor, name, site, 2, {"html": "<b>other</b>"}).status_code == 403
    assert save(editor, name, site, 2, HTML, selector="body").status_code == 403
    assert editor.post(path + "/clone", json={"name": "scripted-2"}).status_code == 403
    assert admin.post(path + "/clone", json={"name": "scripted-2"}).is_success

    first = eventually(lambda: editor.get(path + "/policies").json())[-1]["version"]
    assert save(editor, name, site, 2, "Plain <b> text").is_success
    assert save(editor, name, site, 3, HTML).status_code == 403
    assert editor.post(path + "/rollback", json={"policy": first}).is_success
    server.wait_for_workers()
    served = {str(editor.post(path + "/decide").json()["values"]["title"]) for _ in range(30)}
    assert served <= {"Calm", "Plain <b> text"}


def test_customer_ids_sales_and_refusals_stay_within_a_site(server, site, other):
    ours, theirs = server.apply(site=site), server.apply(site=other)
    own, foreign = key_holder(server, "server", site), key_holder(server, "server", other)
    visit = own.post(f"/v1/experiments/{ours}/decide", json={"visitor": "42"}).json()["visit"]
    foreign.post(f"/v1/experiments/{theirs}/decide", json={"visitor": "42"})
    assert own.post("/v1/identify", json={"visit": visit, "visitor": "customer"}).is_success

    for path, body in [
        ("/v1/convert", {"visit": visit}),
        ("/v1/identify", {"visit": visit, "visitor": "intruder"}),
        ("/v1/postback", {"visit": visit, "value": "5"}),
    ]:
        refusal = foreign.post(path, json=body)
        assert (refusal.status_code, ours in refusal.text) == (404, False)
    assert ours not in foreign.post("/v1/upload", json={"events": [{"visit": visit}]}).text
    foreign.post(f"/v1/experiments/{theirs}/convert", json={"visit": visit})
    foreign.post(f"/v1/experiments/{ours}/convert", json={"visit": visit, "value": 5})
    assert foreign.post("/v1/convert", json={"visitor": "customer"}).json() == {"stored": 0}
    assert foreign.post("/v1/convert", json={"visitor": "42"}).json() == {"stored": 1}
    assert server.settled_report(theirs)["conversions"] == 1
    assert server.settled_report(ours)["conversions"] == 0

    # A worker stores all of its refusals together, so the other site's would show with this one.
    own.post(f"/v1/experiments/{ours}/convert", json={"visit": visit, "status": "unheard-of"})
    assert sum(eventually(lambda: server.report(ours)["refused"]).values()) == 1


def test_a_visitor_is_erased_on_one_site_and_their_namesake_on_another_stays(
    server, site, other, admin
):
    names = server.apply(site=site), server.apply(site=other)
    before = [server.decide(name, "customer 7", key=True)["visit"] for name in names]
    for name in names:
        server.convert(name, visitor="customer 7", value=9, key=True)
    erased = admin.post(f"/v1/sites/{site}/forget", json={"visitor": "customer 7"})
    assert "removed 1 visit," in erased.json()["change"]
    orders = "select site from visitor_event where value = 9 and site = any($1)"
    assert [row[0] for row in sql(server.database_url, orders, [site, other])] == [other]
    after = [server.decide(name, "customer 7", key=True)["visit"] for name in names]
    assert (after[0] == before[0], after[1] == before[1]) == (False, True)
