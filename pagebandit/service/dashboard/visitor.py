"""What one visitor would get, and why."""

import asyncio
import time

from sanic import Request

from pagebandit.model.experiment.targeting import is_url
from pagebandit.model.explain import descriptions
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.links import preview_url
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.looks import page_of
from pagebandit.service.dashboard.rendering import View, page
from pagebandit.service.decide.preview import PreviewCall, preview
from pagebandit.service.state import Service
from pagebandit.store.learning.scoring import open_scorer


@page(EXPERIMENT + "/preview", Access.VIEWER)
async def preview_page(service: Service, request: Request, name: str) -> View:
    live, asked, secret = await current(service, name), request.args, service.catalog.secret
    definition = live.experiment.definition
    features = live.step(step := asked.get("step")).experiment.live_features
    call = PreviewCall(
        visitor=asked.get("visitor") or "",
        context={field: asked.get(f"context.{field}") for field in definition.context},
        step=step,
        group=asked.get("group"),
        variants={f: chosen for f in features if (chosen := asked.get(f"variant.{f}"))},
    )
    site = (asked.get("page") or page_of(definition, step)).strip()
    found = why = link = None
    problem = why_not = ""
    try:
        found = await preview(service.database, live, secret, call, time.time())
        if site and not is_url(site):
            raise Refusal("must look like https://www.example.com/offer", "your page")
        link = site and preview_url(site, name, found.variants, live.entry.preview_token(secret))
    except Refusal as refusal:
        problem = str(refusal)
    try:
        if found:
            scorer = await open_scorer(service.database, name, step)
            why = await asyncio.to_thread(scorer.why, found.context, found.variants)
    except Refusal as refusal:
        why_not = refusal.message
    values = {"found": found, "problem": problem, "why": why, "why_not": why_not}
    return view_of(
        service,
        live,
        "preview",
        features=features,
        site=site,
        link=link,
        words=descriptions,
        **values,
    )
