"""What each piece of news says. It is plain text, in the report's own words, about one site."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import Struct

from pagebandit.model.formatting import count_text
from pagebandit.model.stats.report import Overview, Report
from pagebandit.model.times import DAY, HOUR

WEEK = 7 * DAY
DIGEST_TIME = 4 * DAY + 8 * HOUR  # Monday at 08:00 UTC, since 1970 began on a Thursday
MOST_IN_DIGEST = 30  # experiments that are told of in full
HEADLINES = {
    "wait": "keep waiting",
    "ship": "ready to ship",
    "keep": "keep it running",
    "rethink": "time to rethink",
    "stop": "time to stop",
}


class Paragraph(Struct, frozen=True):
    heading: str
    text: str


class News(Struct, frozen=True):
    kind: Literal["alert", "next", "digest"]
    site: str
    title: str
    paragraphs: list[Paragraph]
    path: str  # of the dashboard's page that says more
    facts: dict[str, Any]  # for a program that takes the webhook


def of_alert(
    site: str, name: str, check: str, title: str, message: str, raised: float, paused: bool
) -> News:
    facts = {
        "experiment": name,
        "check": check,
        "title": title,
        "message": message,
        "raised": datetime.fromtimestamp(raised, UTC),
        "paused": paused,
    }
    said = Paragraph(name, message + " It has been paused." * paused)
    return News("alert", site, f"Alert for {name}: {title}", [said], _page(name), facts)


def of_next(site: str, report: Report, before: str) -> News:
    name, action = report.name, report.next.action
    said = Paragraph(name, f"{report.next.text} {report.summary}")
    facts = _facts(report) | {"before": before}
    return News("next", site, f"{name}: {HEADLINES[action]}", [said], _page(name), facts)


def worth_telling(rows: Sequence[Overview]) -> list[Overview]:
    """The experiments that belong in a digest: those with alerts first, and then the busiest."""
    current = [
        row
        for row in rows
        if row.state == "running" or (row.state != "archived" and (row.alerts or _week(row)))
    ]
    return sorted(current, key=lambda row: (not row.alerts, -_week(row)))


def digest(site: str, rows: Sequence[Overview], reports: Sequence[Report]) -> News:
    """`reports` are those of the first of the `rows`."""
    paragraphs, facts = [], []
    for row, report in zip(rows, reports, strict=False):
        alerts = [check.message for check in row.alerts if check.message not in report.next.text]
        visits = f"{count_text(_week(row), 'visit')} in the last seven days."
        text = " ".join([report.next.text, report.summary, visits, *alerts])
        paragraphs.append(Paragraph(row.name, text))
        facts.append(_facts(report) | {"week_visits": _week(row)})
    if rest := len(rows) - len(reports):
        paragraphs.append(Paragraph("Also", f"{count_text(rest, 'quieter experiment')}."))
    paragraphs = paragraphs or [Paragraph(site, "No experiment is running.")]
    title = f"The week's experiments on the site {site}"
    return News("digest", site, title, paragraphs, "/dashboard", {"experiments": facts})


def next_digest(now: float) -> float:
    return now - (now - DIGEST_TIME) % WEEK + WEEK


def _week(row: Overview) -> int:
    return sum(row.recent_visits[-7:])


def _page(name: str) -> str:
    return f"/dashboard/experiments/{name}"


def _facts(report: Report) -> dict[str, Any]:
    return {
        "experiment": report.name,
        "state": report.state,
        "summary": report.summary,
        "next": report.next,
    }
