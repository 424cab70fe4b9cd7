"""The launch check of a draft, and what the page beside it reports."""

import math
import time
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import replace
from sanic import Request

from pagebandit.model.editing import launch
from pagebandit.model.editing.phrases import goal_text, rule_text
from pagebandit.model.experiment.definition import MOST_BYTES, Definition
from pagebandit.model.experiment.element_edits import edits_of
from pagebandit.model.experiment.paths import matches, on_paths, tested_pattern
from pagebandit.model.experiment.targeting import allows_origin, is_url
from pagebandit.model.times import DAY
from pagebandit.model.web import links
from pagebandit.model.web.overlap import overlaps, selectors_at
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard.editing.traffic import traffic_for
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.looks import page_of
from pagebandit.service.dashboard.rendering import HOME, View, page
from pagebandit.service.routes.operations import Done
from pagebandit.service.routes.route import body_reader, read_query, route
from pagebandit.service.state import Service
from pagebandit.store.experiments import sightings

LIVE_STATES = ("running", "scheduled", "shipped")
LONG_WAIT = 60 * DAY


class TrafficQuery(Struct, frozen=True):
    daily: Annotated[float, Meta(ge=1, le=1e9)] | None = None
    percent: Annotated[float, Meta(ge=0.001, le=99)] | None = None  # of them convert


class SeenPage(Struct, frozen=True, forbid_unknown_fields=True):
    address: str
    selectors: set[str]  # those that matched there
    variants: set[str]  # the appearances of those that were shown there


class SeenCall(Struct, frozen=True, forbid_unknown_fields=True):
    pages: Annotated[list[SeenPage], Meta(max_length=200)]


read_seen = body_reader(SeenCall)


@page(EXPERIMENT + "/launch", Access.VIEWER)
async def launch_page(service: Service, request: Request, name: str) -> View:
    live, asked = await current(service, name), read_query(request, TrafficQuery)
    definition = live.experiment.definition
    seen = await sightings.read(service.database, live.entry)
    known = await traffic_for(service, live.experiment)
    daily = asked.daily or (known and math.ceil(known.daily))
    percent = asked.percent or (known and known.rate and min(99, round(100 * known.rate, 3)))
    waits = {
        lift: launch.seconds_to_answer(definition, daily, percent / 100, lift)
        for lift in launch.LIFTS
        if daily and percent and definition.traffic
    }
    rivals = [
        other.experiment.definition
        for other in service.catalog.by_id.values()
        if other.entry.state_at(time.time()) in LIVE_STATES
    ]
    token = live.entry.preview_token(service.catalog.secret)
    view = view_of(
        service,
        live,
        "launch",
        site=definition.site,
        page_address=page_of(definition),
        seen=seen,
        selectors=launch.to_find(definition),
        goals_not_found=launch.goals_not_found(definition, seen.found),
        appearances=launch.to_preview(definition),
        overlaps=overlaps(definition, rivals),
        known=known,
        daily=daily,
        percent=percent,
        waits=waits,
        now=time.time(),
        long_wait=LONG_WAIT,
        token=token,
        links=links,
        edits_of=edits_of,
        goal_text=goal_text,
        rule_text=rule_text,
    )
    return replace(view, shows_site=True)


@route(
    "POST", HOME + EXPERIMENT + "/sightings", Access.EDITOR, listed=False, largest_body=MOST_BYTES
)
async def note_sightings(service: Service, request: Request, caller: Caller, name: str) -> Done:
    """What was seen on a page counts only if the experiment would really run there."""
    live = await current(service, name)
    definition = live.experiment.definition
    for seen in read_seen(request).pages:
        if not is_url(seen.address):
            continue
        url = urlsplit(seen.address)
        if allows_origin(definition.origins, f"{url.scheme}://{url.netloc}"):
            found, previewed = _confirmed(
                definition, seen, url.path + (url.fragment and "#" + url.fragment)
            )
            await sightings.add(service.database, live.entry, found, previewed)
    return Done("noted")


def _confirmed(
    definition: Definition, seen: SeenPage, path: str
) -> tuple[list[str], list[tuple[str, str]]]:
    goal_paths = [goal.url for goal in definition.goals if goal.url]
    here = [
        selector
        for step in definition.steps or [""]
        if matches(tested_pattern(definition.paths_of(step), goal_paths), path)
        for selector in selectors_at(definition, step)
    ]
    selectors = [*here, *(goal.click or goal.submit for goal in definition.goals)]
    found = [selector for selector in selectors if selector and selector in seen.selectors]
    found += [goal for goal in goal_paths if on_paths([goal], path)]
    previewed = [
        (feature, variant)
        for (feature, variant), appearance in launch.to_preview(definition).items()
        if definition.selector_of(feature) in here and appearance in seen.variants
    ]
    return found, previewed
