"""The editor's pages, and the call by which it shows variants while they are typed."""

import time
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sanic import HTTPResponse, Request

from pagebandit.model.editing.launch import appearance
from pagebandit.model.experiment.definition import MOST_BYTES, MOST_FEATURES
from pagebandit.model.experiment.element_edits import Edit, edits_of
from pagebandit.model.experiment.exploration import Exploration
from pagebandit.model.experiment.groups import STRATEGIES
from pagebandit.model.experiment.scripts import holds_code
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard.editing import form
from pagebandit.service.dashboard.editing.features import read_features
from pagebandit.service.dashboard.editing.form import FeatureRow, FieldRow, Form
from pagebandit.service.dashboard.editing.mistakes import Mistakes
from pagebandit.service.dashboard.editing.suggestions import offered, values_seen
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.looks import page_of
from pagebandit.service.dashboard.rendering import HOME, View, caller_of, page, render
from pagebandit.service.routes.route import body_reader, route
from pagebandit.service.routes.sites import sites_of
from pagebandit.service.state import Service

FIRST_FIELDS = ("device", "utm_source")
SHARED: dict[str, Any] = {
    "blank": form,
    "strategies": STRATEGIES,
    "exploration": Exploration(),
}


class GlanceCall(Struct, frozen=True, forbid_unknown_fields=True):
    site: str
    features: list[FeatureRow]


class Glance(Struct, frozen=True):
    """One variant as it would be saved."""

    feature: str
    name: str
    edits: list[Edit]
    appearance: str  # by which the launch check knows that it has been previewed


read_glance = body_reader(GlanceCall)


@page("/new", Access.EDITOR, scoped=True)
async def new_page(service: Service, request: Request) -> View:
    sites = await sites_of(service, caller_of(request), Access.EDITOR)
    site = asked if (asked := request.args.get("site")) in sites else sites[0]
    values = {
        "form": Form({"site": site}, context=[FieldRow(name) for name in FIRST_FIELDS]),
        "version": 0,
        "page_address": "",
        "site": site,
        "sites": sites,
        "offered": offered(await values_seen(service, site, "")),
    }
    return View("edit", SHARED | values, shows_site=True)


@page(EXPERIMENT + "/edit", Access.EDITOR)
async def edit_page(service: Service, request: Request, name: str) -> View:
    live = await current(service, name)
    experiment, site = live.experiment, live.experiment.definition.site
    values = {
        "form": form.form_of(experiment),
        "version": experiment.version,
        "page_address": page_of(experiment.definition),
        "site": site,
        "sites": [site],
        "offered": offered(await values_seen(service, site, name)),
    }
    return replace(view_of(service, live, "edit", **SHARED, **values), shows_site=True)


@route("POST", HOME + "/glance", Access.EDITOR, scoped=True, listed=False, largest_body=MOST_BYTES)
async def glance(service: Service, request: Request, caller: Caller) -> dict[str, Glance]:
    """The variants by the ids of their rows. What the caller could not save is not shown."""
    call = read_glance(request)
    caller.check_site(Access.EDITOR, call.site)
    may_script = caller.may(Access.SITE_ADMIN, call.site)
    _, variants = read_features(call.features[:MOST_FEATURES], (), Mistakes(time.time()))
    return {
        id: Glance(
            variant.feature,
            variant.name,
            edits_of(variant.value) if may_script or not holds_code("text", variant.value) else [],
            appearance(variant.selector, variant.value),
        )
        for id, variant in variants.items()
    }


@route("GET", HOME + "/picked", Access.OPEN, listed=False)
async def relay(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    """Runs `picked.js`. It holds nothing, so it needs no session."""
    return await render(service, request, View("editing/picked", {}))
