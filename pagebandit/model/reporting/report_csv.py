"""A report as one table: a row for the whole, and for each group, variant, day and so on."""

import csv
import io
import re
from collections.abc import Iterator

import msgspec

from pagebandit.model.cells import safe_cell
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats.report import Counts, Lift, Report

COLUMNS = (
    *("kind", "of", "name", "against", "visits", "conversions", "value", "unverified_value"),
    *("lift", "lift_low", "lift_high", "revenue_lift", "revenue_lift_low", "revenue_lift_high"),
    *("chance_best", "from", "to", "segment", "measure"),
)
# A segment's row is about all days, whatever the filters, and its cells say so.
UNFILTERED = dict.fromkeys(("from", "to", "segment"))


def report_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS)
    writer.writeheader()
    filters = msgspec.to_builtins(report.filters) | {"measure": report.measure}
    for row in _rows(report):
        writer.writerow({key: safe_cell(cell) for key, cell in (filters | row).items()})
    return text.getvalue()


def file_name(report: Report) -> str:
    """Such as "sale_from-2027-03-01_segment-source-ads.csv". It is safe in a header."""
    filters = msgspec.to_builtins(report.filters)
    parts = [report.name, *(f"{key}-{value}" for key, value in filters.items() if value)]
    return re.sub(r"[^\w.-]+", "-", "_".join(parts), flags=re.ASCII)[:200] + ".csv"


def _row(
    kind: str,
    name: str,
    counts: Counts | None = None,
    lift: Lift | None = None,
    revenue_lift: Lift | None = None,
    **cells: object,
) -> dict[str, object]:
    if counts:
        cells |= {field: getattr(counts, field) for field in Counts.__struct_fields__}
    for key, found in (("lift", lift), ("revenue_lift", revenue_lift)):
        if found:
            cells |= {key: found.estimate, f"{key}_low": found.low, f"{key}_high": found.high}
    return {"kind": kind, "name": name, **cells}


def _rows(report: Report) -> Iterator[dict[str, object]]:
    yield _row("experiment", report.name, report, report.lift, report.revenue_lift, against=HOLDOUT)
    for name, group in report.groups.items():
        yield _row("group", name, group)
    for pair in report.comparisons:
        yield _row(
            "comparison", pair.group, None, pair.lift, pair.revenue_lift, against=pair.against
        )
    for feature, variants in report.features.items():
        control = next(variant.name for variant in variants if variant.control)
        for v in variants:
            kind = "retired variant" if v.retired else "variant"
            more = {"of": feature, "against": control, "chance_best": v.chance_best}
            yield _row(kind, v.name, v, v.effect, v.revenue_effect, **more)
    for step in report.steps:
        yield _row("step", step.name, step)
    for event in report.events:
        yield _row("event", event.name, None, event.lift, conversions=event.visitors)
    for own in report.segments:
        lifts = (None, own.lift) if report.measure == "revenue" else (own.lift, None)
        counted = {"visits": own.visits, "conversions": own.conversions}
        yield _row("segment", own.name, None, *lifts) | counted | UNFILTERED
    for day, counts in report.days.items():
        yield _row("day", day.isoformat(), counts)
