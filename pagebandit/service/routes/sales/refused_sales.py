"""Counts the refusals of every route that takes sales, whether the gate or the route refused."""

from collections.abc import Mapping

from sanic import Request

from pagebandit.model.experiment.definition import DISPLAY
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.postbacks import Unexpanded
from pagebandit.model.web.refusals import cause_of
from pagebandit.service.auth.access import Caller, bearer_key, postback_key
from pagebandit.service.events.refused import concerned
from pagebandit.service.state import Service

LONGEST_TEXT = 64 * 1024  # of a request that is searched for a visit id


def text_of(request: Request) -> str:
    return f"{request.query_string} {request.body[:LONGEST_TEXT].decode('latin-1')}"


def count_refused(
    service: Service, request: Request, caller: Caller, refusal: Refusal, path: Mapping[str, str]
) -> None:
    """A caller without any key of ours is counted only where they name an experiment or a visit."""
    text, catalog = text_of(request), service.catalog
    if f'"{DISPLAY}"' in text:  # The event that confirms a visit is not a sale.
        return
    sent = postback_key(request) if request.path == "/v1/postback" else bearer_key(request)
    key = caller.key or service.gate.keyring.revoked(sent or "")
    site = key.site if key else None
    live = catalog.by_name.get(path.get("name", ""))
    if live and site in (None, live.experiment.definition.site):
        numbers = [live.id]
    else:
        ours = key or caller is not Caller.KEYLESS
        numbers = concerned(catalog, text, site, site or catalog.usual_site if ours else None)
    for number in numbers:
        service.dropped.add((number, "refused", cause_of(refusal)))
        if isinstance(refusal, Unexpanded):
            service.sightings.add((number, "macro", refusal.field or ""))
