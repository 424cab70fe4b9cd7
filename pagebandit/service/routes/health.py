"""What machines ask: probes, metrics and the API's description."""

from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.exposition import exposition
from pagebandit.service.routes.openapi import document
from pagebandit.service.routes.route import route
from pagebandit.service.state import Service


@route("GET", "/healthz", Access.OPEN, answer=dict[str, str])
async def healthz(service: Service, request: Request, caller: Caller) -> dict[str, str]:
    """200 while the worker runs."""
    return {"status": "ok"}


@route("GET", "/readyz", Access.OPEN, answer=dict[str, str])
async def readyz(service: Service, request: Request, caller: Caller) -> dict[str, str]:
    """200 once every experiment can be decided."""
    if not service.catalog.ready:
        raise Refusal("the experiments have not been loaded yet", None, 503)
    return {"status": "ready"}


@route("GET", "/openapi.json", Access.OPEN, answer=dict[str, Any])
async def openapi(service: Service, request: Request, caller: Caller) -> dict[str, Any]:
    """This document."""
    return document()


@route("GET", "/metrics", Access.ADMIN)
async def metrics(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    """Prometheus metrics of all the workers on this machine, and of the trainers' progress."""
    text = await exposition(service.database, service.catalog, service.breaker.spool)
    return HTTPResponse(text, content_type=CONTENT_TYPE_PLAIN_0_0_4)
