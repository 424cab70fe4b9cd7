"""Which page should this visitor see?"""

import os
import time
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace
from sanic import Request

from pagebandit.model.ids import UNCOUNTED, parse_visit_id, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.automatic import Arrival
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.decide.assignment import Placed
from pagebandit.service.decide.explanation import ByVariant, explain
from pagebandit.service.decide.forcing import Forced, forced_by, previewed
from pagebandit.service.decide.proposals import Ask
from pagebandit.service.events.recorder import Identifier
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.routes.visits.refused_visits import count_left_out
from pagebandit.service.snippet.frontend import frontend_of
from pagebandit.service.state import Service
from pagebandit.service.visitors.agents import LONGEST_AGENT, kind_of

KEYLESS = Caller.KEYLESS
LONGEST_ADDRESS = 64


class DecideCall(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, gc=False):
    visitor: Annotated[Identifier, Meta(description="Your id for them; made up if absent.")] = None
    context: dict[str, Any] | None = None
    explain: Annotated[bool, Meta(description="With a key: add probabilities and rates.")] = False
    confirm: Annotated[bool, Meta(description="Count it only once it is displayed.")] = False
    step: Annotated[str | None, Meta(description="Of a funnel; by default its first.")] = None
    after: Annotated[str | None, Meta(description="An earlier step's visit, to go on from.")] = None
    user_agent: Annotated[str | None, Meta(description="The visitor's, from a server.")] = None
    address: Annotated[
        str, Meta(max_length=LONGEST_ADDRESS, description="Likewise, for `country`.")
    ] = ""
    accept_language: Annotated[str, Meta(description="Likewise, for `language`.")] = ""
    arrival: Arrival | None = None
    edits: Annotated[bool, Meta(description="The snippet's: add what to change.")] = False
    preview: Forced | None = None
    preview_link: Annotated[
        str,
        Meta(max_length=8000, description="The query string of a preview link, from a server."),
    ] = ""


class Decision(Struct, frozen=True, gc=False):
    visit: str
    visitor: str
    group: str
    variants: dict[str, str]
    values: dict[str, Any]
    edits: dict[str, Any] | UnsetType = UNSET  # for the snippet alone
    probabilities: ByVariant | UnsetType = UNSET
    rates: ByVariant | UnsetType | None = UNSET
    rate: float | UnsetType | None = UNSET
    spend: float | UnsetType | None = UNSET


read_call = body_reader(DecideCall)
DECIDE = {"body": DecideCall, "answer": Decision, "on_refusal": count_left_out}


@route("POST", "/v1/experiments/<name>/decide", Access.KEYLESS, **DECIDE)
async def decide(
    service: Service, request: Request, caller: Caller, name: str, call: DecideCall | None = None
) -> Decision:
    """Gives a visitor their page. A returning visitor gets the same one while their visit lasts."""
    call, catalog, keyed = call or read_call(request), service.catalog, caller is not KEYLESS
    if call.explain and not keyed:
        raise Refusal("needs a key", "explain", 401)
    live = catalog.by_name.get(name) or await catalog.named(name)
    frontend, step, sent = frontend_of(live), live.step(call.step), call.context or {}
    if frontend.origins and not keyed:
        frontend.check_origin(request.headers.get("origin"))
    if keyed or call.user_agent:
        agent, own = (call.user_agent or "")[:LONGEST_AGENT], None
        crawler = bool(agent) and kind_of(agent) != "browser"
    else:
        # Scripts and servers call too, so a tool is a visitor unless it poses as the snippet.
        agent, own = request.headers.get("user-agent", "")[:LONGEST_AGENT], request
        crawler = kind_of(agent) != "browser" if call.edits else kind_of(agent) == "crawler"
    context = frontend.contexts.build(
        sent, agent, call.arrival, service.countries, own, call.address, call.accept_language
    )
    visitor = os.urandom(16).hex() if call.visitor in (None, "") else str(call.visitor)
    # The link comes from the visitor, so the server's key must not stand in for its token.
    if call.preview_link:
        forced = forced_by(call.preview_link, name)
        placed = previewed(live, step, context, forced, catalog.secret)
    elif call.preview:
        placed = previewed(live, step, context, call.preview, None if keyed else catalog.secret)
    elif crawler:
        service.dropped.add((live.id, "left_out", "crawler"))
        page = live.page_for_all(step, context, time.time())
        placed = Placed(None, "crawler", page, context, live, step)
    else:
        source = None if keyed else service.source(request)
        ask = Ask(visitor_hash(catalog.secret, visitor), keyed, context, call.confirm, source)
        if call.after and call.after != UNCOUNTED:
            after = parse_visit_id(call.after, "after")
            earlier = await service.decisions.visitor_of(live, after)
            ask = replace(ask, visitor=earlier) if earlier else replace(ask, after=after)
        placed = await service.decisions.batcher(live.id, step.index).submit(ask)
    visit = placed.id.hex() if placed.id else UNCOUNTED
    edits = frontend_of(placed.live).edits(step.index, placed.page) if call.edits else UNSET
    decision = Decision(visit, visitor, placed.group, *placed.step.describe(placed.page), edits)
    if call.explain:
        why = explain(placed, time.time())
        return replace(decision, **asdict(why))
    return decision
