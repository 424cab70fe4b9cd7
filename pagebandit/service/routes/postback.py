"""Sales that an affiliate network reports."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.ids import WELL_FORMED, experiment_of, parse_visit_id
from pagebandit.model.web.postbacks import Unexpanded, read_postback
from pagebandit.service.auth.access import Access, Caller, postback_key
from pagebandit.service.events.recorder import event_call
from pagebandit.service.http.route import body_reader, route
from pagebandit.service.routes.convert import Recorded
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


@route("GET", "/v1/postback", Access.POSTBACK, query=Postback, answer=Recorded)
@route("POST", "/v1/postback", Access.POSTBACK, query=Postback, answer=Recorded)
async def postback(service: Service, request: Request, caller: Caller) -> Recorded:
    """Adds or updates a sale, in whichever experiment made the visit. It is safe to send twice."""
    key = service.gate.keyring.find(postback_key(request) or "")
    names, statuses = (key.parameters, key.statuses) if key else ({}, {})
    try:
        event = read_postback(_parameters(request), names, statuses)
    except Unexpanded as error:
        known = WELL_FORMED.fullmatch(error.visit) and experiment_of(parse_visit_id(error.visit))
        experiment = known if known and known in service.catalog.by_id else 0
        service.faults.add((experiment, "macro", error.parameter))
        raise
    return Recorded(await service.recorder.record(event_call(event), keyed=True))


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
