"""Context that needs no code. A field is filled in once the experiment file names it."""

from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

from msgspec import Meta, Struct

from pagebandit.model.experiment.context import Kind

FROM_AGENT = ("device", "browser", "system")
UTM = ("utm_source", "utm_medium", "utm_campaign", "utm_term", "utm_content")
LONGEST_URL = 1000
WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
# The kinds that each field may be declared as, the usual one first. A field that is declared as
# another kind is taken to be the user's own, and is not filled in.
AUTOMATIC: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys((*FROM_AGENT, "language", "referrer", *UTM, "country"), ("category",)),
    "hour": ("number", "category"),
    "weekday": ("category",),
    "returning": ("flag", "category"),
    "earlier_visits": ("number", "category"),
}


class Arrival(Struct, frozen=True, kw_only=True, gc=False):
    """What only the visitor's browser knows. Only the fields that the file names are stored."""

    query: Annotated[str, Meta(description="The page's query string, for its UTM fields.")] = ""
    referrer: Annotated[str | None, Meta(description="A URL; empty for a direct visit.")] = None
    hour: Annotated[int, Meta(ge=0, le=23)] | None = None
    weekday: Annotated[int, Meta(ge=0, le=6, description="0 is Sunday.")] | None = None
    earlier_visits: Annotated[int, Meta(ge=0, le=10**9)] | None = None


def automatic_fields(declared: dict[str, Kind]) -> frozenset[str]:
    return frozenset(name for name, kind in declared.items() if kind in AUTOMATIC.get(name, ()))


def arrival_fields(arrival: Arrival) -> dict[str, Any]:
    earlier = arrival.earlier_visits
    fields: dict[str, Any] = {
        "referrer": None if arrival.referrer is None else _host(arrival.referrer[:LONGEST_URL]),
        "hour": arrival.hour,
        "weekday": None if arrival.weekday is None else WEEKDAYS[arrival.weekday],
        "returning": None if earlier is None else earlier > 0,
        "earlier_visits": earlier,
    }
    return fields | _utm(arrival.query[:LONGEST_URL])


def language_of(accept_language: str) -> str | None:
    """The browser's first choice of language without its region: `de` for `de-CH,de;q=0.9`."""
    code = accept_language[:8].partition(",")[0].partition(";")[0].partition("-")[0].strip()
    return code if code.isascii() and code.isalpha() else None


# Parsing a URL is slow beside the rest of a decision, and a campaign's visitors share theirs.
@lru_cache(512)
def _utm(query: str) -> dict[str, str]:
    pairs = [(name.lower(), text) for name, text in parse_qsl(query.lstrip("?"))]
    return {name: text for name, text in pairs if name in UTM}


@lru_cache(512)
def _host(url: str) -> str | None:
    try:
        return (urlsplit(url).hostname or "direct").removeprefix("www.")
    except ValueError:
        return None
