"""Conversions and other events."""

from typing import Annotated

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.service.access import Access, Caller
from pagebandit.service.recorder import EventCall
from pagebandit.service.route import body_reader, route
from pagebandit.service.state import Service


class Recorded(Struct, frozen=True, gc=False):
    stored: Annotated[int, Meta(description="In how many experiments the event is now safe.")]


read_call = body_reader(EventCall)


@route("POST", "/v1/experiments/<name>/convert", Access.KEYLESS, body=EventCall, answer=Recorded)
@route("POST", "/v1/convert", Access.KEYLESS, body=EventCall, answer=Recorded)
async def convert(
    service: Service, request: Request, caller: Caller, name: str | None = None
) -> Recorded:
    """Adds an event to a visit. It is safe to send twice.

    Without an experiment's name, a `visitor` is credited in every experiment that they are in.
    """
    call, catalog = read_call(request), service.catalog
    live = None if name is None else catalog.by_name.get(name) or await catalog.named(name)
    return Recorded(await service.recorder.record(call, caller is not Caller.KEYLESS, live))
