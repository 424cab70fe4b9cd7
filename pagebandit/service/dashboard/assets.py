"""The style sheets and scripts in `static/`."""

from functools import cache
from hashlib import blake2b
from importlib.resources import files

from sanic import HTTPResponse, Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.route import route
from pagebandit.service.state import Service

TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def _contents() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}


@cache
def address(name: str) -> str:
    """It changes with the file, so a browser may keep the file for good."""
    return f"/dashboard/static/{name}?v={blake2b(_contents()[name], digest_size=5).hexdigest()}"


@route("GET", "/dashboard/static/<name>", Access.OPEN, listed=False)
@route("GET", "/pagebandit-picker.js", Access.OPEN, listed=False)
async def asset(
    service: Service, request: Request, caller: Caller, name: str = "picker.js"
) -> HTTPResponse:
    if name not in _contents():
        raise Refusal("not found", None, 404)
    lasting = f"{request.path}?{request.query_string}" == address(name)
    headers = {
        "cache-control": "public, max-age=31536000, immutable" if lasting else "no-cache",
        "x-content-type-options": "nosniff",
        # The user's page imports the picker as a module, which a browser fetches by CORS.
        "access-control-allow-origin": "*",
    }
    kind = TYPES[name.rpartition(".")[2]]
    return HTTPResponse(_contents()[name], headers=headers, content_type=f"{kind}; charset=utf-8")
