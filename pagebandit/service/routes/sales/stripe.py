"""Payments and refunds that Stripe reports, and each site's secret for them."""

import time
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.experiment.definition import DEFAULT_SITE
from pagebandit.model.ids import WELL_FORMED, experiment_of, parse_visit_id, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.refusals import cause_of, experiments_named
from pagebandit.model.web.stripe import Message, check_signature, read_notice
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.events.refused import concerned
from pagebandit.service.routes.operations import Done
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.routes.sales.convert import Recorded
from pagebandit.service.routes.sales.refused_sales import text_of
from pagebandit.service.state import Service
from pagebandit.store.traffic import payments

LARGEST_MESSAGE = 512 * 1024


class StripeSecret(Struct, frozen=True, forbid_unknown_fields=True):
    secret: Annotated[str | None, Meta(description="It begins with whsec_. Null removes it.")]


read_message, read_secret = body_reader(Message), body_reader(StripeSecret)


def _count(service: Service, site: str, text: str, cause: str) -> None:
    for number in concerned(service.catalog, text, site, site):
        service.dropped.add((number, "refused", cause))


def _count_refused(
    service: Service, request: Request, caller: Caller, refusal: Refusal, path: Mapping[str, str]
) -> None:
    if "stripe-signature" in request.headers:  # anything else is not even meant to be Stripe's
        _count(service, path.get("site", DEFAULT_SITE), text_of(request), cause_of(refusal))


WEBHOOK = {
    "body": Message,
    "answer": Recorded,
    "largest_body": LARGEST_MESSAGE,
    "on_refusal": _count_refused,
}


@route("POST", "/v1/stripe/<site>", Access.OPEN, **WEBHOOK)
@route("POST", "/v1/stripe", Access.OPEN, **WEBHOOK)
async def stripe(
    service: Service, request: Request, caller: Caller, site: str = DEFAULT_SITE
) -> Recorded:
    """A site's Stripe webhook, checked by its signature. Without a name, the site is `default`."""
    # During an outage the message is refused, not spooled, since Stripe retries for three days.
    service.breaker.check()
    secrets, signature = await _secrets(service, site), request.headers.get("stripe-signature", "")
    check_signature(secrets, signature, request.body, time.time())
    message, catalog = read_message(request), service.catalog
    await catalog.refresh()
    if message.thin:
        _count(service, site, "", "thin_event")
        return Recorded(0)
    if not (notice := read_notice(message)):
        return Recorded(0)
    visits = [visit for text in notice.references if (visit := _visit(service, site, text))]
    customer = visitor_hash(catalog.secret, notice.customer) if notice.customer else None
    async with service.recorder.writer.orders(site) as orders:
        counted = await orders.add_payment(notice, visits, customer)
    service.recorder.count((number, "") for number in counted)
    return Recorded(len(counted))


async def _secrets(service: Service, site: str) -> str:
    """A site without a secret gets the same refusal as one that does not exist."""
    stored = await service.stripe_secrets.submit(site) if site.isprintable() else None
    given = service.settings.stripe_secret if site == DEFAULT_SITE else None
    if not (stored or given):
        problem = "this site has no signing secret; set it with `pagebandit stripe SITE`"
        raise Refusal(problem, "Stripe-Signature", 404)
    return f"{stored or ''},{given or ''}"


def _visit(service: Service, site: str, reference: str) -> bytes | None:
    """Shops also put ids of their own in a checkout's reference, and those are passed over."""
    if WELL_FORMED.fullmatch(reference):
        live = service.catalog.by_id.get(experiment_of(visit := parse_visit_id(reference)))
        if live and live.experiment.definition.site == site:
            return visit
    for live in map(service.catalog.by_id.get, experiments_named(reference)):
        # The reference begins like one of this experiment's visit ids, so it was damaged.
        if live and live.experiment.definition.site == site:
            service.dropped.add((live.id, "refused", "visit"))
    return None


@route("POST", "/v1/sites/<site>/stripe", Access.SITE_ADMIN, body=StripeSecret, answer=Done)
async def set_stripe_secret(service: Service, request: Request, caller: Caller, site: str) -> Done:
    """Sets the signing secret of the site's Stripe webhook. It is never shown again."""
    return Done(await payments.set_secret(service.database, site, read_secret(request).secret))
