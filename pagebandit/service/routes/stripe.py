"""Payments and refunds that Stripe reports."""

import time
from typing import Any

from msgspec import Struct
from sanic import Request

from pagebandit.model.credit.outcomes import Status
from pagebandit.model.ids import experiment_of, parse_visit_id, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.stripe import check_signature, in_units, read_notice
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.events.recorder import event_call
from pagebandit.service.http.route import body_reader, route
from pagebandit.service.routes.convert import Recorded
from pagebandit.service.state import Service
from pagebandit.store.traffic import payments
from pagebandit.store.traffic.payments import Payment

LARGEST_MESSAGE = 512 * 1024


class StripeEvent(Struct, frozen=True):
    type: str
    data: dict[str, Any]


read_event = body_reader(StripeEvent)


@route(
    "POST", "/v1/stripe", Access.OPEN, body=StripeEvent, answer=Recorded,
    largest_body=LARGEST_MESSAGE,
)  # fmt: skip
async def stripe(service: Service, request: Request, caller: Caller) -> Recorded:
    """Stripe's webhook, checked by its signature. Payments that no visit led to are ignored."""
    if not (secret := service.settings.stripe_secret):
        raise Refusal("set PAGEBANDIT_STRIPE_SECRET to the webhook's signing secret", None, 404)
    check_signature(secret, request.headers.get("stripe-signature", ""), request.body, time.time())
    event, catalog = read_event(request), service.catalog
    if not (notice := read_notice(event.type, event.data)):
        return Recorded(0)
    if not catalog.ready:
        await catalog.refresh()
    customer = visitor_hash(catalog.secret, notice.customer) if notice.customer else None
    found = [await payments.merge(service.database, notice, customer)] if notice.payment else []
    if customer and notice.customer and (visit := await _ours(service, notice.visit)):
        await service.recorder.identify(visit, notice.customer)  # for renewals and later orders
        found = found or await payments.of_new_customer(service.database, customer)
    stored = [await _credit(service, payment, notice.customer) for payment in found]
    return Recorded(max(stored, default=0))


async def _ours(service: Service, visit: str | None) -> str | None:
    known = visit and await service.catalog.numbered(experiment_of(parse_visit_id(visit)))
    return visit if known else None


async def _credit(service: Service, payment: Payment, customer: str | None) -> int:
    visit = await _ours(service, payment.visit)
    if not (visit or customer):
        return 0
    order = {
        **({"visit": visit} if visit else {"visitor": customer}),
        "id": payment.id,
        "currency": payment.currency or None,
        "value": in_units(payment.amount, payment.currency),
        "status": Status(payment.status).name,
    }
    # The whole amount goes first, so that it is known for a retry should it arrive again later.
    stored = await service.recorder.record(event_call(order), keyed=True)
    if payment.refunded:
        left = in_units(payment.amount - payment.refunded, payment.currency)
        change = {"value": left} if left > 0 else {"status": "refunded"}
        await service.recorder.record(event_call(order | change), keyed=True)
    return stored
