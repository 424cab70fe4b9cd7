"""The demo's terminal view."""

from typing import Any

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from pagebandit.model.experiment.groups import HOLDOUT, LEARNER


def rates(report: dict[str, Any]) -> dict[str, tuple[int, float]]:
    """The visits and the conversion rate of each of the two groups."""
    counts = {name: report["groups"][name] for name in (LEARNER, HOLDOUT)}
    return {
        name: (c["visits"], c["conversions"] / max(1, c["visits"])) for name, c in counts.items()
    }


def verdict(report: dict[str, Any]) -> str:
    lift = report["lift"]
    if lift["low"] is None or lift["high"] is None:
        return "Too early to measure the lift."
    return f"Lift {lift['estimate']:+.0%} (95% interval {lift['low']:+.0%} to {lift['high']:+.0%})."


def line(report: dict[str, Any], seconds: float) -> str:
    """For output that is not a terminal."""
    groups = ", ".join(f"{name} {rate:.1%} of {n:,}" for name, (n, rate) in rates(report).items())
    return f"{seconds:3.0f} s: {groups}. {verdict(report)}"


def panel(report: dict[str, Any], seconds: float, pages: dict[str, str]) -> RenderableType:
    """`pages` gives the page that each of a few kinds of visitor is now most likely to get."""
    race = Table.grid(padding=(0, 2))
    groups = rates(report)
    scale = max(0.15, *(rate for _, rate in groups.values()))
    for (name, (visits, rate)), colour in zip(groups.items(), ("green", "grey50"), strict=True):
        race.add_row(
            name, Bar(scale, 0, rate, width=32, color=colour), f"{rate:6.1%}", f"of {visits:,}"
        )
    learned = Table("visitor", "most likely page", box=None, pad_edge=False)
    for visitor, page in pages.items():
        learned.add_row(visitor, page)
    progress = (
        f"{report['trained']:,} visits learned, {report['random_share']:.1%} explored at random"
    )
    parts = race, "", Text(verdict(report), "bold"), Text(progress, "dim"), "", learned
    return Panel(
        Group(*parts), title=f"conversions after {seconds:.0f} s", padding=(1, 2), expand=False
    )
