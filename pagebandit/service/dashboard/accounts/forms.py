"""What the forms that sign someone in have in common. They work without scripts."""

import re
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qsl

from sanic import HTTPResponse, Request

from pagebandit.model.formatting import sentence
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.rendering import HOME, View, render, see_other
from pagebandit.service.routes.route import Handler, route
from pagebandit.service.state import Service

OWN_PAGE = re.compile(HOME + r"(/[\w/-]*)?(\?[!-~]*)?", re.ASCII)


def open_route(method: str, path: str) -> Callable[[Handler], Handler]:
    """Declares a page that is shown before anyone has signed in."""
    return route(method, path, Access.OPEN, listed=False)


async def submitted(
    service: Service,
    request: Request,
    form: View,
    new_session: Callable[[dict[str, str]], Awaitable[str]],
) -> HTTPResponse:
    """Signs in with the session that the fields earn, or shows the form again with the reason."""
    service.gate.sessions.refuse_forged(request)
    fields = dict(parse_qsl(request.body.decode(errors="replace")))
    try:
        return signed_in(service, request, await new_session(fields))
    except Refusal as refusal:
        values = {"problem": sentence(refusal.message), "typed": fields.get("name", "")}
        again = View(form.template, form.values | values, refusal.status)
        return await render(service, request, again)


def signed_in(service: Service, request: Request, session: str) -> HTTPResponse:
    response = see_other(destination(request))
    service.gate.sessions.begin(request, response, session)
    return response


def destination(request: Request) -> str:
    """Only a page of the dashboard, so that a crafted link cannot lead elsewhere."""
    wanted = request.args.get("to") or ""
    return wanted if OWN_PAGE.fullmatch(wanted) else HOME
