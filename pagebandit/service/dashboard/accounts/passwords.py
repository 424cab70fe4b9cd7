"""The three places where a person sets a password: an invitation, a reset link, their account."""

from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard.accounts import guessing
from pagebandit.service.dashboard.accounts.forms import open_route, submitted
from pagebandit.service.dashboard.rendering import HOME, View, caller_of, error_page, page, render
from pagebandit.service.routes.route import route
from pagebandit.service.state import Service
from pagebandit.store.access import invitations, passwords, sign_ins

BLANK = {"problem": "", "typed": "", "shortest": passwords.SHORTEST}


def _token(request: Request) -> str:
    return request.args.get("token") or ""


@open_route("GET", HOME + "/join")
@open_route("POST", HOME + "/join")
async def join(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    """Opening the link changes nothing, so a chat program's preview of it cannot use it up."""
    database, token = service.database, _token(request)
    form = View("join", BLANK | {"invited": await invitations.read(database, token)})

    async def accept(fields: dict[str, str]) -> str:
        name = fields.get("name", "").strip()
        async with guessing.attempt(service, request, name):
            return await invitations.accept(database, token, name, fields.get("password", ""))

    if request.method == "GET":
        return await render(service, request, form)
    return await submitted(service, request, form, accept)


@open_route("GET", HOME + "/reset")
@open_route("POST", HOME + "/reset")
async def reset_password(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    account = await sign_ins.to_reset(service.database, _token(request))
    form = View("reset", BLANK | {"person": account.name})

    async def reset(fields: dict[str, str]) -> str:
        return await sign_ins.change_password(service.database, account, fields.get("password", ""))

    if request.method == "GET":
        return await render(service, request, form)
    return await submitted(service, request, form, reset)


@page("/account", Access.VIEWER, scoped=True)
async def account_page(service: Service, request: Request) -> View:
    return _account_form(caller_of(request))


@route("POST", HOME + "/account", Access.VIEWER, scoped=True, error_page=error_page, listed=False)
async def change_password(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    async def change(fields: dict[str, str]) -> str:
        async with guessing.attempt(service, request, caller.author):
            account = await sign_ins.verified(
                service.database, caller.author, fields.get("old", "")
            )
        return await sign_ins.change_password(service.database, account, fields.get("password", ""))

    request.ctx.caller = caller
    return await submitted(service, request, _account_form(caller), change)


def _account_form(caller: Caller) -> View:
    if not caller.person:
        raise Refusal("the admin token has no account; it is set on the server", None, 404)
    return View("account", BLANK | {"roles": caller.person.roles})
