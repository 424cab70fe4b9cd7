"""A visitor's context: what their caller sent, and the automatic fields that it left out."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from sanic import Request

from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.web.automatic import (
    FROM_AGENT,
    Arrival,
    arrival_fields,
    automatic_fields,
    language_of,
)
from pagebandit.service.visitors.agents import agent_fields
from pagebandit.service.visitors.countries import Countries

CACHED_BROWSERS, LONGEST_CACHED_URLS = 512, 500


class Contexts:
    """Builds the contexts of one version of an experiment, for every way in."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self.automatic = automatic_fields(experiment.definition.context)
        self._cached = lru_cache(CACHED_BROWSERS)(self._filled_in)

    def build(
        self,
        sent: Mapping[str, Any],
        agent: str,
        arrival: Arrival | None,
        countries: Countries,
        request: Request | None,
        address: str = "",
        languages: str = "",
    ) -> Context:
        """`request` is given if it is the visitor's own. Otherwise a server may have passed on
        their `address` and `languages`."""
        if not self.automatic or self.automatic.issubset(sent):
            return self._experiment.context(sent)
        languages = (request.headers.get("accept-language", "") if request else languages)[:8]
        if "country" in self.automatic and "country" not in sent:
            country = countries.of_request(request) if request else countries.of_address(address)
            sent = {**sent, "country": country}
        # A campaign brings many visitors with the same browser and URL. Their context is cached,
        # unless the caller has sent fields of its own.
        short = arrival and len(arrival.query) + len(arrival.referrer or "") < LONGEST_CACHED_URLS
        if short and not sent:
            return self._cached(agent, languages, arrival)
        return self._filled_in(agent, languages, arrival, sent)

    def _filled_in(
        self, agent: str, languages: str, arrival: Arrival | None, sent: Mapping[str, Any] = {}
    ) -> Context:
        known = arrival_fields(arrival) if arrival else {}
        known["language"] = language_of(languages)
        if not self.automatic.difference(sent).isdisjoint(FROM_AGENT):
            known.update(agent_fields(agent))
        return self._experiment.context({**{f: known.get(f) for f in self.automatic}, **sent})
