"""What the report says of the same visits, which an analysis repeats instead of contradicting."""

from msgspec import Struct

from pagebandit.model.explain.insights import EVERYONE
from pagebandit.model.stats.report import Answer, Lift, Report

# The report leaves out imported and unsettled visits, and those from before a segment was named.
# Where it has less than this share of an analysis's visits, the analysis knows better.
LEAST_SHARE = 0.5


class Reported(Struct, frozen=True):
    """All of it is in what the experiment optimizes."""

    settled: int = 0
    visits: dict[str, int] = {}  # by segment, as a filter names it, and for `EVERYONE`
    lifts: dict[str, Lift] = {}  # likewise
    effects: dict[str, dict[str, Lift]] = {}  # by feature, then by variant
    answers: dict[str, Answer] = {}

    @classmethod
    def of(cls, report: Report) -> "Reported":
        revenue = report.measure == "revenue"
        effects = {
            feature: {
                variant.name: effect
                for variant in variants
                if (effect := variant.revenue_effect if revenue else variant.effect)
                and not variant.retired
            }
            for feature, variants in report.features.items()
        }
        visits = {own.name: own.visits for own in report.segments} | {EVERYONE: report.visits}
        lifts = {own.name: own.lift for own in report.segments}
        lifts[EVERYONE] = report.revenue_lift if revenue else report.lift
        return cls(report.settled, visits, lifts, effects, report.answers)

    def lift_of(self, segment: str | None, visits: int) -> Lift | None:
        """That of a segment in which the analysis has so many visits."""
        if segment is None or self.visits.get(segment, 0) < LEAST_SHARE * visits:
            return None
        return self.lifts.get(segment)
