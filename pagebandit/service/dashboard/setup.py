"""Going live, and the history of changes."""

import time

from sanic import Request

from pagebandit.model.stats.report import Filters
from pagebandit.model.web import links, networks, stripe
from pagebandit.model.web.faults import old_tag_fault
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.rendering import View, page
from pagebandit.service.state import Service
from pagebandit.store.experiments import experiments, sightings
from pagebandit.store.learning import policies, reports


@page(EXPERIMENT + "/setup", Access.VIEWER)
async def setup_page(service: Service, request: Request, name: str) -> View:
    live = await current(service, name)
    definition = live.experiment.definition
    seen = await sightings.read(service.database, live.entry)
    return view_of(
        service,
        live,
        "setup",
        links=links,
        networks=networks,
        stripe_events=stripe.KINDS,
        selectors={feature: definition.selector_of(feature) for feature in definition.features},
        old_tag=old_tag_fault(seen, time.time()),
        report=await reports.report(service.database, name, Filters()),
    )


@page(EXPERIMENT + "/history", Access.VIEWER)
async def history_page(service: Service, request: Request, name: str) -> View:
    live = await current(service, name)
    changes = await experiments.history(service.database, live.id)
    kept = await policies.kept(service.database, live.id)
    return view_of(service, live, "history", changes=changes, kept=kept)
