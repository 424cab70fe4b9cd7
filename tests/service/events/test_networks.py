"""Postbacks as affiliate networks send them."""

import json
import re
from urllib.parse import quote

import pytest

from pagebandit.model.web.links import postback_url
from tests.servers import ADMIN, run

CLICK = "1024d5d1e0b8f1c0a3b9"
# Each network's macros for the visit id and the payout, and its others for the nth sale of a click.
MACROS = {
    "tune": ("{aff_sub}", "{payout}", {"{datetime}": "2027-03-01 09:3n:00", "{currency}": "USD"}),
    "everflow": ("{sub1}", "{payout_amount}", {"{datetime}": "2027-03-01 09:3n:00"}),
    "impact": (
        "{SubId1}",
        "{Payout}",
        {"{ActionId}": "8882.1234.n", "{Status}": "PENDING", "{Currency}": "USD"},
    ),
    "awin": (
        "!!!clickRef!!!",
        "!!!commission!!!",
        {"!!!transactionId!!!": "5500n", "!!!transactionCurrency!!!": "USD"},
    ),
    "clickbank": ("{tid}", "{affiliate_earnings}", {"{receipt_id}": "ABCDEFGn"}),
}


@pytest.fixture(scope="module")
def key(server):
    return server.post("/v1/keys", {"name": "network", "kind": "postback"}, True)["key"]


def figures(server, name):
    report = server.settled_report(name, stages=[0])
    return report["conversions"], report["value"]


@pytest.mark.parametrize("network", MACROS)
def test_p7_two_sales_of_one_click_add_up_and_a_negative_payout_reverses_one(server, key, network):
    name = server.apply(currency="USD")
    visit, (sub_id, payout, others) = server.decide(name)["visit"], MACROS[network]

    def fire(n, amount):
        values = {macro: text.replace("n", str(n)) for macro, text in others.items()}
        values |= {sub_id: visit, payout: amount, "{transaction_id}": CLICK}
        url = postback_url(server.url, key, network=network)
        url = re.sub(r"\{.*?\}|!!!.*?!!!", lambda macro: quote(values[macro[0]]), url)
        assert server.http.get(url).is_success

    for n, amount in (1, "40.00"), (2, "15.00"), (1, "40.00"), (3, "15.00"):
        fire(n, amount)
    assert figures(server, name) == (1, 70)
    fire(4, "-15.00")
    fire(4, "-15.00")
    assert figures(server, name) == (1, 55)


def test_the_command_and_setup_give_a_network_s_own_url(server):
    database = "--database-url", server.database_url
    made = json.loads(run("keys", "create", "ads", "--network", "Awin", "--json", *database).stdout)
    assert (made["kind"], made["network"]) == ("postback", "awin")
    assert f"key={made['key']}&visit=!!!clickRef!!!" in made["url"]
    named = server.post("/v1/keys", {"name": "TUNE", "kind": "postback"}, True)
    assert named["network"] == "tune"
    setup = f"/dashboard/experiments/{server.apply()}/setup?network=tune"
    assert "visit={aff_sub}" in server.http.get(setup, headers=ADMIN).text


@pytest.mark.parametrize(
    ("calls", "counted", "approved"),
    [
        (["lead 40"], 40, 0),
        (["new 40"], 40, 0),
        (["lead 40", "sale 40"], 40, 40),
        (["sale 40", "rebill 15", "rebill 15"], 55, 55),
        (["lead 40", "reject 0"], 0, 0),
        (["sale 40", "invalid 40"], 0, 0),
        (["sale 40", " -40", "sale 40"], 0, 0),
    ],
)
def test_p8_statuses_mean_what_the_networks_mean(server, key, calls, counted, approved):
    names = server.apply(), server.apply(wait_for_approval=True)
    for name in names:
        visit = server.decide(name)["visit"]
        for status, payout in (call.split(" ") for call in calls):
            query = {"key": key, "subid": visit, "status": status, "payout": payout}
            assert server.http.get("/v1/postback", params=query).is_success
    expected = [(int(value > 0), value) for value in (counted, approved)]
    assert [figures(server, name) for name in names] == expected
