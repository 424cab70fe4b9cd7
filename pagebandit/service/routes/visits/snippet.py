"""The tag's scripts. They are the same for every visitor."""

import gzip
import time
from functools import lru_cache
from hashlib import blake2b

import msgspec
from msgspec import Struct
from sanic import HTTPResponse, Request

from pagebandit.model.experiment.definition import check_experiment_name
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.http.response import Response
from pagebandit.service.routes.route import read_query, route
from pagebandit.service.snippet.markup import built
from pagebandit.service.snippet.plans import Planned
from pagebandit.service.state import Service
from pagebandit.store.experiments.experiments import UNRELEASED

# A browser runs its copy at once and asks for a newer one meanwhile, so a returning visitor waits
# for nothing, and a new experiment reaches them one load later.
CACHING = "public, max-age=1, s-maxage=30, stale-while-revalidate=604800, stale-if-error=604800"


class SnippetQuery(Struct, frozen=True):
    site: str = ""
    experiment: str = ""


@route("GET", "/pagebandit.js", Access.OPEN, query=SnippetQuery)
async def snippet(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    """The script, with the selectors and goals of a `site`'s experiments, for the tag to load.

    With an `experiment`'s name instead, it is the whole of a tag that runs only that one.
    """
    query, now = read_query(request, SnippetQuery), time.time()
    if not service.catalog.ready:
        await service.catalog.refresh()
    if query.site:
        check_experiment_name(query.site, "site")
        served = service.plans.of_site(query.site, now).served
        return _answer(request, _script(f"site={query.site}", *served))
    name = f"experiment={query.experiment[:64]}"
    try:
        live = await service.catalog.named(query.experiment)
    except Refusal:  # the page's calls must still work, and so must the editor
        return _answer(request, _script(name), "no-cache")
    planned = service.plans.of_experiment(live, now, "experiment")
    if planned.state in UNRELEASED:
        return _answer(request, _script(name), "no-cache")
    return _answer(request, _script(name, planned))


@route("GET", "/pagebandit-loader.js", Access.OPEN)
async def loader(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    """The tag's code as a file, to copy to a site that allows no inline script."""
    return _answer(request, _packed(built("loader")))


@route("GET", "/pagebandit-editing.js", Access.OPEN, listed=False)
async def editing(service: Service, request: Request, caller: Caller) -> HTTPResponse:
    return _answer(request, _packed(built("editing")), "no-cache")


class Packed(Struct, frozen=True):
    text: bytes
    zipped: bytes
    etag: str


@lru_cache(256)
def _script(tag: str, *served: Planned) -> Packed:
    setup = msgspec.json.encode({"tag": tag, "plans": [planned.encoded for planned in served]})
    main = built("main").replace("SETUP", setup.decode())
    if tag.startswith("site="):
        return _packed(main)
    return _packed(built("blocking").replace("NAME", msgspec.json.encode(tag).decode()) + main)


@lru_cache(4)
def _packed(code: str) -> Packed:
    text = code.encode()
    etag = f'W/"{blake2b(text, digest_size=8).hexdigest()}"'
    return Packed(text, gzip.compress(text, mtime=0), etag)


def _answer(request: Request, script: Packed, caching: str = CACHING) -> HTTPResponse:
    text = script.text
    headers = {
        "cache-control": caching,
        "etag": script.etag,
        "vary": "accept-encoding",
        "access-control-allow-origin": "*",
        "cross-origin-resource-policy": "cross-origin",
    }
    if request.headers.get("if-none-match") == script.etag:
        return HTTPResponse(status=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        text, headers["content-encoding"] = script.zipped, "gzip"
    return Response(text, headers=headers, content_type="text/javascript; charset=utf-8")
