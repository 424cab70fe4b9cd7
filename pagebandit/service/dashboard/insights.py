"""Segments and explanations. Viewing either page asks the trainer for a fresh analysis."""

from sanic import Request

from pagebandit.model.explain.insights import Analysis
from pagebandit.model.times import MINUTE
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard import insight_charts
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.rendering import View, page
from pagebandit.service.state import Service
from pagebandit.store.experiments import status
from pagebandit.store.learning import jobs

FRESH_FOR = 10 * MINUTE
GROWTH = 1.2  # Once the visits have grown by this factor, even a fresh analysis is made again.


@page(EXPERIMENT + "/segments", Access.VIEWER)
async def segments_page(service: Service, request: Request, name: str) -> View:
    return await _analysed(service, request, name, "segments")


@page(EXPERIMENT + "/explanations", Access.VIEWER)
async def explanations_page(service: Service, request: Request, name: str) -> View:
    return await _analysed(service, request, name, "explanations")


async def _analysed(service: Service, request: Request, name: str, template: str) -> View:
    live = await current(service, name)
    step = live.step(request.args.get("step")).index
    (state,) = await status.read(service.database, live.id)
    last = await jobs.latest(service.database, live.id, step)
    outdated = _outdated(last, live.experiment.version, state.trained)
    await jobs.request(service.database, live.id, step, max_age=0 if outdated else FRESH_FOR)
    analysis = await jobs.latest(service.database, live.id, step)
    return view_of(service, live, template, analysis=analysis, draw=insight_charts)


def _outdated(last: Analysis, version: int, trained: int) -> bool:
    """Whether the experiment has been edited since, or has clearly more visits."""
    if last.state != "done" or not last.insights:
        return False
    return version > last.insights.version or trained > GROWTH * last.insights.trained
