"""The charts of a report. Each is None while there is nothing to draw."""

from collections.abc import Iterable, Sequence

from pagebandit.model.formatting import lift_text, moment, percent, short_percent
from pagebandit.model.stats.report import (
    Interval,
    Lags,
    Point,
    Report,
    SchedulePoint,
    VariantReport,
)
from pagebandit.model.times import DAY, MINUTE, format_duration
from pagebandit.service.dashboard.charts import Axis, Plot, axis, time_axis

WIDEST_EFFECT = 3.0  # one wild interval would otherwise squeeze all the others to nothing


def lift_over_time(report: Report, by_revenue: bool) -> Plot | None:
    lifts = [(p.at, p.revenue_lift if by_revenue else p.lift) for p in report.timeline]
    known = [
        (at, i.estimate, i.low, i.high)
        for at, i in lifts
        if i.estimate is not None and i.low is not None and i.high is not None
    ]
    if not known:
        return None
    moments, estimates, lows, highs = zip(*known, strict=True)
    later = len(known) // 3  # the first intervals are vast, and may run off the top
    plot = Plot(time_axis(moments), axis([*lows, *highs[later:]], _signed, 5))
    plot.band(moments, lows, highs)
    plot.line(list(zip(moments, estimates, strict=True)))
    texts = [f"{_when(at, report)}\n{lift_text(Interval(*ends))}" for at, *ends in known]
    plot.describe(moments, texts)
    return plot


def traffic_shares(report: Report, variants: Sequence[VariantReport]) -> Plot | None:
    periods = zip(report.timeline, *(variant.shares for variant in variants), strict=True)
    rows = {point.at: [s or 0.0 for s in shares] for point, *shares in periods if any(shares)}
    if not rows:
        return None
    plot = Plot(time_axis(list(rows)), axis([1], short_percent, 2))
    plot.stack(list(rows), list(rows.values()))

    def leaders(shares: list[float]) -> Iterable[str]:
        ranked = sorted(zip(shares, (variant.name for variant in variants), strict=True))
        return (f"\n{name}: {percent(share, 0)}" for share, name in ranked[:-5:-1])

    plot.describe(list(rows), (_when(at, report) + "".join(leaders(s)) for at, s in rows.items()))
    return plot


def traffic(report: Report) -> Plot | None:
    points: Sequence[Point] = report.timeline
    if not any(point.visits for point in points):
        return None
    period = report.period
    plot = Plot(time_axis([points[0].at, points[-1].at + period]), axis(p.visits for p in points))
    for point in points:
        plot.bar(point.at, point.at + period, point.visits)
    plot.describe(
        [point.at + period / 2 for point in points],
        (
            f"{_when(p.at, report)}\n{p.visits:,} visits, {p.conversions:,} converted"
            for p in points
        ),
    )
    return plot


def exploration(points: Sequence[SchedulePoint]) -> Plot | None:
    if not points:
        return None
    moments = [point.at for point in points]
    plot = Plot(time_axis(moments), axis([1], short_percent, 2))
    past = [(point.at, point.share) for point in points if not point.future]
    planned = past[-1:] + [(point.at, point.share) for point in points if point.future]
    if past:
        plot.line(past)
    if len(planned) > 1:
        plot.guide(planned)
    plot.describe(moments, (f"{moment(p.at)}\n{percent(p.share)}" for p in points))
    return plot


def conversion_lag(lags: Lags) -> Plot | None:
    bins = lags.bins
    if not any(bin.conversions for bin in bins):
        return None
    edges = list(enumerate(bins, 1))[:: 1 + len(bins) // 8]
    ticks = [(0.0, "0"), *((edge, format_duration(bin.up_to)) for edge, bin in edges)]
    plot = Plot(Axis(0, max(5, len(bins)), ticks), axis(bin.conversions for bin in bins))
    for index, bin in enumerate(bins):
        plot.bar(index + 0.04, index + 0.96, bin.conversions)
    plot.describe(
        [index + 0.5 for index in range(len(bins))],
        (f"{bin.label}\n{bin.conversions:,} conversions" for bin in bins),
    )
    return plot


def effect_axis(intervals: Iterable[Interval | None]) -> Axis:
    """One scale for the intervals of a table."""
    known = [interval for interval in intervals if interval]
    widest = max([WIDEST_EFFECT, *(2 * (interval.estimate or 0) for interval in known)])
    ends = [end for i in known for end in (i.low, i.high) if end is not None]
    return Axis(min([-0.05, *ends]), min(widest, max([0.05, *ends])))


def _signed(share: float) -> str:
    return "+" * (share > 0) + short_percent(share)


def _when(at: float, report: Report) -> str:
    if report.period >= DAY:
        return moment(at, "%Y-%m-%d")
    return moment(at, "%Y-%m-%d %H:%M" + ":%S" * (report.period < MINUTE) + " UTC")
