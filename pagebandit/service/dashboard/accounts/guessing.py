"""Limits how often a token or a password can be guessed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sanic import Request

from pagebandit.model.ids import visitor_hash
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import MINUTE
from pagebandit.service.http.addresses import network_of
from pagebandit.service.state import Service
from pagebandit.store.access import logins, people

MOST_PER_NETWORK = 10
# This is the higher limit, so that a single network cannot lock a person out.
MOST_PER_NAME = 30


@asynccontextmanager
async def attempt(service: Service, request: Request, name: str = "") -> AsyncIterator[None]:
    """Counts as a wrong guess, from this network and at this person's name, if the block raises."""
    limits = {network_of(service.gate.proxies.client(request)): MOST_PER_NETWORK}
    if name:
        limits[f"person {people.folded(name)}"] = MOST_PER_NAME
    sources = {visitor_hash(service.catalog.secret, who): most for who, most in limits.items()}
    for source, most in sources.items():
        if not await logins.may_try(service.database, source, most):
            wait = f"wait {logins.PERIOD // MINUTE} minutes"
            raise Refusal(f"there have been too many wrong attempts; {wait}", None, 429)
    yield
    for source in sources:
        await logins.forgive(service.database, source)
