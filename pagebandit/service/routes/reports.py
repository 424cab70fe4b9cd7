"""Reports."""

from sanic import HTTPResponse, Request

from pagebandit.model.reporting.report_csv import file_name, report_csv
from pagebandit.model.stats.report import Filters, Overview, Report
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.routes.route import read_query, route
from pagebandit.service.state import Service
from pagebandit.store.learning import reports


@route("GET", "/v1/overview", Access.READ, scoped=True, answer=list[Overview])
async def overview(service: Service, request: Request, caller: Caller) -> list[Overview]:
    """The state, traffic, lift and alerts of every experiment on the caller's sites."""
    return await reports.overview(service.database, caller.sites)


@route("GET", "/v1/experiments/<name>/report", Access.READ, query=Filters, answer=Report)
async def report(service: Service, request: Request, caller: Caller, name: str) -> Report:
    """An experiment's results, a few seconds behind at most."""
    return await reports.report(service.database, name, read_query(request, Filters))


@route("GET", "/v1/experiments/<name>/report.csv", Access.READ, query=Filters)
async def report_as_csv(
    service: Service, request: Request, caller: Caller, name: str
) -> HTTPResponse:
    """The report's figures as one table."""
    found = await reports.report(service.database, name, read_query(request, Filters))
    return HTTPResponse(
        report_csv(found).encode("utf-8-sig"),  # the mark tells Excel the encoding
        headers={"content-disposition": f'attachment; filename="{file_name(found)}"'},
        content_type="text/csv; charset=utf-8",
    )
