"""Stripe's messages, signed by Stripe's own library and sent in every order, with repeats."""

import itertools
import json
import time
import uuid

import pytest
import stripe

from pagebandit.model.web.stripe import KINDS, Subject
from tests.servers import ADMIN, eventually, sql

SECRET = "whsec_test"
CLASSES = {
    "checkout.session": stripe.checkout.Session,
    "payment_intent": stripe.PaymentIntent,
    "charge": stripe.Charge,
    "charge.dispute": stripe.Dispute,
}


def message(kind, version=stripe.api_version, live=True, age=0, **fields):
    """It holds only fields that Stripe's library, made from its OpenAPI document, declares."""
    now = int(time.time()) - age
    subject = {"id": f"x_{uuid.uuid4().hex}", "currency": "usd", "created": now} | fields
    assert subject.keys() <= CLASSES[kind.rpartition(".")[0]].__annotations__.keys()
    event = {"object": "event", "type": kind, "livemode": live, "created": now}
    return event | {"api_version": version, "data": {"object": subject}}


def checkout(visit, amount, payment=None, status="paid", mode="payment", **more):
    return message(
        "checkout.session.completed", client_reference_id=visit, amount_total=amount,
        payment_intent=payment, payment_status=status, mode=mode, **more,
    )  # fmt: skip


def succeeded(payment, amount, received=None, **more):
    amounts = {"amount": amount, "amount_received": received or amount}
    return message("payment_intent.succeeded", id=payment, **amounts, **more)


def refunded(payment, amount, back, captured=None, **more):
    amounts = {"amount": amount, "amount_captured": captured or amount, "amount_refunded": back}
    return message("charge.refunded", payment_intent=payment, **amounts, **more)


class Shop:
    """A site of its own, with one experiment."""

    def __init__(self, server, **settings):
        self.server, self.site = server, f"shop-{uuid.uuid4().hex[:8]}"
        self.name = server.apply(site=self.site, **{"currency": "USD"} | settings)
        server.post(f"/v1/sites/{self.site}/stripe", {"secret": SECRET}, key=True)

    def visit(self):
        return self.server.decide(self.name)["visit"]

    def post(self, event, secret=SECRET, age=0):
        body = json.dumps(event)
        sent = int(time.time()) - age
        header = stripe.WebhookSignature.generate_signature_header(body, secret, sent)
        path = f"/v1/stripe/{self.site}"
        return self.server.http.post(path, content=body, headers={"stripe-signature": header})

    def send(self, *events):
        for event in events:
            assert (response := self.post(event)).is_success, response.text

    def report(self):
        return self.server.settled_report(self.name, stages=[0])

    def figures(self):
        report = self.report()
        return report["conversions"], report["value"]

    def in_every_order(self, purchase, messages):
        """Each order gets a customer and two visits of its own. Returns the number of orders."""
        orders = list(itertools.permutations(range(messages)))
        for order in orders:
            id = uuid.uuid4().hex
            sent = purchase(self.visit(), self.visit(), f"pi_{id}", f"cus_{id}")
            self.send(*(sent[index] for index in (*order, order[0])))
        return len(orders)


@pytest.fixture
def shop(server):
    return Shop(server)


def test_every_field_and_kind_that_is_read_is_one_of_stripe_s():
    declared = {name for kind in CLASSES.values() for name in kind.__annotations__}
    assert set(Subject.__struct_fields__) <= declared
    assert all(f"'{kind}'" in str(stripe.Event.__annotations__["type"]) for kind in KINDS)


@pytest.mark.parametrize(("back", "left"), [(9000, (1, 10)), (3000, (2, 70))])
def test_p1_a_payment_from_a_second_device_counts_once_and_so_does_its_refund(shop, back, left):
    def purchase(first, second, payment, customer):
        return [
            checkout(first, 1000, f"{payment}_a", customer=customer),
            succeeded(payment, 9000, customer=customer),
            checkout(second, 9000, payment, customer=customer),
            refunded(payment, 9000, back, customer=customer),
        ]

    times = shop.in_every_order(purchase, 4)
    assert shop.figures() == (times * left[0], times * left[1])


def test_a_payment_that_was_counted_on_the_customer_s_visit_moves_to_the_one_it_names(shop):
    first, second = shop.visit(), shop.visit()
    shop.send(checkout(first, None, mode="setup", customer="cus_1"))
    assert shop.figures() == (0, 0)
    shop.send(succeeded("pi_1", 9000, customer="cus_1"))
    assert shop.figures() == (1, 90)
    shop.send(checkout(second, 9000, "pi_1", customer="cus_1"))
    assert shop.figures() == (1, 90)
    held = sql(shop.server.database_url, "select visit from event where id = 'pi_1' and value = 90")
    assert [row["visit"].hex() for row in held] == [second]


@pytest.mark.parametrize("status", ["paid", "no_payment_required"])
def test_p2_a_trial_converts_at_its_checkout_and_its_first_charge_adds_the_value(shop, status):
    trial = checkout(shop.visit(), 0, status=status, mode="subscription", customer="cus_1")
    shop.send(trial, trial, checkout(shop.visit(), 0, status="no_payment_required"))
    assert shop.figures() == (2, 0)
    shop.send(succeeded("pi_1", 2000, customer="cus_1"))
    assert shop.figures() == (2, 20)


def test_p3_a_subscription_s_payments_are_credited_whenever_its_checkout_comes(shop):
    def purchase(earlier, visit, payment, customer):
        return [
            succeeded(payment, 900, customer=customer),
            checkout(visit, 900, mode="subscription", customer=customer),
            succeeded(f"{payment}_renewal", 100, customer=customer),
        ]

    times = shop.in_every_order(purchase, 3)
    assert shop.figures() == (times, times * 10)


CAPTURED_AND_REFUNDED = {
    "since 2025": lambda payment: [refunded(payment, 5000, 3000, 3000)],
    "before": lambda payment: [
        refunded(payment, 5000, back, 3000, version="2024-06-20") for back in (2000, 5000)
    ],
}


@pytest.mark.parametrize("api", CAPTURED_AND_REFUNDED)
def test_p4_nothing_is_left_of_a_part_that_was_captured_and_refunded(shop, api):
    def purchase(visit, other, payment, customer):
        paid = [checkout(visit, 5000, payment, "unpaid"), succeeded(payment, 5000, 3000)]
        return paid + CAPTURED_AND_REFUNDED[api](payment)

    shop.in_every_order(purchase, 3 + (api == "before"))
    assert shop.figures() == (0, 0)


def test_p4_only_what_was_captured_counts(shop):
    def purchase(visit, other, payment, customer):
        released = refunded(payment, 5000, 2000, 3000, version="2024-06-20")
        return [checkout(visit, 5000, payment, "unpaid"), succeeded(payment, 5000, 3000), released]

    times = shop.in_every_order(purchase, 3)
    assert shop.figures() == (times, times * 30)


@pytest.mark.parametrize(
    ("kind", "fields", "stands"),
    [
        ("payment_intent.canceled", {}, False),
        ("checkout.session.async_payment_failed", {}, False),
        ("charge.dispute.closed", {"status": "lost"}, False),
        ("charge.dispute.closed", {"status": "lost", "amount": 5000}, False),
        ("charge.dispute.closed", {"status": "lost", "amount": 4930}, False),
        ("charge.dispute.closed", {"status": "won"}, True),
    ],
)
def test_p4_a_cancellation_a_failure_and_a_lost_dispute_reverse_the_sale(
    shop, kind, fields, stands
):
    def purchase(visit, other, payment, customer):
        named = {"id" if kind.startswith("payment_intent") else "payment_intent": payment}
        return [checkout(visit, 5000, payment, "unpaid"), message(kind, **named, **fields)]

    times = shop.in_every_order(purchase, 2) * stands
    assert shop.figures() == (times, times * 50)


def test_a_lost_dispute_of_a_part_leaves_the_rest(shop):
    def purchase(visit, other, payment, customer):
        lost = message("charge.dispute.closed", payment_intent=payment, status="lost", amount=2000)
        return [checkout(visit, 5000, payment), lost]

    times = shop.in_every_order(purchase, 2)
    assert shop.figures() == (times, times * 30)


def test_p4_a_purchase_older_than_the_visit_earns_nothing_when_a_part_is_refunded(shop):
    def purchase(visit, other, payment, customer):
        return [
            checkout(visit, None, mode="setup", customer=customer),
            succeeded(payment, 5000, customer=customer, age=86400),
            refunded(payment, 5000, 1000, customer=customer, created=int(time.time()) - 86400),
        ]

    shop.in_every_order(purchase, 3)
    assert shop.figures() == (0, 0)


def test_an_abandoned_payment_leaves_the_browser_s_conversion_alone(shop):
    shop.server.convert(shop.name, visit=(visit := shop.visit()))
    shop.send(message("payment_intent.canceled", metadata={"pagebandit_visit": visit}))
    assert shop.figures() == (1, 0)


def test_p5_test_mode_counts_only_until_a_real_payment_comes(shop):
    shop.send(checkout(shop.visit(), 100, "pi_1", live=False))
    assert shop.figures() == (1, 1)
    shop.send(checkout(shop.visit(), 2000, "pi_2"), checkout(shop.visit(), 400, "pi_3", live=False))
    assert shop.figures() == (1, 20)
    thin = {
        "object": "v2.core.event",
        "type": "v1.payment_intent.succeeded",
        "created": "2027-01-02T09:30:00.000Z",
    }
    assert shop.post(thin).json() == {"stored": 0}
    shop.send(checkout(shop.visit()[:30], 100, "pi_4"))
    assert shop.post(checkout(shop.visit(), 100, "pi_5"), "whsec_other").status_code == 400
    causes = {"test_mode": 2, "thin_event": 1, "visit": 1, "signature": 1}
    eventually(lambda: shop.report()["refused"] == causes)
    setup = shop.server.http.get(f"/dashboard/experiments/{shop.name}/setup", headers=ADMIN).text
    assert ("test mode" in setup, "thin events" in setup) == (True, True)


def test_p6_a_second_currency_converts_and_is_worth_what_the_file_s_rate_says(server):
    shop = Shop(server, exchange_rates={"JPY": 0.01})
    shop.send(checkout(shop.visit(), 900, "pi_1", currency="jpy"))
    shop.send(checkout(shop.visit(), 5000, "pi_2", currency="eur"))
    assert shop.figures() == (2, 9)
    assert ["in EUR is left out" in loss for loss in shop.report()["losses"]] == [True]
    rates = {"JPY": 0.01, "EUR": 1.1}
    server.apply(name=shop.name, site=shop.site, currency="USD", exchange_rates=rates)
    assert shop.figures() == (2, pytest.approx(64))
    assert not shop.report()["losses"]


def test_a_site_takes_only_its_own_secret_and_credits_only_its_own_visits(server, shop):
    other = Shop(server)
    paid = checkout(shop.visit(), 100, "pi_1", customer="cus_1")
    assert shop.post(paid, secret="whsec_other").status_code == 400
    assert shop.post(paid, age=600).status_code == 400
    assert server.http.post("/v1/stripe/nowhere", json=paid).status_code == 404
    assert other.post(paid).json() == {"stored": 0}
    assert shop.post(paid).json() == {"stored": 1}
    assert other.post(succeeded("pi_2", 700, customer="cus_1")).json() == {"stored": 0}
    assert shop.post({"type": "customer.created", "data": {}}).json() == {"stored": 0}
    assert (shop.figures(), other.figures()) == ((1, 1), (0, 0))
