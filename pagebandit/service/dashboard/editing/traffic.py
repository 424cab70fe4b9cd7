"""A site's traffic, as far as its other experiments have seen it."""

from statistics import fmean

from msgspec import Struct

from pagebandit.model.experiment.audience import audience_test
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.stats.report import Overview
from pagebandit.service.decide.live import Live
from pagebandit.service.state import Service
from pagebandit.store.learning import reports
from pagebandit.store.traffic import contexts

FEWEST_CONVERSIONS = 10  # for a rate that is worth offering


class SiteTraffic(Struct, frozen=True):
    source: str  # the experiment that it was seen in
    daily: float  # visitors, of the draft's audience as far as that is known
    rate: float | None
    knows_audience: bool


async def traffic_for(service: Service, draft: Experiment) -> SiteTraffic | None:
    """From the experiment that is most like the draft, and of those the busiest."""
    ours, lives = draft.definition, service.catalog.by_name
    candidates = [
        (lazy.row, lives[lazy.row.name])
        for lazy in await reports.lazy_overview(service.database, [ours.site])
        if any(lazy.row.recent_visits) and lazy.row.name in lives
    ]

    def likeness(candidate: tuple[Overview, Live]) -> tuple[bool, bool, float]:
        theirs = candidate[1].experiment.definition
        return (
            theirs.paths == ours.paths,
            theirs.audience in ({}, ours.audience),
            _daily(candidate[0]),
        )

    if not candidates:
        return None
    row, live = max(candidates, key=likeness)
    share = await _audience_share(service, draft, live)
    daily = _daily(row) / (live.experiment.definition.traffic or 1) * (share or 1)
    rate = row.conversions / row.visits if row.conversions >= FEWEST_CONVERSIONS else None
    return SiteTraffic(row.name, daily, rate, bool(share))


async def _audience_share(service: Service, draft: Experiment, other: Live) -> float | None:
    """How many of the other's visitors are in the draft's audience, if its fields can tell."""
    ours, theirs = draft.definition, other.experiment.definition
    if ours.audience == theirs.audience:
        return 1.0
    if theirs.audience:
        return None
    shared = [name for name, kind in ours.context.items() if theirs.context.get(name) == kind]
    visitors = await contexts.latest(service.database, {other.id: other.experiment})
    enters = audience_test(draft)
    inside = [enters(draft.context({name: seen.get(name) for name in shared})) for seen in visitors]
    return fmean(inside) if inside else None


def _daily(row: Overview) -> float:
    """The first and the last day with visits may be only parts of days, so they are left out."""
    days = [visits for visits in row.recent_visits if visits]
    return fmean(days[1:-1]) if len(days) > 2 else max(days)
