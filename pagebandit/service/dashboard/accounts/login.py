"""Signing in and out."""

from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard.accounts import guessing
from pagebandit.service.dashboard.accounts.forms import (
    destination,
    open_route,
    signed_in,
    submitted,
)
from pagebandit.service.dashboard.rendering import HOME, LOGIN, View, render, see_other
from pagebandit.service.routes.route import route
from pagebandit.service.state import Service
from pagebandit.store.access import people, sign_ins


@route("GET", "/", Access.OPEN, listed=False)
async def home(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    return see_other(HOME)


@open_route("GET", LOGIN)
async def login_form(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    return await render(service, request, await _form(service))


@open_route("POST", LOGIN)
async def sign_in(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    async def new_session(fields: dict[str, str]) -> str:
        name, sessions = fields.get("name", ""), service.gate.sessions
        async with guessing.attempt(service, request, name):
            if name:
                password = fields.get("password", "")
                account = await sign_ins.verified(service.database, name, password)
                return await sign_ins.begin(service.database, account)
            if not sessions.is_token(fields.get("token", "")):
                raise Refusal("that is not the admin token", None, 401)
            return sessions.for_admin()

    return await submitted(service, request, await _form(service), new_session)


@open_route("GET", HOME + "/enter")
async def sign_in_by_link(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    sessions = service.gate.sessions
    if sessions.is_ticket(request.args.get("ticket") or ""):
        return signed_in(service, request, sessions.for_admin())
    if await sessions.caller(request):
        return see_other(destination(request))
    return await render(service, request, await _form(service, "This sign-in link has expired."))


@open_route("POST", HOME + "/logout")
async def sign_out(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    service.gate.sessions.refuse_forged(request)
    response = see_other(LOGIN)
    await service.gate.sessions.end(request, response)
    return response


async def _form(service: Service, problem: str = "") -> View:
    """Until someone has been invited, it asks only for the admin token."""
    values = {"problem": problem, "typed": "", "has_people": await people.exist(service.database)}
    return View("login", values, 401 if problem else 200)
