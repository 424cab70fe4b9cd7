import time

import pytest

from tests.servers import run, sql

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
        ("visit=a&payout=nan", "payout"),
        ("visit=a&status=7", "status"),
        ("visit=a&id=%00", "id"),
        ("visit=%ff", "visit"),
    ],
)
def test_a_bad_postback_is_refused_with_its_parameter(server, key, query, field):
    response = server.http.get(f"/v1/postback?key={key}&{query}")
    assert (response.status_code, response.json()["field"]) == (400, field)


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
    assert "line 4: Status: 'maybe'" in done.stderr
    assert [order[1:] for order in orders(server, visits[0])] == [(12.5, "approved")]
    assert server.settled_report(name, (0,))["conversions"] == 1
