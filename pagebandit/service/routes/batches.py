"""Many recipients, or many events, in one call."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct
from sanic import Request

from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.decide import batches
from pagebandit.service.decide.batches import Batch, Roster
from pagebandit.service.events import uploads
from pagebandit.service.events.recorder import EventCall, Identifier
from pagebandit.service.events.uploads import Uploaded
from pagebandit.service.routes.route import body_reader, json_reader, route
from pagebandit.service.routes.sales.refused_sales import count_refused
from pagebandit.service.state import Service

MOST_ROWS = 200_000
LARGEST_BATCH = 64 * 1024 * 1024
Rows = Annotated[list[Raw], Meta(max_length=MOST_ROWS)]  # decoded one at a time, to spare memory


class Recipient(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    visitor: Identifier
    context: dict[str, Any] | None = None


class AssignCall(Struct, frozen=True, forbid_unknown_fields=True):
    recipients: Annotated[Rows, Meta(description='Each is {"visitor": ..., "context": {...}}.')]
    balance: Annotated[list[str], Meta(description="Context fields to balance groups on.")] = []
    step: Annotated[str | None, Meta(description="Of a funnel; by default its first.")] = None
    confirm: Annotated[bool, Meta(description="Count each only after a `display` event.")] = False


class UploadCall(Struct, frozen=True, forbid_unknown_fields=True):
    events: Annotated[Rows, Meta(description="Each is a body of `convert`.")]


read_assign, read_upload = body_reader(AssignCall), body_reader(UploadCall)
read_recipient, read_event = json_reader(Recipient), json_reader(EventCall)
ASSIGN = {"body": AssignCall, "answer": Batch, "largest_body": LARGEST_BATCH}
UPLOAD = {
    "body": UploadCall,
    "answer": Uploaded,
    "largest_body": LARGEST_BATCH,
    "on_refusal": count_refused,
}


@route("POST", "/v1/experiments/<name>/assign", Access.SERVER, **ASSIGN)
async def assign(service: Service, request: Request, caller: Caller, name: str) -> Batch:
    """Gives each recipient a page. If one of them is refused, nothing is stored."""
    call, live = read_assign(request), await service.catalog.named(name)
    roster, recipients = Roster(live.experiment, call.balance), map(read_recipient, call.recipients)
    await roster.read(((r.visitor, r.context or {}) for r in recipients), "recipients[{}]".format)
    call.recipients.clear()
    request.body = b""
    secret = service.catalog.secret
    return await batches.assign(service.decisions, live, secret, roster, call.step, call.confirm)


@route("POST", "/v1/experiments/<name>/upload", Access.SERVER, **UPLOAD)
@route("POST", "/v1/upload", Access.SERVER, scoped=True, **UPLOAD)
async def upload(
    service: Service, request: Request, caller: Caller, name: str | None = None
) -> Uploaded:
    """Stores many events, and lists those that were refused. It is safe to send twice."""
    live = None if name is None else await service.catalog.named(name)
    rows = read_upload(request).events
    return await uploads.upload(service.recorder, rows, read_event, live, caller.site)
