import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from pagebandit.service.auth import sessions
from pagebandit.service.settings import Settings
from tests.servers import TOKEN, run, sql


def link(server, token=TOKEN, **more):
    settings = Settings(database_url="", data_dir="", rate_limit=0, admin_token=token)
    return sessions.sign_in_link(settings, server.url, **more)


def call(server, method, path, cookie="", headers=None, **more):
    """On a connection of its own, so that either worker may answer."""
    headers = ({"cookie": cookie} if cookie else {}) | (headers or {})
    with httpx.Client(base_url=server.url, trust_env=False, verify=False, timeout=60) as client:
        return client.request(method, path, headers=headers, **more)


def sign_in(server, token, query=""):
    form = {"data": {"token": token}, "headers": {"origin": server.url}}
    return call(server, "POST", "/dashboard/login" + query, **form)


@pytest.fixture
def cookie(server):
    return sign_in(server, TOKEN).headers["set-cookie"].partition(";")[0]


def test_the_root_leads_to_the_login_and_no_page_shows_without_it(server):
    name = server.apply()
    assert call(server, "GET", "/").headers["location"] == "/dashboard"
    tabs = ("", "/segments", "/explanations", "/preview", "/setup", "/edit", "/history")
    for path in ["", "/new", "/keys", *(f"/experiments/{name}{tab}" for tab in tabs)]:
        answer = call(server, "GET", "/dashboard" + path)
        assert (answer.status_code, answer.text) == (303, "")
        assert answer.headers["location"].startswith("/dashboard/login")
    assert call(server, "POST", "/dashboard/save").status_code == 401


def test_a_session_is_hidden_from_scripts_and_accepted_by_every_worker(server):
    header = sign_in(server, f" {TOKEN}\n").headers["set-cookie"]
    assert "HttpOnly" in header
    assert "SameSite=Lax" in header
    assert TOKEN not in header
    answers = [call(server, "GET", "/v1/keys", header.partition(";")[0]) for _ in range(12)]
    assert {answer.status_code for answer in answers} == {200}


def test_a_cookie_that_was_altered_or_is_a_ticket_admits_nobody(server, cookie):
    name, _, value = cookie.partition("=")
    expires, signature = value.split(".")
    ticket = httpx.URL(link(server)).params["ticket"]
    for forged in (f"{int(expires) + 1}.{signature}", f"{expires}.", ticket, "9" * 5000, TOKEN):
        assert call(server, "GET", "/v1/keys", f"{name}={forged}").status_code == 401


def test_a_link_signs_in_unless_it_is_old_or_from_another_token(server, monkeypatch):
    printed = run("dashboard", "--port", server.port).stdout.strip()
    assert "set-cookie" in call(server, "GET", printed).headers
    assert call(server, "GET", link(server, "another token")).status_code == 401
    earlier = time.time() - 16 * 60
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: earlier)
        old = link(server)
    assert call(server, "GET", old).status_code == 401


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/dashboard/keys?a=1", "/dashboard/keys?a=1"),
        ("//example.test/dashboard", "/dashboard"),
        ("/dashboard/../go/elsewhere", "/dashboard"),
        ("/dashboard?\r\nx: y", "/dashboard"),
    ],
)
def test_the_login_leads_only_to_the_dashboard(server, wanted, reached):
    assert call(server, "GET", link(server, to=wanted)).headers["location"] == reached


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:1"},
        {"sec-fetch-site": "same-site"},
        {"sec-fetch-site": "cross-site"},
    ],
    ids=str,
)
def test_a_cookie_changes_nothing_unless_the_request_is_from_the_dashboard(server, cookie, headers):
    path = f"/v1/experiments/{server.apply()}"
    for forged in (path + "/pause", "/dashboard/login", "/dashboard/logout", "/dashboard/save"):
        assert call(server, "POST", forged, cookie, headers).status_code == 403
    assert server.get(path)["state"] == "running"
    assert call(server, "POST", path + "/pause", cookie, {"origin": server.url}).status_code == 200


def test_guesses_are_limited_across_workers_even_without_a_rate_limit(server):
    sql(server.database_url, "delete from login_attempt")
    assert {sign_in(server, TOKEN).status_code for _ in range(12)} == {303}
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda n: sign_in(server, f"guess {n}").status_code, range(30)))
    assert (statuses.count(401), statuses.count(429)) == (10, 20)
    assert sign_in(server, TOKEN).status_code == 429  # or a guess would still learn its answer
    assert call(server, "GET", link(server)).status_code == 303
    sql(server.database_url, "update login_attempt set since = since - interval '301 s'")
    assert sign_in(server, TOKEN).status_code == 303
