"""Counts the calls for a page that were refused, each of which is a visit that is left out."""

from collections.abc import Mapping

from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Caller
from pagebandit.service.state import Service


def count_for(service: Service, experiment: int, refusal: Refusal) -> None:
    if refusal.status == 429:
        reason = "rate_limit"
    else:
        reason = "origin" if refusal.field == "Origin" else "bad_call"
    service.dropped.add((experiment, "left_out", reason))


def count_left_out(
    service: Service, request: Request, caller: Caller, refusal: Refusal, path: Mapping[str, str]
) -> None:
    if live := service.catalog.by_name.get(path["name"]):
        count_for(service, live.id, refusal)
