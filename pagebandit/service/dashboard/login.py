"""Signing in and out."""

import re
from urllib.parse import parse_qsl

from sanic import HTTPResponse, Request

from pagebandit.model.ids import visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import MINUTE
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard.rendering import HOME, LOGIN, View, render, see_other
from pagebandit.service.http.addresses import network_of
from pagebandit.service.http.route import route
from pagebandit.service.state import Service
from pagebandit.store.access import logins
from pagebandit.store.postgres.database import Unavailable

OWN_PAGE = re.compile(HOME + r"(/[\w/-]*)?(\?[!-~]*)?", re.ASCII)


@route("GET", "/", Access.OPEN, listed=False)
async def home(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    return see_other(HOME)


@route("GET", LOGIN, Access.OPEN, listed=False)
async def login_form(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    return await _form(service, request)


@route("POST", LOGIN, Access.OPEN, listed=False)
async def sign_in(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    gate, database = service.gate, service.database
    gate.sessions.refuse_forged(request)
    source = visitor_hash(service.catalog.secret, network_of(gate.proxies.client(request)))
    token = dict(parse_qsl(request.body.decode(errors="replace"))).get("token", "")
    try:
        if not await logins.may_try(database, source):
            wait = f"Wait {logins.PERIOD // MINUTE} minutes"
            raise Refusal(f"Too many wrong tokens. {wait}, or use a sign-in link.", None, 429)
        if not gate.sessions.is_token(token):
            raise Refusal("That is not the admin token.", None, 401)
        await logins.forgive(database, source)
    except Refusal as refusal:
        return await _form(service, request, refusal.message, refusal.status)
    except Unavailable:
        return await _form(service, request, "The database is not available. Try again soon.", 503)
    return _signed_in(service, request)


@route("GET", HOME + "/enter", Access.OPEN, listed=False)
async def sign_in_by_link(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    sessions = service.gate.sessions
    if sessions.is_ticket(request.args.get("ticket") or ""):
        return _signed_in(service, request)
    if sessions.admits(request):
        return see_other(_destination(request))
    return await _form(service, request, "This sign-in link has expired.", 401)


@route("POST", HOME + "/logout", Access.OPEN, listed=False)
async def sign_out(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    service.gate.sessions.refuse_forged(request)
    response = see_other(LOGIN)
    service.gate.sessions.end(request, response)
    return response


async def _form(
    service: Service, request: Request, problem: str = "", status: int = 200
) -> HTTPResponse:
    return await render(service, request, View("login", {"problem": problem}, status))


def _signed_in(service: Service, request: Request) -> HTTPResponse:
    response = see_other(_destination(request))
    service.gate.sessions.begin(request, response)
    return response


def _destination(request: Request) -> str:
    wanted = request.args.get("to") or ""
    return wanted if OWN_PAGE.fullmatch(wanted) else HOME
