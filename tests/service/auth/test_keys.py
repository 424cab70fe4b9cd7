import pytest

from tests.servers import ADMIN, sql

PAGE = {"origin": "https://www.example.com"}


def bearer(key):
    return {"authorization": f"Bearer {key['key']}", "connection": "close"}


@pytest.fixture(scope="module")
def keys(server):
    kinds = ("server", "postback")
    return {kind: server.post("/v1/keys", {"name": kind, "kind": kind}, True) for kind in kinds}


def test_a_key_works_on_every_worker_until_it_is_revoked_and_is_never_stored(server):
    url = f"/v1/experiments/{server.apply()}/decide"
    key = server.post("/v1/keys", {"name": "shop"}, True)

    def statuses():
        calls = [
            server.http.post(url, json={"explain": True}, headers=bearer(key)) for _ in "x" * 8
        ]
        return {response.status_code for response in calls}

    assert statuses() == {200}
    assert key["key"][8:] not in str(sql(server.database_url, "select key::text from key"))
    server.post(f"/v1/keys/{key['id']}/revoke", key=True)
    assert statuses() == {401}
    (listed,) = [other for other in server.get("/v1/keys") if other["id"] == key["id"]]
    assert listed["revoked"]
    assert "key" not in listed


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("", {"name": "a\0"}, 400),
        ("", {"name": "a", "parameters": {"visit": "s1"}}, 400),
        ("", {"name": "a", "kind": "postback", "parameters": {"vist": "s1"}}, 400),
        ("", {"name": "a", "kind": "postback", "statuses": {"1": "fine"}}, 400),
        ("/99999999999999999999/revoke", {}, 404),
    ],
)
def test_a_bad_key_is_refused(server, path, body, status):
    assert server.http.post(f"/v1/keys{path}", json=body, headers=ADMIN).status_code == status


def test_only_the_listed_origins_may_call_from_a_browser(server, keys):
    name = server.apply(origins=["https://*.example.com", "HTTP://Localhost:80/"])
    url, visit = f"/v1/experiments/{name}/decide", server.decide(name)["visit"]
    for origin, status in {
        "https://www.example.com": 200,
        "http://localhost": 200,
        "http://www.example.com": 403,
        "https://badexample.com": 403,
        "https://www.example.com.evil.test": 403,
        "null": 403,
    }.items():
        headers = {"origin": origin}
        assert server.http.post(url, headers=headers).status_code == status, origin
        converted = server.http.post("/v1/convert", json={"visit": visit}, headers=headers)
        assert converted.status_code == status, origin
    assert server.http.post(url, headers={"origin": "null"} | bearer(keys["server"])).is_success


def test_a_preflight_allows_json_but_no_key(server):
    allowed = server.http.options("/v1/experiments/any/decide", headers=PAGE).headers
    assert allowed["access-control-allow-headers"] == "content-type"
    assert "access-control-allow-origin" not in server.http.options("/v1/keys").headers
