"""Invitations, passwords, sessions and roles."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.servers import ADMIN, run, sql
from tests.team import PASSWORD, browser, invite, key_holder, new_site, person, sign_in

NEW = "another long password"


@pytest.fixture(autouse=True)
def no_earlier_guesses(server):
    yield
    sql(server.database_url, "delete from login_attempt")


@pytest.fixture
def site(server):
    return new_site(server)


def signed_in(client):
    return client.get("/v1/overview").status_code == 200


def test_an_invitation_from_the_command_line_works_once_and_stores_no_secret(server, site):
    options = "--database-url", server.database_url, "--public-url", server.url, "--json"
    printed = run("people", "invite", "Zoë", "--site", site, "--role", "editor", *options)
    link, clients = json.loads(printed.stdout)["link"], [browser(server) for _ in range(4)]
    assert "an editor" in clients[0].get(link).text  # looking does not use it up
    assert clients[0].post(link, data={"name": "Zoë", "password": "short"}).status_code == 400
    stored = str(sql(server.database_url, "select invitation::text from invitation"))

    def join(n):
        return clients[n].post(link, data={"name": f"Zoë {n}", "password": PASSWORD}).status_code

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(join, range(4)))
    assert sorted(statuses) == [303, 404, 404, 404]
    first = statuses.index(303)
    assert server.get(f"/v1/sites/{site}/people") == [
        {"name": f"Zoë {first}", "site": site, "role": "editor", "invited_until": None}
    ]
    assert signed_in(sign_in(server, f" ZOE\u0308 {first}")[0])
    stored += str(sql(server.database_url, "select p::text, s::text from person p, session s"))
    assert "$argon2id$" in stored
    for secret in PASSWORD, link[-40:], clients[first].cookies["pagebandit_session"]:
        assert secret not in stored


def test_invitations_and_sessions_expire(server, site):
    link, _ = invite(server, site, "viewer")
    viewer = person(server, site, "viewer")
    sql(server.database_url, "update invitation set expires = now() where site = $1", site)
    theirs = "update session set expires = now() from person p where p.id = person and name = $1"
    sql(server.database_url, theirs, viewer.name)
    assert browser(server).get(link).status_code == 404
    assert not signed_in(viewer)


def test_an_invitation_gives_no_hold_on_a_person_of_another_site(server, site):
    other = new_site(server)
    theirs, admin = person(server, other, "admin"), person(server, site, "admin")
    body, path = {"name": theirs.name, "role": "viewer"}, f"/v1/sites/{site}/people"
    assert admin.post(path + "/role", json=body).status_code == 404
    assert admin.post(path + "/remove", json={"name": theirs.name}).status_code == 404
    link = admin.post(path + "/invite", json=body).json()["link"]
    taken = browser(server).post(link, data={"name": theirs.name, "password": NEW})
    assert (taken.status_code, "name is taken" in taken.text) == (401, True)
    assert theirs.get("/v1/sites").json() == [other]

    browser(server).post(link, data={"name": theirs.name, "password": PASSWORD})
    assert set(theirs.get("/v1/sites").json()) == {site, other}
    assert theirs.get(path).status_code == 403  # being an admin elsewhere counts for nothing here
    assert admin.post(path + "/remove", json={"name": theirs.name}).is_success
    assert theirs.get("/v1/sites").json() == [other]


def test_removing_a_person_ends_their_sessions_and_their_invitations_at_once(server, site):
    admin = person(server, site, "admin")
    body = {"name": "a way back in", "role": "admin"}
    link = admin.post(f"/v1/sites/{site}/people/invite", json=body).json()["link"]
    server.post(f"/v1/sites/{site}/people/remove", {"name": admin.name}, key=True)
    assert not any(signed_in(admin) for _ in range(6))
    assert sign_in(server, admin.name)[1].status_code == 401
    assert browser(server).get(link).status_code == 404
    person(server, site, "viewer", admin.name)
    assert not signed_in(admin)  # nor is the old session a namesake's


def test_a_new_role_holds_at_once_and_the_history_names_who_did_what(server, site):
    name, member = server.apply(site=site), person(server, site, "viewer")
    path = f"/v1/experiments/{name}"
    assert member.post(path + "/pause").status_code == 403
    server.post(f"/v1/sites/{site}/people/role", {"name": member.name, "role": "editor"}, key=True)
    assert member.post(path + "/pause").is_success
    assert member.post(path + "/retrain").is_success
    server.post(path + "/resume", key=True)
    authors = [change["author"] for change in server.get(path + "/history")]
    assert authors[:3] == ["admin API", member.name, member.name]
    body = {"name": "Command Line", "role": "editor"}
    posing = server.http.post(f"/v1/sites/{site}/people/invite", json=body, headers=ADMIN)
    assert posing.status_code == 409


def test_a_new_password_ends_every_other_session_and_so_does_signing_out(server, site):
    here = person(server, site, "viewer")
    elsewhere, _ = sign_in(server, here.name)
    wrong = here.post("/dashboard/account", data={"old": "not it", "password": NEW})
    assert (wrong.status_code, signed_in(elsewhere)) == (401, True)
    here.post("/dashboard/account", data={"old": PASSWORD, "password": NEW})
    assert (signed_in(here), signed_in(elsewhere)) == (True, False)
    assert [sign_in(server, here.name, p)[1].status_code for p in (PASSWORD, NEW)] == [401, 303]
    elsewhere.cookies = here.cookies  # a copy of the cookie
    assert signed_in(elsewhere)
    here.post("/dashboard/logout")
    assert not signed_in(elsewhere)


def test_a_reset_link_sets_a_password_once(server, site):
    forgetful, client = person(server, site, "viewer"), browser(server)
    link = server.post("/v1/people/reset", {"name": forgetful.name}, key=True)["link"]
    assert signed_in(forgetful)
    assert [client.post(link, data={"password": NEW}).status_code for _ in "ab"] == [303, 404]
    assert (signed_in(client), signed_in(forgetful)) == (True, False)


def test_guesses_at_a_password_are_limited_and_say_nothing_of_the_name(server, site):
    name = person(server, site, "viewer").name
    known, unknown = sign_in(server, name, "wrong")[1], sign_in(server, "nobody\0", "wrong")[1]
    assert known.text.replace(name, "") == unknown.text.replace("nobody\0", "")
    sql(server.database_url, "update login_attempt set attempts = 10")
    assert sign_in(server, name)[1].status_code == 429
    # Now this network has guessed little, but others have guessed much at each name.
    sql(server.database_url, "delete from login_attempt where attempts = 11")
    assert sign_in(server, name)[1].status_code == 303
    sql(server.database_url, "update login_attempt set attempts = 30 where attempts = 10")
    assert sign_in(server, name)[1].status_code == 429


def test_a_persons_cookie_changes_nothing_from_another_page(server, site):
    name, editor = server.apply(site=site), person(server, site, "editor")
    forged = editor.post(f"/v1/experiments/{name}/pause", headers={"origin": "https://shop.test"})
    assert forged.status_code == 403


def test_a_deleted_site_leaves_nothing_to_a_new_one_of_its_name(server, site):
    name = server.apply(site=site)
    viewer, key = person(server, site, "viewer"), key_holder(server, "read", site)
    assert server.http.post(f"/v1/sites/{site}/delete", headers=ADMIN).status_code == 409
    server.post(f"/v1/experiments/{name}/delete", {"confirm": name}, key=True)
    server.post(f"/v1/sites/{site}/delete", key=True)
    server.apply(site=site)
    key_holder(server, "read", site)
    assert (signed_in(viewer), signed_in(key)) == (False, False)
    assert server.get(f"/v1/sites/{site}/people") == []
