"""Reports."""

from sanic import Request

from pagebandit.model.report import Report
from pagebandit.service.access import Access, Caller
from pagebandit.service.route import route
from pagebandit.service.state import Service
from pagebandit.store import reports


@route("GET", "/v1/experiments/<name>/report", Access.ADMIN, answer=Report)
async def report(service: Service, request: Request, caller: Caller, name: str) -> Report:
    """An experiment's results, a few seconds behind at most."""
    return await reports.report(service.database, name)
