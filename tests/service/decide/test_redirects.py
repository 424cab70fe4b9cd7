from urllib.parse import urlsplit

import httpx
import pytest

from tests.agents import CHROME, GOOGLEBOT
from tests.servers import sql

URLS = {"a": "https://a.example/x?sub={visit}#top", "b": "https://b.example/{visit}/größe"}


def follow(server, path, agent=CHROME, method="GET", **headers):
    """Without the shared client's cookies."""
    request = httpx.Request(method, server.url + path, headers={"user-agent": agent, **headers})
    response = server.http.send(request)
    server.http.cookies.clear()
    return response


def visits(server, name):
    query = """select encode(v.id, 'hex'), context::text from visit v
        join experiment e on e.id = experiment where name = $1"""
    return dict(sql(server.database_url, query, name))


def test_visitors_go_to_the_experiment_s_urls_with_their_visit_and_query_and_stay_there(server):
    context = {"device": "category", "utm_source": "category", "cart": "number"}
    name = server.apply({"page": URLS}, redirect={"feature": "page"}, context=context)
    path = f"/go/{name}?utm_source=a%20b&sub=mine&cart=oops"
    answers = [follow(server, path) for _ in range(40)]
    assert {answer.status_code for answer in answers} == {302}
    stored = visits(server, name)
    assert set(stored.values()) == {'["desktop","a b",null]'}
    first = {f"https://a.example/x?sub={v}&utm_source=a%20b&cart=oops#top" for v in stored}
    second = {
        f"https://b.example/{v}/gr%C3%B6%C3%9Fe?utm_source=a%20b&sub=mine&cart=oops" for v in stored
    }
    went = {answer.headers["location"] for answer in answers}
    assert len(went & first) + len(went & second) == 40
    assert went & first
    assert went & second
    again = follow(server, path, cookie=answers[0].headers["set-cookie"].partition(";")[0])
    assert again.headers["location"] == answers[0].headers["location"]
    assert again.headers["cache-control"] == "no-store"


@pytest.mark.parametrize(
    "query", ["url=https://evil.test", "@evil.test", "a=%0d%0aLocation:%20//evil.test", "a={visit}"]
)
def test_no_query_leads_anywhere_else(server, query):
    name = server.apply({"page": {"a": "https://a.example"}}, redirect={"feature": "page"})
    (location,) = follow(server, f"/go/{name}?{query}").headers.get_list("location")
    assert urlsplit(location).netloc == "a.example"


def test_crawlers_and_link_checkers_get_the_control_uncounted(server):
    name = server.apply({"page": URLS}, redirect={"feature": "page", "cookie": False})
    for agent, method in [(GOOGLEBOT, "GET"), ("curl/8.5.0", "GET"), (CHROME, "HEAD")]:
        location = follow(server, f"/go/{name}", agent, method).headers["location"]
        assert location == "https://a.example/x?sub=uncounted#top"
    assert not visits(server, name)
    assert "set-cookie" not in follow(server, f"/go/{name}").headers
    assert follow(server, f"/go/{server.apply()}").status_code == 404


@pytest.mark.parametrize("header", ["sec-purpose", "purpose", "x-moz"])
def test_b19_a_prefetch_is_refused_so_that_the_real_click_is_counted(server, header):
    name = server.apply({"page": URLS}, redirect={"feature": "page"})
    answer = follow(server, f"/go/{name}", **{header: "prefetch"})
    assert (answer.status_code, answer.headers["cache-control"]) == (503, "no-store")
    assert not visits(server, name)


def test_b24_a_preview_link_forces_the_destination_and_counts_nothing(server):
    name = server.apply({"page": URLS}, redirect={"feature": "page"})
    query = f"pb_preview={name}&pb.page=b"
    answers = [follow(server, f"/go/{name}?{query}") for _ in range(8)]
    went = {answer.headers["location"] for answer in answers}
    assert went == {f"https://b.example/uncounted/gr%C3%B6%C3%9Fe?{query}"}
    assert not visits(server, name)
    assert "set-cookie" not in answers[0].headers
