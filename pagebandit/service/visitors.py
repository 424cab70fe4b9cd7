"""What can be told of a visitor from their request, or from what a server passes on."""

from typing import Any

from sanic import Request

from pagebandit.model.automatic import FROM_AGENT, Arrival, arrival_fields, language_of
from pagebandit.service.agents import agent_fields
from pagebandit.service.countries import Countries


def automatic_context(
    wanted: frozenset[str],
    countries: Countries,
    agent: str,
    arrival: Arrival | None = None,
    request: Request | None = None,
    address: str | None = None,
) -> dict[str, Any]:
    """At least the `wanted` fields that can be known. `request` is given if it is the visitor's."""
    fields = arrival_fields(arrival) if arrival else {}
    if not wanted.isdisjoint(FROM_AGENT):
        fields.update(agent_fields(agent))
    if request and "language" in wanted:
        fields["language"] = language_of(request.headers.get("accept-language", ""))
    if "country" in wanted:
        fields["country"] = (
            countries.of_request(request) if request else address and countries.of_address(address)
        )
    return fields
