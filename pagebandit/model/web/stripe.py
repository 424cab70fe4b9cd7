"""Stripe's webhooks: their signature, and what each says about a payment."""

import hmac
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pagebandit.model.credit.outcomes import Status
from pagebandit.model.ids import WELL_FORMED
from pagebandit.model.refusal import Refusal

TOLERANCE = 300  # seconds; Stripe signs each retry afresh, so an older signature is a replay
METADATA_KEY = "pagebandit_visit"
# Stripe's amounts are in hundredths, but for these.
DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA"), 0),
    **dict.fromkeys(("PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "JOD", "KWD", "OMR", "TND"), 3),
}
STATUSES = {
    "checkout.session.completed": Status.approved,
    "checkout.session.async_payment_succeeded": Status.approved,
    "checkout.session.async_payment_failed": Status.rejected,
    "payment_intent.succeeded": Status.approved,
    "charge.refunded": Status.approved,  # a part may be left
}
Id = Annotated[str, Meta(pattern=r"^\w{1,200}$")]
Amount = Annotated[int, Meta(ge=0, le=10**12)]


class Subject(Struct, frozen=True):
    """The fields that are read of a checkout session, a payment intent or a charge."""

    id: Id
    payment_intent: Id | None = None
    customer: Id | None = None
    client_reference_id: str | None = None
    metadata: dict[str, Any] | None = None
    payment_status: str | None = None
    currency: Annotated[str, Meta(pattern="^[A-Za-z]{3}$")] | None = None
    amount: Amount | None = None
    amount_total: Amount | None = None
    amount_received: Amount | None = None
    amount_refunded: Amount = 0


class Notice(Struct, frozen=True):
    payment: str | None  # None for the checkout of a subscription, which is paid by invoices
    visit: str | None
    customer: str | None
    currency: str
    amount: int
    refunded: int
    status: Status


def check_signature(secret: str, header: str, body: bytes, now: float) -> None:
    pairs = [part.strip().partition("=")[::2] for part in header.split(",")]
    time = dict(pairs).get("t", "")
    if time.isascii() and time.isdigit() and len(time) < 12:
        ours = hmac.digest(secret.encode(), f"{time}.".encode() + body, "sha256").hex()
        theirs = [text for scheme, text in pairs if scheme == "v1" and text.isascii()]
        if any(hmac.compare_digest(ours, text) for text in theirs):
            if abs(now - int(time)) > TOLERANCE:
                raise Refusal("is over five minutes old; check the clock", "Stripe-Signature")
            return
    raise Refusal("does not match; check --stripe-secret", "Stripe-Signature")


def read_notice(kind: str, data: dict[str, Any]) -> Notice | None:
    """None for a kind of message that is not about a payment."""
    if kind not in STATUSES:
        return None
    try:
        it = msgspec.convert(data.get("object"), Subject)
    except msgspec.ValidationError as error:
        raise Refusal.of_invalid(error, "data.object") from None
    status, checkout = STATUSES[kind], kind.startswith("checkout.")
    if kind == "checkout.session.completed" and it.payment_status == "unpaid":
        status = Status.pending
    # Sites also use the reference for ids of their own, so it must look like one of ours.
    named = [(it.metadata or {}).get(METADATA_KEY), it.client_reference_id]
    visits = [v for v in named if isinstance(v, str) and len(v) == 32 and WELL_FORMED.fullmatch(v)]
    return Notice(
        it.payment_intent or (None if checkout else it.id),
        visits[0] if visits else None,
        it.customer,
        (it.currency or "").upper(),
        it.amount_total or it.amount_received or it.amount or 0,
        it.amount_refunded,
        status,
    )


def in_units(amount: int, currency: str) -> float:
    return amount / 10.0 ** DECIMALS.get(currency, 2)
