"""One experiment's results."""

import time
from urllib.parse import urlencode

import msgspec
from sanic import Request

from pagebandit.model.refusal import Refusal
from pagebandit.model.stats.report import Filters, Report
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard import report_charts
from pagebandit.service.dashboard.experiment import EXPERIMENT, current, view_of
from pagebandit.service.dashboard.rendering import View, page
from pagebandit.service.decide.live import Live
from pagebandit.service.state import Service
from pagebandit.store.learning import reports

FILTERS = Filters.__struct_encode_fields__


@page(EXPERIMENT, Access.VIEWER)
async def results_page(service: Service, request: Request, name: str) -> View:
    live, problem = await current(service, name), ""
    asked = {key: request.args[key][-1] for key in FILTERS if key in request.args}
    try:
        report = await reports.report(service.database, name, _filters(asked))
    except Refusal as refusal:
        report, problem = await reports.report(service.database, name, Filters()), str(refusal)
    has_money = bool(report.value) or "revenue" in (report.optimize, report.measure)
    return view_of(
        service,
        live,
        "results",
        report=report,
        problem=problem,
        csv_query="?" + urlencode(asked) if asked else "",
        has_money=has_money,
        ship_note=_ship_note(report),
        random_shares=_random_shares(live),
        draw=report_charts,
    )


def _ship_note(report: Report) -> str:
    """What the Ship dialog says of the page that it opens on."""
    if not report.best_page:
        return "It is too early to say which page is best."
    if segment := report.filters.segment:
        return (
            f"This is the best page for {segment} alone, but everyone would see it. Clear the "
            "filter to choose for all visitors."
        )
    dated = " on the days that you chose" if report.filters.first or report.filters.last else ""
    return f"This is the best page by {report.measure}{dated}. The advice: {report.next.text}"


def _random_shares(live: Live) -> dict[str, float]:
    """By group, at the first step."""
    now = time.time()
    return {
        group: live.random_share((0, group), now) for group in live.experiment.definition.groups
    }


def _filters(asked: dict[str, str]) -> Filters:
    try:
        return msgspec.convert(asked, Filters)
    except msgspec.ValidationError as error:
        raise Refusal.of_invalid(error) from None
