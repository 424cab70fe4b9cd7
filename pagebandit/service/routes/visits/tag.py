"""The tag's calls: one for all of a page's decisions, and one for what it has seen there."""

import asyncio
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import parse_qsl

from msgspec import Meta, Raw, Struct
from sanic import Request

from pagebandit.model.ids import UNCOUNTED
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.automatic import Arrival
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.events.recorder import Identifier
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.routes.visits.decide import DecideCall, decide
from pagebandit.service.routes.visits.refused_visits import count_for
from pagebandit.service.snippet.frontend import frontend_of
from pagebandit.service.snippet.observations import Observation, sightings_of
from pagebandit.service.snippet.pages import TagPage, Told, tag_page
from pagebandit.service.snippet.plans import Planned, StepPlan
from pagebandit.service.state import Service
from pagebandit.store.experiments.experiments import UNRELEASED

LONGEST_PATH = 2000


class TagCall(Struct, frozen=True, kw_only=True, gc=False):
    """Pasted tags of every later version make this call, so unknown fields are ignored."""

    tag: Annotated[str, Meta(pattern="^(site|experiment)=", description="`site=NAME`.")]
    path: Annotated[str, Meta(description="The page's path and hash route.")] = "/"
    step: str | None = None
    visitor: Identifier = None
    context: dict[str, Any] | None = None
    arrival: Arrival | None = None
    after: Annotated[list[str], Meta(max_length=200, description="Carried visits.")] = []
    preview: Annotated[str, Meta(max_length=8000)] | bool = False


class PlannedPage(Struct, frozen=True, gc=False):
    plan: Raw
    page: TagPage


class TagAnswer(Struct, frozen=True, omit_defaults=True, gc=False):
    pages: list[PlannedPage]
    error: Annotated[str | None, Meta(description="Why an experiment was left out.")] = None


class Noted(Struct, frozen=True):
    """It says nothing, since a count would tell which names a draft has."""


read_call, read_observation = body_reader(TagCall), body_reader(Observation)


def _count_left_out(
    service: Service, request: Request, caller: Caller, refusal: Refusal, path: Mapping[str, str]
) -> None:
    """For each experiment that would have given this page view a visit."""
    with suppress(Refusal):  # a call that cannot be read names no experiment
        call, now = read_call(request), time.time()
        kind, _, name = call.tag.partition("=")
        if kind != "experiment":
            served = service.plans.of_site(name, now).served
        else:
            live = service.catalog.by_name.get(name)
            served = [service.plans.of_experiment(live, now, "experiment")] if live else []
        for planned in served:
            if planned.step_at(call.path[:LONGEST_PATH], call.step):
                count_for(service, planned.live.id, refusal)


DECIDE = {"body": TagCall, "answer": TagAnswer, "on_refusal": _count_left_out}


@route("POST", "/v1/decide", Access.KEYLESS, **DECIDE)
async def decide_page(service: Service, request: Request, caller: Caller) -> TagAnswer:
    """The tag's call: a decision of each of its site's experiments that runs on this page."""
    call, now, origin = read_call(request), time.time(), request.headers.get("origin")
    path, work, error = call.path[:LONGEST_PATH], [], None
    old = call.tag.startswith("experiment=")
    for planned in await _experiments(service, call, now):
        step = planned.step_at(path, call.step)
        if not (step or old or planned.has_goal_at(path)):
            continue
        frontend = frontend_of(planned.live)
        try:
            frontend.check_origin(origin)
        except Refusal as refusal:
            service.sightings.add((planned.live.id, "origin", frontend.refused(origin or "")))
            if step:
                count_for(service, planned.live.id, refusal)
            error = str(refusal)
            continue
        service.sightings.add((planned.live.id, "old_tag" if old else "tag", ""))
        if step:
            work.append(_page(service, request, call, planned, step, now))
    # Each experiment has a batch of its own, so they wait side by side.
    results = [await work[0]] if len(work) == 1 else await asyncio.gather(*work)
    error = next((str(result) for result in results if isinstance(result, Refusal)), error)
    return TagAnswer([result for result in results if isinstance(result, PlannedPage)], error)


def _previewed(call: TagCall) -> str | None:
    return dict(parse_qsl(call.preview)).get("pb_preview") if type(call.preview) is str else None


async def _experiments(service: Service, call: TagCall, now: float) -> list[Planned]:
    """Those that the tag serves, and the one that is being previewed, which may be a draft."""
    kind, _, name = call.tag.partition("=")
    previewed = _previewed(call)
    if kind == "experiment":
        live = await service.catalog.named(name)
        planned = service.plans.of_experiment(live, now, "experiment")
        return [planned] if planned.state not in UNRELEASED or previewed == name else []
    if not service.catalog.ready:
        await service.catalog.refresh()
    site = service.plans.of_site(name, now)
    extra = site.planned(previewed, "site") if previewed else None
    return [*site.served, extra] if extra and extra not in site.served else site.served


async def _page(
    service: Service, request: Request, call: TagCall, planned: Planned, step: StepPlan, now: float
) -> PlannedPage | Refusal | None:
    """One experiment's refusal does not cost the others their pages. An overload fails them all."""
    after = next((id for id in call.after if re.fullmatch(planned.plan.ids, id)), None)
    if call.preview and _previewed(call) != planned.name:
        return _beside_preview(planned, step, now)
    # On a redirect's destination the tag only goes on with the visit that has brought the visitor.
    if step.redirected and not call.preview and not (after and planned.state == "running"):
        return None
    own = DecideCall(
        visitor=call.visitor,
        context=call.context,
        confirm=True,
        step=step.name or None,
        after=after,
        arrival=call.arrival,
        edits=True,
        preview_link=str(call.preview or ""),
    )
    try:
        made = await decide(service, request, Caller.KEYLESS, planned.name, own)
    except Refusal as refusal:
        if refusal.status in (429, 503):
            raise
        count_for(service, planned.live.id, refusal)
        return refusal
    if step.redirected and not call.preview and made.visit != after:
        return None
    told = Told(planned.name, made.visit, made.visitor, made.group, made.variants, made.values)
    page = tag_page(planned.live.experiment, step.name, told, made.edits, now)
    return PlannedPage(planned.encoded, page)


def _beside_preview(planned: Planned, step: StepPlan, now: float) -> PlannedPage:
    """A shipped page is shown as it is to all. Other experiments leave the page alone."""
    live, experiment = planned.live, planned.live.experiment
    at = live.step(step.name or None)
    page = live.page_for_all(at, experiment.context({}), now)
    edits = frontend_of(live).edits(at.index, page) if planned.state == "shipped" else {}
    told = Told(planned.name, UNCOUNTED, "", "preview", *at.describe(page))
    return PlannedPage(planned.encoded, tag_page(experiment, step.name, told, edits, now))


@route("POST", "/v1/experiments/<name>/observe", Access.KEYLESS, body=Observation, answer=Noted)
async def observe(service: Service, request: Request, caller: Caller, name: str) -> Noted:
    """The tag's call: counts what it has found on a page, for Setup, `doctor` and the report."""
    live, seen = await service.catalog.named(name), read_observation(request)
    frontend_of(live).check_origin(request.headers.get("origin"))
    old = seen.tag.startswith("experiment=")
    plan = service.plans.of_experiment(live, time.time(), "experiment" if old else "site").plan
    sighted = list(sightings_of(seen, live.experiment, plan))
    other = service.catalog.by_name.get(seen.subject) if seen.fact == "overlap" else None
    # An overlap with a known rival is not recorded, since saving the experiment reported it.
    same_site = other and other.experiment.definition.site == live.experiment.definition.site
    if same_site and seen.subject not in plan.rivals:
        sighted.append(("overlap", seen.subject))
    for kind, subject in sighted:
        service.sightings.add((live.id, kind, subject))
    return Noted()
