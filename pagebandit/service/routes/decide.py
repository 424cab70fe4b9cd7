"""Which page should this visitor see?"""

import os
import time
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace
from sanic import Request

from pagebandit.model.ids import UNCOUNTED, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.service.access import Access, Caller
from pagebandit.service.explanation import ByVariant, explain
from pagebandit.service.proposals import Ask
from pagebandit.service.recorder import Identifier
from pagebandit.service.route import body_reader, route
from pagebandit.service.state import Service


class DecideCall(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, gc=False):
    visitor: Annotated[Identifier, Meta(description="Your id for them; made up if absent.")] = None
    context: dict[str, Any] | None = None
    explain: Annotated[bool, Meta(description="With a key: add probabilities and rates.")] = False
    confirm: Annotated[bool, Meta(description="Count it only once it is displayed.")] = False
    step: Annotated[str | None, Meta(description="Of a funnel; by default its first.")] = None
    after: Annotated[str | None, Meta(description="An earlier step's visit, to go on from.")] = None


class Decision(Struct, frozen=True, gc=False):
    visit: str
    visitor: str
    group: str
    variants: dict[str, str]
    values: dict[str, Any]
    probabilities: ByVariant | UnsetType = UNSET
    rates: ByVariant | UnsetType | None = UNSET
    rate: float | UnsetType | None = UNSET
    spend: float | UnsetType | None = UNSET


read_call = body_reader(DecideCall)


@route("POST", "/v1/experiments/<name>/decide", Access.KEYLESS, body=DecideCall, answer=Decision)
async def decide(service: Service, request: Request, caller: Caller, name: str) -> Decision:
    """Gives a visitor their page. A returning visitor gets the same visit and page again."""
    call, catalog, keyed = read_call(request), service.catalog, caller is not Caller.KEYLESS
    if call.explain and not keyed:
        raise Refusal("needs a key", "explain", 401)
    live = catalog.by_name.get(name) or await catalog.named(name)
    visitor = os.urandom(16).hex() if call.visitor in (None, "") else str(call.visitor)
    context = live.experiment.context(call.context or {})
    known = call.after and await service.decisions.visitor_of(live, call.after)
    ask = Ask(known or visitor_hash(catalog.secret, visitor), keyed, context, call.confirm)
    placed = await service.decisions.batcher(live.id, live.step(call.step).index).submit(ask)
    visit = placed.id.hex() if placed.id else UNCOUNTED
    decision = Decision(visit, visitor, placed.group, *placed.step.describe(placed.page))
    if call.explain:
        why = explain(placed, time.time())
        return replace(decision, **asdict(why))
    return decision
