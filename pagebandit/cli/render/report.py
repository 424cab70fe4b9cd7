"""Reports as they look in a terminal."""

import textwrap
from typing import Any

from pagebandit.cli.app import print_table, printable
from pagebandit.model.formatting import (
    UNKNOWN,
    chance,
    count_text,
    duration_text,
    lift_text,
    money,
    percent,
    short_percent,
)
from pagebandit.model.glossary import TERMS
from pagebandit.model.stats.report import Counts, Lift, Overview, Report

WIDTH = 100
RAW = ["raw visits", "conversions", "rate"]


def print_overview(rows: list[Overview]) -> None:
    if not rows:
        return print("No experiments yet; add one with `pagebandit apply FILE`.")
    several = len({row.site for row in rows}) > 1
    cells = [
        [
            row.name,
            *[row.site] * several,
            row.state,
            ", ".join(alert.name for alert in row.alerts) or "-",
            *_raw(row),
            _lift(row.revenue_lift if row.optimize == "revenue" else row.lift),
        ]
        for row in rows
    ]
    headings = ["experiment", *["site"] * several, "state", "alerts"]
    figures = ["visits", "conversions", "rate", "lift"]
    return print_table(headings + figures, cells, left=len(headings))


def print_report(report: Report) -> None:
    filters = report.filters
    narrowed = {"from": filters.first, "to": filters.last, "segment": filters.segment}
    print(
        f"{report.name}: {report.state}, {report.trained:,} visits learned, "
        f"{percent(report.random_share)} random",
        *(f"{key} {value}" for key, value in narrowed.items() if value),
        sep=", ",
    )
    if report.value or report.measure == "revenue":
        print(f"Everything is ranked by {report.measure} per visitor.")
    _say(
        " ".join([report.summary, report.outlook.text if report.outlook and report.visits else ""])
    )
    for feature, answer in report.answers.items() if report.visits else ():
        _say(f"{feature}: {answer.text}")
    _say(f"Next ({report.next.action}): {report.next.text}")
    for check in report.health:
        if not check.ok and check.message not in report.next.text:
            _say(f"Alert: {check.message}")
    for fault in report.faults:
        _say(f"Fault: {fault.advice}")
    for loss in report.losses:
        _say(loss)
    if report.visits:
        _print_groups(report)
        _print_variants(report)
        _print_orders(report)
        _print_rest(report)
    passed = sum(check.ok for check in report.health)
    _say(
        f"Health: {passed} of {len(report.health)} checks pass. Lifts are over the "
        f"{count_text(report.settled, 'visitor')} whose outcome window of "
        f"{duration_text(report.outcome_window)} has closed. Ranges are 95% intervals, and hold "
        "however often you look; * marks a clear difference."
    )


def _say(text: str) -> None:
    if text:
        print("\n" + textwrap.fill(printable(text), WIDTH))


def _table(headings: list[str], rows: list[list[Any]], left: int = 1) -> None:
    if rows:
        print()
        print_table(headings, rows, left=left)


def _raw(counts: Counts) -> list[object]:
    rate = percent(counts.conversions / counts.visits if counts.visits else None, 2)
    return [counts.visits, counts.conversions, rate]


def _lift(lift: Lift | None) -> str:
    if lift is None:
        return "control"
    clear = lift.verdict in ("higher", "lower")
    return "* " * clear + (lift.verdict if clear and lift.estimate is None else lift_text(lift))


def _page(page: dict[str, str] | None) -> str:
    return ", ".join(f"{feature}={name}" for feature, name in (page or {}).items()) or UNKNOWN


def _print_groups(report: Report) -> None:
    _say(f"Holdout: {TERMS['holdout']} Lift: {TERMS['lift']}")
    _table(
        ["group", "share", *RAW, "revenue"],
        [
            [name, short_percent(group.share), *_raw(group), money(group.value, report.currency)]
            for name, group in report.groups.items()
        ],
    )
    lifts = [["conversions", _lift(report.lift)]]
    if report.value:
        lifts.append(["revenue", _lift(report.revenue_lift)])
    if report.revenue_lift_without_outliers:
        lifts.append(["revenue without outliers", _lift(report.revenue_lift_without_outliers)])
    _table(["per visitor", "lift over the holdout"], lifts)
    _table(
        ["group", "against", "conversions", "revenue"],
        [[c.group, c.against, _lift(c.lift), _lift(c.revenue_lift)] for c in report.comparisons],
        left=2,
    )
    _table(["step", *RAW], [[step.name, *_raw(step)] for step in report.steps])


def _print_variants(report: Report) -> None:
    rows = [
        [
            f"{feature}.{v.name}" + " (retired)" * v.retired,
            _lift(v.revenue_effect if report.measure == "revenue" else v.effect),
            chance(v.chance_best),
            *_raw(v),
        ]
        for feature, variants in report.features.items()
        for v in variants
    ]
    _table(["variant", f"effect on {report.measure}", "chance best", *RAW], rows)
    if report.best_page:
        _say(f"Best page so far: {_page(report.best_page)}")
    _table(
        ["segment (all days)", "best page", "visits", "lift"],
        [
            [
                s.name,
                _page(s.best_page) if s.differs else "as for everyone",
                s.visits,
                _lift(s.lift),
            ]
            for s in report.segments
        ],
        left=2,
    )


def _print_orders(report: Report) -> None:
    boxes = {name: group.orders for name, group in report.groups.items() if group.orders}
    rows = []
    for name, box in boxes.items():
        amounts = box.low, box.q1, box.median, box.q3, box.high, box.mean
        rows.append([name, box.orders, *(money(a, None) for a in amounts), box.outlier_orders])
    _table(["order values", "orders", "low", "25%", "50%", "75%", "high", "mean", "outliers"], rows)
    for name, box in boxes.items():
        if box.outliers:
            largest = "; ".join(money(o.value, report.currency) for o in box.outliers[:5])
            _say(f"Largest outliers in {name}: {largest}")
    if report.unverified_value:
        claimed = money(report.unverified_value, report.currency)
        _say(f"Browsers claimed another {claimed}, which is unverified and left out.")


def _print_rest(report: Report) -> None:
    _table(
        ["event", "guardrail", "visitors", "lift", "without waiting for the window"],
        [
            [
                event.name,
                "breached" if event.breached else "holds" if event.guardrail else "-",
                event.visitors,
                _lift(event.lift),
                _lift(event.so_far),
            ]
            for event in report.events
        ],
        left=2,
    )
    if report.lags.median and report.lags.p95:
        _say(
            f"Half of the conversions came within {duration_text(report.lags.median)} of the "
            f"visit, and 95% within {duration_text(report.lags.p95)}."
        )
