"""Walks every route with every kind of key and role, of the route's own site and of another."""

import re
from types import SimpleNamespace

import pytest

from pagebandit.service.app import create_app, declared_routes
from pagebandit.service.settings import Settings
from tests.servers import ADMIN
from tests.team import browser, key_holder, new_site, person

ADMITTED = {
    "keyless": {"server key", "viewer", "editor", "admin", "nobody"},
    "postback": {"postback key", "server key"},
    "server": {"server key"},
    "read": {"read key", "viewer", "editor", "admin"},
    "viewer": {"viewer", "editor", "admin"},
    "editor": {"editor", "admin"},
    "site-admin": {"admin"},
    "admin": set(),
}
# These three lists make whoever loosens a route say so here, where a reviewer sees it.
PUBLIC = re.compile(
    r"/|/healthz|/readyz|/openapi.json|/pagebandit(-\w+)?\.js|/demo(/<file>)?|/go/<name>"
    r"|/v1/experiments/<name>/(decide|convert|observe)|/v1/(convert|decide)|/v1/stripe(/<site>)?"
    r"|/dashboard/(static/<name>|login|logout|enter|join|reset|picked)"
)
KEEP_TO_THE_CALLERS_SITES_THEMSELVES = re.compile(
    r"/dashboard(/account|/people|/keys|/new|/glance|/save)?|/v1/(overview|sites|keys(/<id>/revoke)?)"
    r"|/v1/experiments/<name>|/ofrep/v1/evaluate/flags/<key>|/v1/(convert|upload|identify|postback)"
)
POSTED_BY_VIEWERS = re.compile(r"/dashboard/account|/v1/experiments/<name>/(preview|insights)")
EXCEPTIONS = {
    # Deleting an experiment that has been started takes an admin.
    "/v1/experiments/<name>/delete": {"admin"},
    "/dashboard/experiments/<name>/delete": {"admin"},
    # The tag names its site in the body and has no use for a key, so a site's key is refused.
    "/v1/decide": ADMITTED["keyless"] - {"server key"},
}
CONTEXT = {"utm_source": "category"}
ROUTES = declared_routes()
GUARDED = [route for route in ROUTES if route.access != "open"]


@pytest.fixture(scope="module")
def ours(server):
    site = new_site(server)
    name = server.apply(
        {"title": ["calm", "confidential"]}, site=site, notes="classified", context=CONTEXT
    )
    server.decide(name, "someone", context={"utm_source": "confidential"})
    server.settled_report(name, stages=(0,))
    return SimpleNamespace(site=site, name=name, callers=callers_of(server, site))


def callers_of(server, site):
    people = {role: person(server, site, role) for role in ("viewer", "editor", "admin")}
    kinds = "server", "postback", "read"
    return people | {f"{kind} key": key_holder(server, kind, site) for kind in kinds}


def call(client, route, name, site):
    path = re.sub("<name>|<key>", name, route.path).replace("<site>", site)
    body = {"definition": {"features": {"title": {"variants": {"a": "A"}}}}, "version": 99}
    return client.request(
        route.method, re.sub("<.*?>", "0", path), json=body if route.method == "PUT" else None
    )


def refused(response):
    assert response.status_code < 500, response.url
    return response.status_code in (401, 403) or "/login" in response.headers.get("location", "")


def test_the_application_has_no_route_but_the_declared_ones(tmp_path):
    app = create_app(Settings(database_url="", data_dir=str(tmp_path), rate_limit=0))
    served = {(method, route.parts) for route in app.router.routes for method in route.methods}
    assert len({route for route in served if route[0] != "OPTIONS"}) == len(ROUTES)


def test_each_route_that_is_public_unchecked_or_a_viewers_post_is_listed_here():
    for route in ROUTES:
        if route.access in ("open", "keyless"):
            assert PUBLIC.fullmatch(route.path)
        if route.scoped:
            assert KEEP_TO_THE_CALLERS_SITES_THEMSELVES.fullmatch(route.path)
        if route.access in ("read", "viewer") and route.method != "GET":
            assert POSTED_BY_VIEWERS.fullmatch(route.path)


def test_every_route_admits_the_roles_and_keys_that_it_declares_and_no_others(server, ours):
    callers = ours.callers | {who: browser(server) for who in ("nobody", "a wrong key", "token")}
    callers["a wrong key"].headers["authorization"] = "Bearer not-a-key"
    callers["token"].headers.update(ADMIN)
    wrong = []
    for route in GUARDED:
        admitted = EXCEPTIONS.get(route.path, ADMITTED[route.access])
        for who, client in callers.items():
            if (route.method, route.path) == ("POST", "/dashboard/account") and who in admitted:
                continue  # it would count as a wrong password
            response = call(client, route, ours.name, ours.site)
            if refused(response) == (who in admitted or who == "token"):
                wrong.append((route.method, route.path, who, response.status_code))
    assert wrong == []


def test_to_another_sites_callers_every_route_answers_as_if_ours_did_not_exist(server, ours):
    other = new_site(server)
    server.apply(site=other)
    secrets = [ours.name, ours.site, "confidential", "classified"]
    secrets += [client.name for client in ours.callers.values()]
    before = server.get(f"/v1/experiments/{ours.name}/history")
    for who, client in callers_of(server, other).items():
        for route in GUARDED:
            if (route.access == "keyless" and "key" not in who) or "account" in route.path:
                continue  # a browser is any visitor there, whoever has signed in with it
            real = call(client, route, ours.name, ours.site)
            text = real.text
            if re.search("<(name|key|site)>", route.path):
                absent = call(client, route, "no-such-test", "no-such-site")
                text = text.replace(ours.name, "no-such-test").replace(ours.site, "no-such-site")
                assert real.status_code in (401, 403, 404), (route.path, who)
                assert (real.status_code, text) == (absent.status_code, absent.text), route.path
            assert [secret for secret in secrets if secret in text] == [], (route.path, who)
    assert server.get(f"/v1/experiments/{ours.name}/history") == before


def test_the_pages_of_another_sites_own_experiment_draw_nothing_from_ours(server, ours):
    """It changes the same element and has the same field, so they overlap in all but their site."""
    admin = person(server, other := new_site(server), "admin")
    features = {"title": {"variants": {"a": "A", "b": "B"}}}
    body = {"definition": {"site": other, "features": features, "context": CONTEXT}, "draft": True}
    answers = [admin.put(f"/v1/experiments/{other}-test", json=body)]
    answers += [call(admin, r, f"{other}-test", other) for r in GUARDED if r.method == "GET"]
    assert sum(answer.is_success for answer in answers) > 20
    for answer in answers:
        assert not re.search(rf"\b{ours.name}\b|{ours.site}|confidential", answer.text), answer.url


def test_a_high_role_on_one_site_adds_nothing_to_a_low_one_on_another(server, ours):
    both = person(server, new_site(server), "admin")
    server.post(f"/v1/sites/{ours.site}/people/role", {"name": both.name, "role": "viewer"}, True)
    for route in GUARDED:
        if re.search("<(name|key|site)>", route.path):
            response = call(both, route, ours.name, ours.site)
            assert refused(response) == ("viewer" not in ADMITTED[route.access]), route.path


def test_no_open_route_tells_a_stranger_of_a_site(server, ours):
    for route in ROUTES:
        if route.access == "open":
            text = call(browser(server), route, ours.name, ours.site).text
            assert not re.search(f"confidential|classified|{ours.callers['admin'].name}", text)
