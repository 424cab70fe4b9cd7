import json

import httpx
import pytest

from tests.servers import ADMIN, Server, sql

CONTEXT = {"source": "category", "cart": "number", "member": "flag"}


@pytest.fixture(scope="module")
def name(server):
    return server.apply(context=CONTEXT)


@pytest.mark.parametrize(
    ("call", "body", "field"),
    [
        ("decide", b"{", "body"),
        ("decide", b"[]", "body"),
        ("decide", b"\xff\xfe", "body"),
        ("decide", b'{"context": {"a": ' + b"[" * 30_000, "body"),
        ("decide", {"vistor": "u1"}, "vistor"),
        ("decide", {"visitor": ["u1"]}, "visitor"),
        ("decide", {"visitor": "u" * 201}, "visitor"),
        ("decide", {"context": "ads"}, "context"),
        ("decide", {"context": {"cart": "twelve"}}, "context.cart"),
        ("decide", {"context": {"cart": "nan"}}, "context.cart"),
        ("decide", {"context": {"cart": 10**400}}, "context.cart"),
        ("decide", {"context": {"member": "maybe"}}, "context.member"),
        ("decide", {"context": {"source": {"a": 1}}}, "context.source"),
        ("convert", {}, "visit"),
        ("convert", {"visit": "{clickid}"}, "visit"),
        ("convert", {"visit": "a", "value": -1}, "value"),
        ("convert", {"visit": "a", "value": "nan"}, "value"),
        ("convert", {"visit": "a", "value": 1e308}, "value"),
        ("convert", {"visit": "a", "event": "a\0b"}, "event"),
        ("convert", {"visit": "a", "id": "a\0b"}, "id"),
        ("convert", {"visit": "a", "status": "paid"}, "status"),
        ("convert", {"visit": "a", "time": "yesterday"}, "time"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_call_is_refused_with_the_name_of_its_field(server, name, call, body, field):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = server.http.post(f"/v1/experiments/{name}/{call}", content=content, headers=ADMIN)
    assert response.status_code == 400
    assert response.json()["field"] == field
    assert response.json()["error"].startswith(f"{field}: ")


@pytest.mark.parametrize(
    "path", ["/v1/experiments/nothing/decide", "/v1/experiments/%00/decide", "/x"]
)
def test_what_does_not_exist_is_a_404_in_json(server, path):
    response = server.http.post(path)
    assert response.status_code == 404
    assert response.json()["error"]


@pytest.mark.parametrize("body", [{"visitor": "u1"}, {"visit": "a", "status": "refunded"}])
def test_a_browser_cannot_convert_by_visitor_or_refund(server, name, body):
    assert server.http.post(f"/v1/experiments/{name}/convert", json=body).status_code == 401


def test_a_wrong_key_is_refused_rather_than_taken_for_a_browser(server, name):
    headers = {"authorization": "Bearer wrong"}
    assert server.http.post(f"/v1/experiments/{name}/decide", headers=headers).status_code == 401


def test_context_is_cleaned_and_what_is_missing_or_undeclared_never_fails(server, name):
    sent = [
        {"source": " Ads ", "cart": "12.5", "member": "1", "other": [1, {}]},
        {"source": 7, "cart": "", "member": None},
        {},
    ]
    visits = [bytes.fromhex(server.decide(name, context=context)["visit"]) for context in sent]
    stored = [
        sql(server.database_url, "select context from visit where id = $1", v)[0][0] for v in visits
    ]
    assert [json.loads(text) for text in stored] == [
        ["ads", 12.5, True],
        ["7", None, None],
        [None] * 3,
    ]


def test_c8_one_poisoned_request_harms_no_other(server):
    name = server.apply(context=CONTEXT)
    good = [{"context": {"source": "ads", "cart": i}} for i in range(60)]
    cleaned = [
        b'{"visitor": "a\\u0000", "context": {"source": "a\\u0000"}}',
        {"context": {"cart": 1e15}},
    ]
    refused = [b'{"context": {"source": "\\ud800"}}', {"context": {"cart": 1e308}}]
    responses = server.at_once(
        f"/v1/experiments/{name}/decide", good[:10] + refused + cleaned + good[10:]
    )
    assert [r.status_code for r in responses] == [200] * 10 + [400] * 2 + [200] * 52
    huge = server.http.post(
        f"/v1/experiments/{name}/decide", json={"context": {"source": "x" * 5_000_000}}
    )
    assert (huge.status_code, huge.json()["field"]) == (413, "body")
    server.convert_all(name, [{"visit": r.json()["visit"]} for r in responses[12:20]])
    assert server.settled_report(name)["trained"] == 62
    server.wait_for_workers()
    assert 0 < server.decide(name, key=True, explain=True, context={"cart": 1e15})["rate"] < 1


@pytest.mark.parametrize(
    ("proxies", "separate"), [((), False), (("--trusted-proxy", "127.0.0.0/8"), True)]
)
def test_keyless_calls_are_limited_by_an_address_that_only_a_proxy_may_name(
    database_url, tmp_path, proxies, separate
):
    with Server(tmp_path, database_url, "--rate-limit", 0.4, *proxies, command="serve") as server:
        url = f"{server.url}/v1/experiments/{server.apply()}/decide"

        def status(forwarded, **headers):
            headers["x-forwarded-for"] = forwarded
            return server.http.post(url, headers=headers).status_code

        codes = [status(f"192.0.2.{i}, 198.51.100.1") for i in range(8)]
        assert codes[:2] == [200, 200]
        assert codes.count(429) >= 4
        assert (429 not in [status(f"198.51.100.{i}") for i in range(2, 8)]) == separate
        assert status("198.51.100.1", **ADMIN) == 200
        assert httpx.get(f"{server.url}/healthz", trust_env=False).status_code == 200
