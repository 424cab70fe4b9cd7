import hashlib
import hmac
import itertools
import json
import time

import pytest

from tests.servers import ADMIN, Server, eventually, run, sql

SECRET = "whsec_test"
NAMES = ["pending", "approved", "rejected", "refunded"]


def orders(server, visit):
    query = "select id, value, status from event where visit = $1 order by id"
    rows = sql(server.database_url, query, bytes.fromhex(visit))
    return [(id, value, NAMES[status]) for id, value, status in rows]


@pytest.fixture(scope="module")
def key(server):
    return server.post("/v1/keys", {"name": "network", "kind": "postback"}, True)["key"]


def test_postbacks_by_get_form_and_json_follow_a_sale_to_its_reversal(server, key):
    name, url = server.apply(), "/v1/postback"
    visit = server.decide(name)["visit"]
    first = {"key": key, "subid": visit, "payout": "12,50", "txid": "t1", "status": "Pending"}
    assert server.http.get(url, params=first).json() == {"stored": 1}
    assert orders(server, visit) == [("t1", 12.5, "pending")]
    server.http.post(url, data=first | {"status": "confirmed"})
    server.http.post(url, params={"key": key}, json={"visit": visit, "value": 5, "id": 2})
    assert orders(server, visit) == [("2", 5, "approved"), ("t1", 12.5, "approved")]
    assert server.settled_report(name, (0,))["conversions"] == 1
    server.http.get(url, params=first | {"status": "chargeback", "payout": "-12.5"})
    server.http.get(url, params=first)
    assert orders(server, visit)[1] == ("t1", 12.5, "refunded")


def test_a_key_maps_the_network_s_own_names_and_words(server):
    mapping = {"parameters": {"visit": "id", "value": "sum"}, "statuses": {"0": "pending"}}
    key = server.post("/v1/keys", {"name": "odd", "kind": "postback", **mapping}, True)["key"]
    visit = server.decide(server.apply())["visit"]
    server.http.get(f"/v1/postback?key={key}&id={visit}&sum=3&status=0&value=9")
    assert orders(server, visit) == [("", 3, "pending")]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("", "visit"),
        ("visit=a&payout=1,234", "payout"),
        ("visit=a&payout=-1", "value"),
        ("visit=a&payout=nan", "payout"),
        ("visit=a&status=7", "status"),
        ("visit=a&id=%00", "id"),
        ("visit=%ff", "visit"),
    ],
)
def test_a_bad_postback_is_refused_with_its_parameter(server, key, query, field):
    response = server.http.get(f"/v1/postback?key={key}&{query}")
    assert (response.status_code, response.json()["field"]) == (400, field)


@pytest.fixture(scope="module")
def own(new_database, tmp_path_factory):
    """Faults that name no experiment would show in the shared server's every report."""
    folder, variables = tmp_path_factory.mktemp("sales"), {"PAGEBANDIT_STRIPE_SECRET": SECRET}
    with Server(folder, new_database(), command="serve", **variables) as running:
        yield running


def test_an_unexpanded_macro_is_refused_and_counted_and_no_key_reaches_the_log(own):
    key = own.post("/v1/keys", {"name": "network", "kind": "postback"}, True)["key"]
    name, other = own.apply(), own.apply()
    macros = ["{subid}", "[subid]", "#s1#", "%sid%", "${SUBID}", "{{id}}", "__CLICK__", "$subid"]
    visit = own.decide(name)["visit"]
    for query in [*({"subid": macro} for macro in macros), {"subid": visit, "txid": "{txid}"}]:
        response = own.http.get("/v1/postback", params={"key": key, **query})
        assert response.status_code == 400
        assert "did not expand" in response.json()["error"]

    def faults(name):
        return {fault["subject"]: fault["count"] for fault in own.report(name)["faults"]}

    eventually(lambda: faults(name) == {"subid": 8, "txid": 1})
    assert faults(other) == {"subid": 8}
    for method, path in [("GET", "/v1/postbak"), ("PUT", "/v1/postback"), ("GET", "/v1/postback")]:
        assert key not in own.http.request(method, f"{path}?key={key}").text
    assert key not in own.log.read_text() + own.http.get("/metrics", headers=ADMIN).text


def stripe(server, kind, secret=SECRET, age=0, **fields):
    body = json.dumps({"type": kind, "data": {"object": {"currency": "usd", **fields}}})
    sent = int(time.time()) - age
    signature = hmac.new(secret.encode(), f"{sent}.{body}".encode(), hashlib.sha256).hexdigest()
    headers = {"stripe-signature": f"t={sent},v1={'0' * 64},v1={signature},v0=x"}
    return server.http.post("/v1/stripe", content=body, headers=headers)


@pytest.mark.parametrize(("refunded", "left"), [(1500, (35, "approved")), (5000, (50, "refunded"))])
def test_stripe_s_payment_and_refund_come_to_the_same_in_any_order(own, refunded, left):
    name = own.apply()
    for order in itertools.permutations(range(3)):
        visit = own.decide(name)["visit"]
        payment = {"payment_intent": f"pi_{visit}"}
        messages = [
            ("checkout.session.completed", payment | {"client_reference_id": visit}),
            ("payment_intent.succeeded", {"id": f"pi_{visit}"}),
            ("charge.refunded", payment | {"amount_refunded": refunded}),
        ]
        for kind, fields in [messages[index] for index in (*order, order[0])]:
            amount = {"amount_total" if "checkout" in kind else "amount": 5000}
            assert stripe(own, kind, **{"id": "x_1"} | amount | fields).is_success
        assert orders(own, visit) == [(f"pi_{visit}", *left)]


def test_a_subscription_s_payments_follow_its_checkout_s_customer(own):
    visit = own.decide(own.apply())["visit"]
    paid = {"customer": "cus_1", "currency": "jpy", "amount_received": 900}
    assert stripe(own, "payment_intent.succeeded", id="pi_1", **paid).json() == {"stored": 0}
    stripe(own, "checkout.session.completed", id="cs", customer="cus_1", client_reference_id=visit)
    stripe(own, "payment_intent.succeeded", id="pi_2", **paid)
    assert orders(own, visit) == [("pi_1", 900, "approved"), ("pi_2", 900, "approved")]


def test_stripe_s_signature_is_checked_and_other_messages_are_ignored(own, server):
    visit = own.decide(own.apply())["visit"]
    paid = {"id": "pi_9", "amount": 100, "metadata": {"pagebandit_visit": visit}}
    assert stripe(own, "payment_intent.succeeded", secret="other", **paid).status_code == 400
    assert stripe(own, "payment_intent.succeeded", age=600, **paid).status_code == 400
    assert own.http.post("/v1/stripe", json={}).status_code == 400
    assert stripe(server, "payment_intent.succeeded", secret="", **paid).status_code == 404
    assert stripe(own, "customer.created", **paid).json() == {"stored": 0}
    assert orders(own, visit) == []
    stripe(own, "payment_intent.succeeded", **paid)
    assert orders(own, visit) == [("pi_9", 1, "approved")]


def test_identify_lets_a_customer_s_id_stand_for_their_visit(server):
    name = server.apply()
    visit = server.decide(name)["visit"]
    server.post("/v1/identify", {"visit": visit, "visitor": f"{name}-7"}, True)
    claimed = server.decide(name, f"{name}-7")["visit"]  # a browser that poses as the customer
    server.post("/v1/convert", {"visitor": f"{name}-7", "id": "o1", "value": 9}, True)
    assert (orders(server, visit), orders(server, claimed)) == ([("o1", 9, "approved")], [])


def test_an_upload_stores_its_good_rows_once_and_lists_the_others(server):
    name = server.apply()
    visit = server.decide(name, f"{name}-1", key=True)["visit"]
    rows = [{"visitor": f"{name}-1", "id": f"{i:04}", "value": 1} for i in range(1200)]
    rows += [{"visitor": "nobody"}, {"visit": visit, "value": "much"}, 7]
    for _ in range(2):
        result = server.post("/v1/upload", {"events": rows}, True)
        assert (result["stored"], result["unknown"], result["refused"]) == (1200, 1, 2)
    assert [error["row"] for error in result["errors"]] == [1201, 1202]
    assert len(orders(server, visit)) == 1200


def test_a_file_of_sales_dated_the_day_of_the_visit_is_credited(server, tmp_path):
    name, file, today = server.apply(), tmp_path / "sales.csv", time.gmtime()
    visits = [server.decide(name, f"{name}-{who}", key=True)["visit"] for who in "ab"]
    file.write_text(
        f"Email;Value;Time;Status\n{name}-a;12,5;{time.strftime('%Y-%m-%d', today)};Paid\n"
        f"{name}-b;3;2020-01-01;\n{name}-b;3;;maybe\n"
    )
    done = run("upload", file, "--column", "visitor=email", "--database-url", server.database_url)
    assert (done.returncode, done.stdout[:8]) == (1, "2 stored")
    assert "line 4: status: 'maybe'" in done.stderr
    assert orders(server, visits[0]) == [("", 12.5, "approved")]
    assert server.settled_report(name, (0,))["conversions"] == 1
