"""Where news goes. Each worker also takes its turn to send what is waiting."""

import asyncio
from contextlib import suppress

from sanic import Request

from pagebandit.model.news.destinations import Destination, MailServer, NewDestination
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.news import delivery
from pagebandit.service.routes.operations import Done
from pagebandit.service.routes.route import background, body_reader, route
from pagebandit.service.state import Service
from pagebandit.store.news import destinations
from pagebandit.store.postgres.database import Unavailable

POLL_SECONDS = 2.0
read_new, read_server = body_reader(NewDestination), body_reader(MailServer)


@background
async def send_news(service: Service) -> None:
    settings = service.settings
    while True:
        await asyncio.sleep(POLL_SECONDS)
        with suppress(Unavailable):
            if service.catalog.ready and not service.breaker.away:
                await delivery.deliver(
                    service.database, settings.alert_webhook, settings.public_url
                )


@route("GET", "/v1/news", Access.ADMIN, answer=list[Destination])
async def list_destinations(
    service: Service, request: Request, caller: Caller
) -> list[Destination]:
    """Where each site's news goes, and whether the latest message arrived."""
    return await destinations.listed(service.database)


@route("POST", "/v1/news", Access.ADMIN, body=NewDestination, answer=Destination)
async def add_destination(service: Service, request: Request, caller: Caller) -> Destination:
    """Sends a site's news to a chat channel, a webhook or a mailbox."""
    return await destinations.add(service.database, read_new(request))


@route("POST", "/v1/news/<id>/test", Access.ADMIN, answer=Done)
async def try_destination(service: Service, request: Request, caller: Caller, id: str) -> Done:
    """Sends a destination its site's digest now. If it is not taken, the answer is 424."""
    public_url = service.settings.public_url
    return Done(await delivery.send_digest(service.database, _number(id), public_url))


@route("POST", "/v1/news/<id>/remove", Access.ADMIN, answer=Done)
async def remove_destination(service: Service, request: Request, caller: Caller, id: str) -> Done:
    """Stops sending news to a destination."""
    return Done(await destinations.remove(service.database, _number(id)))


@route("POST", "/v1/news/smtp", Access.ADMIN, body=MailServer, answer=Done)
async def set_mail_server(service: Service, request: Request, caller: Caller) -> Done:
    """Names the mail server that e-mail goes through. Its password is never shown again."""
    return Done(await destinations.set_mail_server(service.database, read_server(request)))


def _number(id: str) -> int:
    return int(id) if id.isdecimal() and len(id) < 10 else 0
