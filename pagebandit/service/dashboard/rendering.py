"""How a dashboard page is declared, guarded and turned into HTML."""

import asyncio
import inspect
import sys
from collections.abc import Awaitable, Callable
from functools import cache, wraps
from typing import TYPE_CHECKING, Any, TypeAlias
from urllib.parse import urlencode

from msgspec import Struct
from sanic import HTTPResponse, Request

from pagebandit.model import formatting, glossary
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.dashboard import assets, charts
from pagebandit.service.http.addresses import own_address
from pagebandit.service.routes.route import route
from pagebandit.service.snippet import markup
from pagebandit.service.state import Service
from pagebandit.store.postgres.database import Unavailable

if TYPE_CHECKING:
    from jinja2 import Environment

HOME, LOGIN = "/dashboard", "/dashboard/login"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; img-src 'self' data:"
)


class View(Struct, frozen=True):
    template: str
    values: dict[str, Any]
    status: int = 200
    image_origins: frozenset[str] = frozenset()  # where the experiment's own images are
    shows_site: bool = False  # it frames the user's page and shows its images, wherever they are


Maker: TypeAlias = Callable[..., Awaitable[View]]  # (service, request, **path parameters)


def page(
    path: str, access: Access = Access.ADMIN, *, scoped: bool = False
) -> Callable[[Maker], Maker]:
    """Declares a page. `access` and `scoped` are as for any route."""

    def declare(make: Maker) -> Maker:
        @route("GET", HOME + path, access, scoped=scoped, error_page=error_page, listed=False)
        @wraps(make)
        async def answer(
            service: Service, request: Request, caller: Caller, **parameters: str
        ) -> HTTPResponse:
            request.ctx.caller = caller
            return await render(service, request, await make(service, request, **parameters))

        return make

    return declare


def caller_of(request: Request) -> Caller:
    """Who is looking at this page."""
    return getattr(request.ctx, "caller", Caller.KEYLESS)


async def error_page(
    service: Service, request: Request, caller: Caller, error: Refusal | Unavailable
) -> HTTPResponse:
    """Whoever has not signed in is sent to the login, and back here after it."""
    if caller is Caller.KEYLESS and isinstance(error, Refusal):
        here = f"{request.path}?{request.query_string}".removesuffix("?")
        back = "" if here == HOME else "?" + urlencode({"to": here}, errors="replace")
        return see_other(LOGIN + back)
    request.ctx.caller = caller
    return await render(service, request, problem(error))


def problem(error: Refusal | Unavailable) -> View:
    if isinstance(error, Refusal):
        message = error.message if error.status == 404 else str(error)
        return View("problem", {"message": message}, error.status)
    return View("problem", {"message": "the database is not available; try again shortly"}, 503)


def see_other(location: str) -> HTTPResponse:
    return HTTPResponse(status=303, headers={"location": location}, content_type="text/plain")


async def render(service: Service, request: Request, view: View) -> HTTPResponse:
    asked = {key: values[-1] for key, values in request.args.items()}

    def here(**changes: Any) -> str:
        """This page's query string, with some parameters changed or taken out."""
        return "?" + urlencode({k: v for k, v in (asked | changes).items() if v}, errors="replace")

    shared = {
        "asked": asked,
        "here": here,
        "user": caller_of(request),  # Jinja has its own meaning for `caller`
        "path": request.path,
        "theme": request.cookies.get("pagebandit_theme"),
        "demo": service.settings.demo,
        "public": bool(service.settings.public_url),
        "address": own_address(service.settings.public_url, request),
    }

    def draw() -> bytes:
        template = _templates().get_template(f"{view.template}.html")
        return template.render(shared | view.values).encode(errors="replace")

    sources = ["http: https:; frame-src http: https:"] if view.shows_site else view.image_origins
    headers = {
        "content-security-policy": " ".join([POLICY, *sorted(sources)]),
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
    }
    html = await asyncio.to_thread(draw)  # decisions go on meanwhile
    return HTTPResponse(html, view.status, headers, "text/html; charset=utf-8")


@cache
def _templates() -> "Environment":
    import jinja2  # a worker that serves no dashboard never loads it

    # While a thread renders a page, a decision waits for the GIL several times, each for up to this
    # interval. A short one keeps decisions fast.
    sys.setswitchinterval(0.0005)
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(inspect.getmembers(formatting, inspect.isfunction))
    templates.globals.update(
        asset=assets.address, site_tag=markup.tag, charts=charts, glossary=glossary
    )
    return templates
