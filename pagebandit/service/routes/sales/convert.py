"""Conversions and other events."""

from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.ids import LONGEST_VISITOR
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.events.recorder import EventCall
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.routes.sales.refused_sales import count_refused
from pagebandit.service.state import Service


class Recorded(Struct, frozen=True, gc=False):
    stored: Annotated[int, Meta(description="In how many experiments the event is now safe.")]


class IdentifyCall(Struct, frozen=True, forbid_unknown_fields=True):
    visit: str
    visitor: Annotated[str, Meta(min_length=1, max_length=LONGEST_VISITOR)] | int


KEYLESS = Caller.KEYLESS
read_call, read_identify = body_reader(EventCall), body_reader(IdentifyCall)
CONVERT = {"body": EventCall, "answer": Recorded, "on_refusal": count_refused}


@route("POST", "/v1/experiments/<name>/convert", Access.KEYLESS, **CONVERT)
@route("POST", "/v1/convert", Access.KEYLESS, scoped=True, **CONVERT)
async def convert(
    service: Service, request: Request, caller: Caller, name: str | None = None
) -> Recorded:
    """Adds an event to a visit. It is safe to send twice.

    Without an experiment's name, a `visitor` is credited in each of one site's experiments that
    they are in.
    """
    call, catalog = read_call(request), service.catalog
    live = None if name is None else catalog.by_name.get(name) or await catalog.named(name)
    keyed, origin = caller is not KEYLESS, request.headers.get("origin")
    return Recorded(await service.recorder.record(call, keyed, live, origin, caller.site))


@route("POST", "/v1/identify", Access.SERVER, scoped=True, body=IdentifyCall, answer=Recorded)
async def identify(service: Service, request: Request, caller: Caller) -> Recorded:
    """Ties a visit to your own id for the customer, by which later events may name it."""
    call = read_identify(request)
    return Recorded(await service.recorder.identify(call.visit, str(call.visitor), caller.site))
