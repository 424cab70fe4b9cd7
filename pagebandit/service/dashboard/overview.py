"""All experiments at a lazy."""

import asyncio
import math
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sanic import Request

from pagebandit.model.reporting.overview import LazyOverview
from pagebandit.model.stats.report import Lift, Overview
from pagebandit.service.auth.access import Access
from pagebandit.service.dashboard.rendering import View, caller_of, page
from pagebandit.service.routes.route import read_query
from pagebandit.service.state import Service
from pagebandit.store.learning import reports

PER_PAGE = 50


class Listing(Struct, frozen=True):
    search: str = ""
    site: str = ""
    show: Literal["all", "attention", "drafts", "running", "paused", "finished", "archived"] = "all"
    sort: Literal["", "name", "visits", "lift"] = ""
    page: Annotated[int, Meta(ge=1)] = 1


SHOWN: dict[str, Callable[[Overview], bool]] = {
    "all": lambda row: row.state != "archived",
    "attention": lambda row: row.state != "archived" and bool(row.alerts),
    "drafts": lambda row: row.state in ("draft", "scheduled"),
    "running": lambda row: row.state == "running",
    "paused": lambda row: row.state == "paused",
    "finished": lambda row: row.state in ("shipped", "ended"),
    "archived": lambda row: row.state == "archived",
}
ORDERS: dict[str, Callable[[Overview], Any]] = {
    "": lambda row: (not row.alerts, row.state != "running", -sum(row.recent_visits), -row.created),
    "name": lambda row: row.name.lower(),
    "visits": lambda row: -row.visits,
}


def _page_of(
    rows: list[Overview], lazies: list[LazyOverview], sort: str, number: int
) -> list[tuple[Overview, Lift]]:
    """One page's rows. Only their lifts are measured, unless the order depends on all of them."""
    by_name = {lazy.row.name: lazy for lazy in lazies}

    @cache
    def lift(name: str) -> Lift:
        return by_name[name].lift(revenue=by_name[name].row.optimize == "revenue")

    def by_lift(row: Overview) -> float:
        return math.inf if (estimate := lift(row.name).estimate) is None else -estimate

    rows = sorted(rows, key=ORDERS.get(sort, by_lift))
    return [(row, lift(row.name)) for row in rows[(number - 1) * PER_PAGE :][:PER_PAGE]]


@page("", Access.VIEWER, scoped=True)
async def overview_page(service: Service, request: Request) -> View:
    listing = read_query(request, Listing)
    lazies = await reports.lazy_overview(service.database, caller_of(request).sites)
    everything = [lazy.row for lazy in lazies]
    found = [row for row in everything if listing.search.strip().lower() in row.name.lower()]
    found = [row for row in found if listing.site in ("", row.site)]
    rows = list(filter(SHOWN[listing.show], found))
    pages = max(1, math.ceil(len(rows) / PER_PAGE))
    number = min(listing.page, pages)
    values = {
        "listing": listing,
        "sites": sorted({row.site for row in everything}),
        "exist": bool(everything),
        "counts": {show: sum(map(test, found)) for show, test in SHOWN.items()},
        "rows": await asyncio.to_thread(_page_of, rows, lazies, listing.sort, number),
        "number": number,
        "pages": pages,
    }
    return View("overview", values)
