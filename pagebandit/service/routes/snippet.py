"""The browser snippet, and what it reports of the page."""

import gzip
from functools import lru_cache
from hashlib import blake2b
from importlib.resources import files
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from sanic import HTTPResponse, Request

from pagebandit.model.experiment.definition import MOST_FEATURES
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.http.response import Response
from pagebandit.service.http.route import body_reader, read_query, route
from pagebandit.service.snippet.sites import site_of
from pagebandit.service.state import Service

LINES = files("pagebandit.service.snippet").joinpath("snippet.js").read_bytes().splitlines()
SOURCE = b"\n".join(text for line in LINES if (text := line.strip()) and text[:2] != b"//")
# The tag holds up the page, so a browser keeps using its copy while it asks for a newer one.
CACHING = "public, max-age=60, stale-while-revalidate=86400, stale-if-error=604800"


class SnippetQuery(Struct, frozen=True):
    experiment: str = ""


class Missing(Struct, frozen=True, forbid_unknown_fields=True):
    features: Annotated[list[str], Meta(max_length=MOST_FEATURES)]


read_missing = body_reader(Missing)


@lru_cache(256)
def _script(setup: bytes) -> tuple[bytes, bytes, str]:
    """As it is, gzipped, and its ETag."""
    text = SOURCE.replace(b"SETUP", setup)
    return text, gzip.compress(text, mtime=0), f'W/"{blake2b(text, digest_size=8).hexdigest()}"'


def _error(message: str) -> bytes:
    return msgspec.json.encode({"error": message})


@route("GET", "/pagebandit.js", Access.OPEN, query=SnippetQuery)
async def snippet(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    """The snippet, with the experiment's selectors and goals. It is the same for every visitor."""
    caching, setup = CACHING, _error("add ?experiment=NAME to the tag's URL")
    if name := read_query(request, SnippetQuery).experiment:
        try:
            setup = site_of(await service.catalog.named(name)).setup
        except Refusal:  # the page's calls must still work, and so must the picker
            caching, setup = "no-cache", _error("the tag names an experiment that does not exist")
    text, zipped, etag = _script(setup)
    headers = {
        "cache-control": caching,
        "etag": etag,
        "vary": "accept-encoding",
        "access-control-allow-origin": "*",
        "cross-origin-resource-policy": "cross-origin",
    }
    if request.headers.get("if-none-match") == etag:
        return HTTPResponse(status=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        text, headers["content-encoding"] = zipped, "gzip"
    return Response(text, headers=headers, content_type="text/javascript; charset=utf-8")


@route("POST", "/v1/experiments/<name>/missing", Access.KEYLESS, body=Missing, answer=Missing)
async def missing(service: Service, request: Request, caller: Caller, name: str) -> Missing:
    """Notes the features whose selectors matched nothing on a page, for the report."""
    live = await service.catalog.named(name)
    site_of(live).check_origin(request.headers.get("origin"))
    definition = live.experiment.definition
    features = sorted(definition.features.keys() & read_missing(request).features)
    for selector in {definition.selector_of(feature) for feature in features}:
        service.faults.add((live.id, "selector", selector))
    return Missing(features)
