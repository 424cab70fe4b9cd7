"""The demo's landing page."""

from importlib.resources import files
from mimetypes import guess_type

from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.route import route
from pagebandit.service.state import Service

FILES = {file.name: file for file in files("pagebandit.service").joinpath("demo_page").iterdir()}


@route("GET", "/demo", Access.OPEN)
@route("GET", "/demo/<file>", Access.OPEN)
async def demo_page(
    service: Service, request: Request, caller: Caller, file: str = "index.html"
) -> HTTPResponse:
    """An example landing page. Only `pagebandit demo` serves it."""
    if not service.settings.demo or file not in FILES:
        raise Refusal("not found", None, 404)
    return HTTPResponse(FILES[file].read_bytes(), content_type=guess_type(file)[0])
