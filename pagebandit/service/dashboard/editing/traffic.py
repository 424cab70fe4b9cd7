"""A site's traffic, as far as its other experiments have seen it."""

from statistics import fmean

from msgspec import Struct

from pagebandit.model.experiment.audience import audience_test
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.stats.report import Overview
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
    """From the busiest experiment on the same paths, or else the busiest of the site."""
    lives = service.catalog.by_name
    rows = [
        row
        for row in await reports.overview(service.database, [draft.definition.site])
        if any(row.recent_visits)
        and row.name in lives
        and lives[row.name].experiment.definition.traffic
    ]
    if not rows:
        return None
    paths = draft.definition.paths
    row = max(rows, key=lambda r: (lives[r.name].experiment.definition.paths == paths, _daily(r)))
    live = lives[row.name]
    other = live.experiment
    daily, share = _daily(row) / other.definition.traffic, None
    if not draft.definition.audience:
        share = 1.0
    elif draft.definition.audience.keys() <= other.live_fields.keys():
        visitors, enters = (
            await contexts.latest(service.database, {live.id: other}),
            audience_test(draft),
        )
        fields = {
            name
            for name, (_, kind) in other.live_fields.items()
            if draft.definition.context.get(name) == kind
        }
        inside = [
            enters(draft.context({name: seen.get(name) for name in fields})) for seen in visitors
        ]
        share = fmean(inside) if any(inside) else None
    rate = row.conversions / row.visits if row.conversions >= FEWEST_CONVERSIONS else None
    return SiteTraffic(row.name, daily * (share or 1), rate, share is not None)


def _daily(row: Overview) -> float:
    """The first and the last day with visits may be only parts of days, so they count last."""
    days = [visits for visits in row.recent_visits if visits]
    return fmean(days[1:-1]) if len(days) > 2 else max(days)
