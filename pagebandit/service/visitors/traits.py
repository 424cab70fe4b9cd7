"""What can be told of a visitor from their request, or from what a server passes on."""

from typing import Any

from sanic import Request

from pagebandit.model.web.automatic import FROM_AGENT, Arrival, arrival_fields, language_of
from pagebandit.service.visitors.agents import agent_fields
from pagebandit.service.visitors.countries import Countries


def browser_fields(
    wanted: frozenset[str], agent: str, languages: str, arrival: Arrival | None
) -> dict[str, Any]:
    """All but the country, which takes the address."""
    fields = arrival_fields(arrival) if arrival else {}
    if not wanted.isdisjoint(FROM_AGENT):
        fields.update(agent_fields(agent))
    return fields | {"language": language_of(languages)}


def automatic_context(
    wanted: frozenset[str],
    countries: Countries,
    agent: str,
    arrival: Arrival | None = None,
    request: Request | None = None,
    address: str | None = None,
    languages: str = "",
) -> dict[str, Any]:
    """At least the `wanted` fields that can be known. `request` is given if it is the visitor's."""
    languages = request.headers.get("accept-language", "") if request else languages
    fields = browser_fields(wanted, agent, languages, arrival)
    if "country" in wanted:
        fields["country"] = (
            countries.of_request(request) if request else address and countries.of_address(address)
        )
    return fields
