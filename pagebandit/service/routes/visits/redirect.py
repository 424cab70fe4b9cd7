"""Redirect tests: one URL that sends each visitor on to one of the experiment's own."""

import os
import re
import time
from contextlib import suppress
from typing import Any

from sanic import HTTPResponse, Request

from pagebandit.model.experiment.context import CLEANERS
from pagebandit.model.ids import UNCOUNTED, visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.model.web.automatic import Arrival
from pagebandit.model.web.links import with_query
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.decide.forcing import forced_by, previewed
from pagebandit.service.decide.proposals import Ask
from pagebandit.service.routes.route import route
from pagebandit.service.routes.visits.refused_visits import count_left_out
from pagebandit.service.snippet.frontend import frontend_of
from pagebandit.service.state import Service
from pagebandit.service.visitors.agents import LONGEST_AGENT, kind_of
from pagebandit.store.postgres.database import Unavailable

COOKIE = "pagebandit_visitor"
OWN_COOKIE = re.compile(rf"\b{COOKIE}=([0-9a-f]{{32}})\b")
COOKIE_SECONDS = 180 * DAY
# How browsers say that they are loading a link which nobody has clicked yet.
PURPOSE_HEADERS = ("sec-purpose", "purpose", "x-moz", "x-purpose")
SPECULATIVE = re.compile("prefetch|preview")


@route("GET", "/go/<name>", Access.KEYLESS, on_refusal=count_left_out)
@route("HEAD", "/go/<name>", Access.KEYLESS, listed=False)
async def redirect(service: Service, request: Request, caller: Caller, name: str) -> HTTPResponse:
    """Answers 302 with the visitor's URL, the query string kept and `{visit}` filled in."""
    live = service.catalog.by_name.get(name) or await service.catalog.named(name)
    experiment, headers = live.experiment, request.headers
    if not (settings := experiment.definition.redirect):
        raise Refusal(f"{name} has no `redirect` in its file", "experiment", 404)
    if any(SPECULATIVE.search(headers.get(header, "")) for header in PURPOSE_HEADERS):
        # A browser would use any other answer for the real click, which then could not be counted.
        return HTTPResponse(status=503, content_type="text/plain")
    step = live.step(experiment.definition.features[settings.feature].step)
    agent = headers.get("user-agent", "")[:LONGEST_AGENT]
    cookie = settings.cookie and OWN_COOKIE.search(headers.get("cookie", ""))
    visitor = cookie[1] if cookie else os.urandom(16).hex()
    contexts, sent = frontend_of(live).contexts, dict[str, Any]()
    if "returning" in contexts.automatic:
        sent["returning"] = bool(cookie) if settings.cookie else None
    for field, kind in experiment.definition.context.items():
        if field in request.args:
            with suppress(Refusal):  # a mistyped link must still lead somewhere
                sent[field] = CLEANERS[kind](request.args.get(field), field)
    arrival = Arrival(query=request.query_string, referrer=headers.get("referer", ""))
    context, placed = contexts.build(sent, agent, arrival, service.countries, request), None
    if request.args.get("pb_preview", "off") != "off":
        forced = forced_by(request.query_string, name)
        placed = previewed(live, step, context, forced, service.catalog.secret)
    elif request.method == "GET" and kind_of(agent) == "browser":
        ask = Ask(
            visitor_hash(service.catalog.secret, visitor),
            False,
            context,
            source=service.source(request),
        )
        try:
            placed = await service.decisions.batcher(live.id, step.index).submit(ask)
        except (Unavailable, Refusal):  # no outage or overload may lose a paid click
            service.dropped.add((live.id, "left_out", "unavailable"))
    elif request.method == "GET":
        service.dropped.add((live.id, "left_out", "crawler"))
    page = placed.page if placed else live.page_for_all(step, context, time.time())
    url = (placed.step if placed else step).describe(page)[1][settings.feature]
    visit = placed.id.hex() if placed and placed.id else UNCOUNTED
    definition = experiment.definition
    if "{visit}" not in url and (definition.goals or len(definition.features) > 1):
        url = with_query(url, f"pb_visit={visit}")  # the tag on the destination needs it
    answer = {"location": with_query(url.replace("{visit}", visit), request.query_string)}
    if settings.cookie and visit != UNCOUNTED:
        secure = "; Secure" if (service.settings.public_url or "").startswith("https:") else ""
        answer["set-cookie"] = (
            f"{COOKIE}={visitor}; Max-Age={COOKIE_SECONDS}; HttpOnly; SameSite=Lax{secure}"
        )
    return HTTPResponse(status=302, headers=answer, content_type="text/plain")
