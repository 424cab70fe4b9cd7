"""Segments and explanations. Viewing either page asks the trainer for a fresh analysis."""

from sanic import Request

from pagebandit.model.times import MINUTE
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard import insight_charts
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.rendering import View, page
from pagebandit.service.state import Service
from pagebandit.store.learning import jobs

FRESH_FOR = 10 * MINUTE


@page(EXPERIMENT + "/segments", Access.VIEWER)
async def segments_page(service: Service, request: Request, name: str) -> View:
    return await _analysed(service, request, name, "segments")


@page(EXPERIMENT + "/explanations", Access.VIEWER)
async def explanations_page(service: Service, request: Request, name: str) -> View:
    return await _analysed(service, request, name, "explanations")


async def _analysed(service: Service, request: Request, name: str, template: str) -> View:
    live = await current(service, name)
    step = live.step(request.args.get("step")).index
    await jobs.request(service.database, live.id, step, max_age=FRESH_FOR)
    analysis = await jobs.latest(service.database, live.id, step)
    return view_of(service, live, template, analysis=analysis, draw=insight_charts)
