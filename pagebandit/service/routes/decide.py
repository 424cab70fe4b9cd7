"""Which page should this visitor see?"""

import os
import time
from hmac import compare_digest
from typing import Annotated, Any
from urllib.parse import parse_qsl

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict, replace
from sanic import Request

from pagebandit.model.experiment.context import Context
from pagebandit.model.ids import UNCOUNTED, parse_visit_id, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.automatic import Arrival
from pagebandit.model.web.links import preview_token
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.decide.assignment import Placed
from pagebandit.service.decide.explanation import ByVariant, explain
from pagebandit.service.decide.live import Live, Step
from pagebandit.service.decide.proposals import Ask
from pagebandit.service.events.recorder import Identifier
from pagebandit.service.http.route import body_reader, route
from pagebandit.service.snippet.sites import site_of
from pagebandit.service.state import Service
from pagebandit.service.visitors.agents import LONGEST_AGENT, kind_of
from pagebandit.service.visitors.traits import automatic_context

KEYLESS = Caller.KEYLESS


class Forced(Struct, frozen=True, forbid_unknown_fields=True):
    """A page to show whatever the policy says. Nothing is stored or counted."""

    variants: dict[str, str] = {}
    token: Annotated[str | None, Meta(description="For a page that the rules withhold.")] = None


class DecideCall(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True, gc=False):
    visitor: Annotated[Identifier, Meta(description="Your id for them; made up if absent.")] = None
    context: dict[str, Any] | None = None
    explain: Annotated[bool, Meta(description="With a key: add probabilities and rates.")] = False
    confirm: Annotated[bool, Meta(description="Count it only once it is displayed.")] = False
    step: Annotated[str | None, Meta(description="Of a funnel; by default its first.")] = None
    after: Annotated[str | None, Meta(description="An earlier step's visit, to go on from.")] = None
    user_agent: Annotated[str | None, Meta(description="The visitor's, from a server.")] = None
    address: Annotated[str, Meta(max_length=64, description="Likewise, for `country`.")] = ""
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


@route("POST", "/v1/experiments/<name>/decide", Access.KEYLESS, body=DecideCall, answer=Decision)
async def decide(
    service: Service, request: Request, caller: Caller, name: str, call: DecideCall | None = None
) -> Decision:
    """Gives a visitor their page. A returning visitor gets the same visit and page again."""
    call, catalog, keyed = call or read_call(request), service.catalog, caller is not KEYLESS
    if call.explain and not keyed:
        raise Refusal("needs a key", "explain", 401)
    live = catalog.by_name.get(name) or await catalog.named(name)
    site, step, sent = site_of(live), live.step(call.step), call.context or {}
    if site.origins and not keyed:
        site.check_origin(request.headers.get("origin"))
    if keyed or call.user_agent:
        agent, own = (call.user_agent or "")[:LONGEST_AGENT], None
        crawler = bool(agent) and kind_of(agent) != "browser"
    else:
        # Scripts and servers call too, so a tool is a visitor unless it poses as the snippet.
        agent, own = request.headers.get("user-agent", "")[:LONGEST_AGENT], request
        crawler = kind_of(agent) != "browser" if call.edits else kind_of(agent) == "crawler"
    if own and call.arrival and not sent and "country" not in site.automatic:
        language = own.headers.get("accept-language", "")[:8]
        context = site.browser_context(agent, language, call.arrival)
    else:
        if wanted := site.automatic and site.automatic.difference(sent):
            known = automatic_context(
                wanted,
                service.countries,
                agent,
                call.arrival,
                own,
                call.address,
                call.accept_language,
            )
            sent = {field: known.get(field) for field in wanted} | sent
        context = live.experiment.context(sent)
    visitor = os.urandom(16).hex() if call.visitor in (None, "") else str(call.visitor)
    if call.preview_link:  # the visitor wrote it, so the server's key must not vouch for it
        forced = _forced_by(call.preview_link, name)
        placed = _previewed(live, step, context, forced, catalog.secret)
    elif call.preview:
        placed = _previewed(live, step, context, call.preview, None if keyed else catalog.secret)
    elif crawler:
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
    edits = site_of(placed.live).edits(step.index, placed.page) if call.edits else UNSET
    decision = Decision(visit, visitor, placed.group, *placed.step.describe(placed.page), edits)
    if call.explain:
        why = explain(placed, time.time())
        return replace(decision, **asdict(why))
    return decision


def _forced_by(link: str, experiment: str) -> Forced:
    """A preview of another experiment shows this one's control page."""
    query = dict(parse_qsl(link.lstrip("?")))
    if query.get("pb_preview") != experiment:
        return Forced()
    variants = {key.removeprefix("pb."): v for key, v in query.items() if key.startswith("pb.")}
    return Forced(variants, query.get("pb_token"))


def _previewed(
    live: Live, step: Step, context: Context, forced: Forced, secret: bytes | None
) -> Placed:
    """Anyone may see a page that they could have been given. A keyed caller has no `secret`."""
    page = live.experiment.page(forced.variants, "preview.variants").tobytes()
    if secret is not None and not step.still_allowed(page, context, time.time()):
        token = preview_token(secret, live.experiment.name)
        if not compare_digest((forced.token or "").encode(), token.encode()):
            raise Refusal(
                "the rules withhold this page; get its link from `pagebandit preview-link`",
                "preview.token",
                403,
            )
    return Placed(None, "preview", page, context, live, step)
