"""Segments and explanations, which the trainer computes, and scores, which are made at once."""

import asyncio
from typing import Annotated, Any

from msgspec import Meta, Struct
from sanic import HTTPResponse, Request

from pagebandit.model.explain.insights import Analysis, Score, Why
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.route import body_reader, json_response, read_query, route
from pagebandit.service.state import Service
from pagebandit.store.learning import jobs
from pagebandit.store.learning.scoring import open_scorer

MOST_SCORED = 1000  # in one call


class InStep(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    step: Annotated[str | None, Meta(description="Of a funnel; by default the first.")] = None


class OnPage(InStep, frozen=True, kw_only=True):
    variants: Annotated[dict[str, str], Meta(description="Replace those likeliest shown.")] = {}


class ScoreCall(OnPage, frozen=True, kw_only=True):
    contexts: Annotated[list[dict[str, Any]], Meta(min_length=1, max_length=MOST_SCORED)]


class WhyCall(OnPage, frozen=True, kw_only=True):
    context: dict[str, Any] = {}


class ScoresAnswer(Struct, frozen=True):
    scores: list[Score]


read_step, read_score, read_why = body_reader(InStep), body_reader(ScoreCall), body_reader(WhyCall)


@route("GET", "/v1/experiments/<name>/insights", Access.READ, query=InStep, answer=Analysis)
async def insights(service: Service, request: Request, caller: Caller, name: str) -> Analysis:
    """The latest analysis: segments, verdicts, rules, pairs, variety and calibration."""
    live = await service.catalog.named(name)
    step = live.step(read_query(request, InStep).step)
    return await jobs.latest(service.database, live.id, step.index)


@route("POST", "/v1/experiments/<name>/insights", Access.VIEWER, body=InStep, answer=Analysis)
async def analyse(service: Service, request: Request, caller: Caller, name: str) -> HTTPResponse:
    """Asks the trainer for a new analysis, and answers 202. Read it once its `state` is `done`."""
    live = await service.catalog.named(name)
    step = live.step(read_step(request).step)
    await jobs.request(service.database, live.id, step.index)
    return json_response(await jobs.latest(service.database, live.id, step.index), 202)


@route(
    "POST",
    "/v1/experiments/<name>/score",
    Access.SERVER,
    body=ScoreCall,
    answer=ScoresAnswer,
    largest_body=1024 * 1024,
)
async def score(service: Service, request: Request, caller: Caller, name: str) -> ScoresAnswer:
    """Each visitor's chance to convert and expected spend. No visit is made."""
    call = read_score(request)
    scorer = await open_scorer(service.database, name, call.step)
    return ScoresAnswer(await asyncio.to_thread(scorer.scores, call.contexts, call.variants))


@route("POST", "/v1/experiments/<name>/why", Access.SERVER, body=WhyCall, answer=Why)
async def why(service: Service, request: Request, caller: Caller, name: str) -> Why:
    """Why a visitor gets a page: each field's contribution, and the hidden units that fired."""
    call = read_why(request)
    scorer = await open_scorer(service.database, name, call.step)
    return await asyncio.to_thread(scorer.why, call.context, call.variants)
