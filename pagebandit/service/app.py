"""The Sanic application: every declared route behind its guard, and its errors."""

import asyncio
import gc
import logging
import socket
import time
from collections.abc import Callable, Coroutine
from functools import partial
from http import HTTPStatus
from typing import Any

from sanic import HTTPResponse, Request, Sanic
from sanic.exceptions import MethodNotAllowed, SanicException
from sanic.handlers import ErrorHandler
from sanic.http import Http

from pagebandit.discovery import import_all
from pagebandit.model.refusal import Refusal
from pagebandit.service import dashboard, metrics, routes
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.background import keep_running
from pagebandit.service.dashboard.error_pages import error_as_page, wants_page
from pagebandit.service.http.connections import accepting, raise_file_limit
from pagebandit.service.http.load_shedding import Load
from pagebandit.service.routes.openapi import Problem
from pagebandit.service.routes.route import LARGEST_BODY, ROUTES, TASKS, Route, json_response
from pagebandit.service.settings import Settings
from pagebandit.service.state import Service
from pagebandit.store.postgres.database import Unavailable

log = logging.getLogger(__name__)

# On a subdomain of the site, every request carries all the cookies that the site has set.
LARGEST_HEADERS = 48 * 1024
CONFIG = {
    "REQUEST_MAX_SIZE": LARGEST_BODY,
    "REQUEST_MAX_HEADER_SIZE": LARGEST_HEADERS,
    "REQUEST_TIMEOUT": 10,
    "RESPONSE_TIMEOUT": 120,
    "GRACEFUL_SHUTDOWN_TIMEOUT": 5,
    "AUTO_EXTEND": False,
}
PREFLIGHT = {
    "access-control-allow-origin": "*",
    "access-control-allow-methods": "POST",
    "access-control-allow-headers": "content-type",
    "access-control-max-age": "86400",
}


def declared_routes() -> list[Route]:
    import_all(routes)
    import_all(dashboard)
    return ROUTES


def error_response(error: BaseException, route: str, request: Request) -> HTTPResponse:
    if isinstance(error, Refusal):
        status, problem = error.status, Problem(str(error), error.field)
    elif isinstance(error, Unavailable):
        status, problem = 503, Problem("the database is not available; try again shortly")
    elif isinstance(error, SanicException) and error.status_code == 413:
        status, problem = 413, Problem("body: is larger than this call allows", "body")
    elif isinstance(error, MethodNotAllowed):
        usable = sorted(set(error.headers.get("Allow", "").split(", ")) - {"OPTIONS"})
        status, problem = 405, Problem(f"method not allowed; use {' or '.join(usable)}")
    elif isinstance(error, SanicException) and error.status_code != 500:
        # Sanic's own messages quote the URL, which may hold a key.
        status, problem = error.status_code, Problem(HTTPStatus(error.status_code).phrase.lower())
    elif isinstance(error, asyncio.CancelledError):
        status, problem = 408, Problem("the request was given up")
    else:
        log.error("%s failed", route, exc_info=error)
        status, problem = 500, Problem("internal error; the service's log has the cause")
    metrics.ERRORS.labels(route, str(status)).inc()
    if wants_page(request):
        response = error_as_page(request, status, problem.error)
    else:
        response = json_response(problem, status)
    if status in (429, 503):
        response.headers["retry-after"] = "1"
    elif status == 401:
        response.headers["www-authenticate"] = "Bearer"
    elif isinstance(error, MethodNotAllowed):
        response.headers.update(error.headers)
    return response


class Errors(ErrorHandler):
    """For what goes wrong before a route is reached."""

    def default(self, request: Request, exception: Exception) -> HTTPResponse:
        return error_response(exception, "other", request)


def guard(app: Sanic[Any, Any], route: Route) -> Callable[..., Coroutine[Any, Any, HTTPResponse]]:
    name, handler, access = route.handler.__name__, route.handler, route.access
    observe, context = metrics.LATENCY.labels(name).observe, app.ctx
    streamed, shared = route.largest_body > LARGEST_BODY, access is Access.KEYLESS
    keyless = Caller.KEYLESS

    async def guarded(request: Request, **parameters: str) -> HTTPResponse:
        started, service, load = time.perf_counter(), context.service, context.load
        load.answering += shared
        caller = keyless
        try:
            caller = await service.gate.identify(request, access)
            if caller is not keyless:
                await service.gate.authorize(caller, access, route.scoped, parameters)
            if streamed:  # a large body is read only once its sender has been admitted
                request.stream.request_max_size = route.largest_body  # type: ignore[union-attr]
                await request.receive_body()  # type: ignore[no-untyped-call]
            answer = await handler(service, request, caller, **parameters)
            response = answer if isinstance(answer, HTTPResponse) else json_response(answer)
        except Exception as error:
            if route.on_refusal and isinstance(error, Refusal) and error.status < 500:
                route.on_refusal(service, request, caller, error, parameters)
            if route.error_page and isinstance(error, Refusal | Unavailable):
                response = await route.error_page(service, request, caller, error)
            else:
                response = error_response(error, name, request)
        finally:
            load.answering -= shared
        response.headers.setdefault("cache-control", "no-store")
        if shared:  # an experiment's `origins` are checked by the route, which can say why
            response.headers.setdefault("access-control-allow-origin", "*")
        observe(time.perf_counter() - started)
        return response

    return guarded


async def preflight(request: Request, **parameters: str) -> HTTPResponse:
    """Lets a page send JSON as such. It may not send a key, which a page could not keep secret."""
    return HTTPResponse(status=204, headers=PREFLIGHT)


def create_app(settings: Settings) -> Sanic[Any, Any]:
    app: Sanic[Any, Any] = Sanic(
        "pagebandit", error_handler=Errors(), configure_logging=False, env_prefix=None
    )
    Http.HEADER_CEILING = LARGEST_HEADERS  # Sanic would otherwise cap its setting at 16 kB
    app.config.update(CONFIG)
    for route in declared_routes():
        app.add_route(
            guard(app, route),
            route.path,
            [route.method],
            name=f"{route.handler.__name__}_{len(app.router.routes)}",
            stream=route.largest_body > LARGEST_BODY,
        )
        if route.access is Access.KEYLESS and route.method == "POST":
            name = f"preflight_{len(app.router.routes)}"
            app.add_route(preflight, route.path, ["OPTIONS"], name=name)

    @app.before_server_start
    async def start(app: Sanic[Any, Any]) -> None:
        service = app.ctx.service = Service(settings)
        app.ctx.load = Load()
        work = service.chores()
        work += [partial(task, service) for task in TASKS]
        app.ctx.tasks = [asyncio.create_task(keep_running(task)) for task in work]
        # What has been loaded by now is never freed, so the garbage collector may skip it.
        gc.freeze()

    @app.after_server_stop
    async def stop(app: Sanic[Any, Any]) -> None:
        for task in app.ctx.tasks:
            task.cancel()
        await app.ctx.service.close()

    return app


def run_worker(settings: Settings, listener: socket.socket) -> None:
    """Serves until SIGTERM. The supervisor, not Sanic, starts and restarts workers."""
    # At the default threshold, the objects of each batch would set off a garbage collection.
    gc.set_threshold(20_000)
    raise_file_limit()
    create_app(settings).run(
        sock=listener,
        protocol=accepting(listener),  # type: ignore[arg-type]
        single_process=True,
        access_log=False,
        motd=False,
        backlog=4096,
    )
