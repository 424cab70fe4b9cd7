"""Stripe's webhooks: their signature, and what each says about a payment."""

import hmac
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from pagebandit.model.credit.events import Status
from pagebandit.model.refusal import Refusal

TOLERANCE = 300  # seconds; Stripe signs each retry afresh, so an older signature is a replay
METADATA_KEY = "pagebandit_visit"
# Stripe's amounts are in hundredths, except in these currencies.
DECIMALS = {
    **dict.fromkeys(("BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA"), 0),
    **dict.fromkeys(("PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"), 0),
    **dict.fromkeys(("BHD", "JOD", "KWD", "OMR", "TND"), 3),
}
# The kinds of message that are read, to which a user subscribes the webhook.
KINDS = (
    "checkout.session.completed",
    "checkout.session.async_payment_succeeded",
    "checkout.session.async_payment_failed",
    "payment_intent.succeeded",
    "payment_intent.canceled",
    "charge.refunded",
    "charge.dispute.closed",
)
# Before this version of the API, the part of an authorisation that was not captured counted
# towards `amount_refunded`.
BASIL = "2025-03-31"
# A dispute of this share is of the whole payment, since exchange rates move its amount.
WHOLE_DISPUTE = 0.9
Id = Annotated[str, Meta(pattern=r"^\w{1,200}$")]
Amount = Annotated[int, Meta(ge=0, le=10**12)]
Moment = Annotated[float, Meta(ge=0, le=2**33)]


class Message(Struct, frozen=True):
    """One of Stripe's events."""

    type: str
    data: dict[str, Any] | None = None
    object: str = "event"
    livemode: bool = True
    created: Moment | str | None = None  # a thin event's is text
    api_version: str | None = None

    @property
    def thin(self) -> bool:
        """A thin event only points to its object, which we have no API key to fetch."""
        return self.data is None or self.object == "v2.core.event"


class Subject(Struct, frozen=True):
    """The fields that are read of a checkout session, a payment intent, a charge or a dispute."""

    id: Id
    payment_intent: Id | None = None
    customer: Id | None = None
    customer_account: Id | None = None  # in place of `customer`, where an Account is the buyer
    client_reference_id: str | None = None
    metadata: dict[str, Any] | None = None
    created: Moment | None = None
    mode: str | None = None
    status: str | None = None
    payment_status: str | None = None
    currency: Annotated[str, Meta(pattern="^[A-Za-z]{3}$", max_length=3)] | None = None
    amount: Amount | None = None
    amount_total: Amount | None = None
    amount_received: Amount | None = None
    amount_captured: Amount | None = None
    amount_refunded: Amount = 0
    refunded: bool = False


class Notice(Struct, frozen=True, kw_only=True):
    """What one message says of a payment."""

    payment: str | None  # None for a checkout that only ties its customer to a visit
    references: list[str]  # what may be visit ids: the metadata's, and the checkout's reference
    customer: str | None
    currency: str | None
    test: bool
    status: Status
    amount: int | None = None  # in the smallest unit: what is left of it, by this message
    disputed: int = 0  # what a lost dispute took back of that
    happened: float | None = None
    # A payment counts only once a message has announced it. A reversal alone may be of a purchase
    # that was never finished, or that is older than the webhook.
    announces: bool = False


def check_secrets(text: str) -> str:
    """There may be several, separated by commas, since test mode has a secret of its own."""
    if not re.fullmatch(r"whsec_[!-+\--~]{1,200}(, ?whsec_[!-+\--~]{1,200}){0,4}", text.strip()):
        raise Refusal("must be the webhook's signing secret, which begins with whsec_", "secret")
    return text.strip()


def check_signature(secrets: str, header: str, body: bytes, now: float) -> None:
    pairs = [part.strip().partition("=")[::2] for part in header.split(",")]
    time = dict(pairs).get("t", "")
    if time.isascii() and time.isdigit() and len(time) < 12:
        theirs = [text for scheme, text in pairs if scheme == "v1" and text.isascii()]
        for secret in filter(None, map(str.strip, secrets.split(","))):
            ours = hmac.digest(secret.encode(), f"{time}.".encode() + body, "sha256").hex()
            if any(hmac.compare_digest(ours, text) for text in theirs):
                if abs(now - int(time)) > TOLERANCE:
                    raise Refusal("is over five minutes old; check the clock", "Stripe-Signature")
                return
    raise Refusal("does not match this site's signing secret", "Stripe-Signature")


def read_notice(message: Message) -> Notice | None:
    """None for a message that says nothing about a payment."""
    if message.type not in KINDS:
        return None
    try:
        it = msgspec.convert((message.data or {}).get("object"), Subject)
    except msgspec.ValidationError as error:
        raise Refusal.of_invalid(error, "data.object") from None
    said: dict[str, Any] = {"payment": it.payment_intent or it.id}
    sent = None if isinstance(message.created, str) else message.created
    paid = {"announces": True, "happened": sent or it.created}
    match message.type:
        case "checkout.session.async_payment_failed":
            said |= {"payment": it.payment_intent, "status": Status.rejected}
        case "payment_intent.canceled":
            said |= {"status": Status.rejected}
        case "payment_intent.succeeded":
            said |= paid | {"amount": it.amount_received or it.amount, "status": Status.approved}
        case "charge.refunded":
            left = _left_after_refunds(it, message.api_version)
            status = Status.approved if left else Status.refunded
            said |= {"amount": left, "happened": it.created, "status": status}
        case "charge.dispute.closed":
            if it.status != "lost":
                return None
            status = Status.pending if it.amount else Status.refunded
            said |= {"disputed": it.amount or 0, "status": status}
        case _:
            status = Status.pending if it.payment_status == "unpaid" else Status.approved
            said |= paid | {"payment": _paid_by(it), "amount": it.amount_total, "status": status}
    named = (it.metadata or {}).get(METADATA_KEY), it.client_reference_id
    return Notice(
        references=[text for text in named if isinstance(text, str)],
        customer=it.customer or it.customer_account,
        currency=it.currency and it.currency.upper(),
        test=not message.livemode,
        **said,
    )


def _paid_by(checkout: Subject) -> str | None:
    """The id of a checkout's payment.

    A free trial or a free order has no payment, so the checkout stands for one. A subscription is
    paid through invoices, whose payments name only the customer. Saving a card buys nothing.
    """
    free = checkout.amount_total == 0 or checkout.payment_status == "no_payment_required"
    return checkout.payment_intent or (checkout.id if free and checkout.mode != "setup" else None)


def _left_after_refunds(charge: Subject, api_version: str | None) -> int:
    if charge.refunded:
        return 0
    authorised = charge.amount or 0
    captured = authorised if charge.amount_captured is None else charge.amount_captured
    whole = authorised if (api_version or BASIL) < BASIL else captured
    return max(0, min(captured, whole - charge.amount_refunded))


def after_dispute(amount: int | None, disputed: int, status: int) -> tuple[int | None, int]:
    """A payment's amount and status, once a lost dispute has taken back all or part of it."""
    if not disputed:
        return amount, status
    if amount is None or disputed >= WHOLE_DISPUTE * amount:
        return amount, max(status, Status.refunded)
    return amount - disputed, status


def in_units(amount: int | None, currency: str | None) -> float | None:
    return None if amount is None else amount / 10.0 ** DECIMALS.get(currency or "", 2)
