"""Sales that an affiliate network reports."""

import time
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace
from sanic import Request

from pagebandit.model.web.postbacks import read_postback, reversed_sale
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.events.recorder import event_call
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.routes.sales.convert import Recorded
from pagebandit.service.routes.sales.refused_sales import count_refused
from pagebandit.service.state import Service


class Postback(Struct, frozen=True, kw_only=True):
    """The usual names. A key may map others, and a POST may send them as a form or as JSON."""

    key: str
    visit: Annotated[str, Meta(description="Also subid, sub_id, clickid or click_id.")]
    value: Annotated[str, Meta(description="Also payout or amount.")] = ""
    id: Annotated[str, Meta(description="Also txid, tid or transaction_id.")] = ""
    status: Annotated[str, Meta(description="Pending, approved, rejected or refunded.")] = ""
    event: str = ""
    currency: str = ""


read_json = body_reader(dict[str, object])
POSTBACK = {"query": Postback, "answer": Recorded, "scoped": True, "on_refusal": count_refused}


@route("GET", "/v1/postback", Access.POSTBACK, **POSTBACK)
@route("POST", "/v1/postback", Access.POSTBACK, **POSTBACK)
async def postback(service: Service, request: Request, caller: Caller) -> Recorded:
    """Adds or updates a sale, in whichever experiment made the visit. It is safe to send twice."""
    key, record = caller.key, partial(service.recorder.record, keyed=True, site=caller.site)
    names, statuses = (key.parameters, key.statuses) if key else ({}, {})
    fields, taken_back = read_postback(_parameters(request), names, statuses, time.time())
    call = event_call(fields)
    if taken_back and call.visit:
        sent = await service.recorder.sent_for(call.visit)
        sales = [(event.slot.id, event.value, event.status) for event in sent]
        if (sale := reversed_sale(str(call.id or ""), taken_back, sales)) != (call.id or ""):
            # The reversal is also stored under its own id, by which a retry of it is known.
            await record(replace(call, id=sale))
    return Recorded(await record(call))


def _parameters(request: Request) -> dict[str, str]:
    sent = {name: values[-1] for name, values in request.args.items()}
    if request.body.lstrip().startswith(b"{"):
        return sent | {
            name: value if isinstance(value, str) else msgspec.json.encode(value).decode()
            for name, value in read_json(request).items()
            if value is not None
        }
    if request.body:
        sent.update((name, values[-1]) for name, values in (request.form or {}).items())
    return sent
