"""Where news goes, which only the installation's admin may see and set."""

from sanic import Request

from pagebandit.model.news.destinations import mail_account
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.rendering import View, page
from pagebandit.service.state import Service
from pagebandit.store.access import sites
from pagebandit.store.news import destinations


@page("/news", Access.ADMIN)
async def news_page(service: Service, request: Request) -> View:
    server = await destinations.mail_server(service.database)
    values = {
        "destinations": await destinations.listed(service.database),
        "sites": await sites.names(service.database),
        "mail_host": server and mail_account(server).host,
        "sender": server.sender if server else "",
    }
    return View("news", values)
