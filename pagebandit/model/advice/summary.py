"""What an experiment has earned so far, and what its state means for the advice, in plain words."""

from msgspec.structs import replace

from pagebandit.model.advice.answers import range_text
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.formatting import count_text, duration_text, lift, money, size
from pagebandit.model.stats.report import Next, Report

STATES = {
    "draft": "It is a draft, so no visits are counted until it is started.",
    "scheduled": "It has yet to start, so no visits are counted.",
    "shipped": "A page is shipped, so no new visits are counted.",
    "ended": "It is over, so no new visits are counted.",
}


def with_summary(report: Report) -> Report:
    ahead = _in_its_state(report)
    return replace(report, summary=_summary(report), advice=ahead.text, next=ahead)


def _in_its_state(report: Report) -> Next:
    """The action stays what the evidence calls for, but only a running experiment can be left to
    run."""
    ahead = report.next
    if report.state != "running":
        state = STATES.get(report.state, f"It is {report.state}, so no new visits are counted.")
        if ahead.action == "wait":
            undecided = " It stopped before the results called for a decision." * bool(
                report.visits
            )
            return replace(ahead, text=state + undecided, wait=None)
        return replace(
            ahead, text=f"{state} Were it running, the advice would be this. {ahead.text}"
        )
    if not (report.visits or report.trained or _narrowed(report)):
        return replace(ahead, text="Add the tag to the page, or ask for decisions from a server.")
    return ahead


def _narrowed(report: Report) -> bool:
    return bool(report.filters.first or report.filters.last or report.filters.segment)


def _summary(report: Report) -> str:
    if not report.visits:
        return "No visits match these filters." if _narrowed(report) else "No visits yet."
    what = report.measure
    found = report.revenue_lift if what == "revenue" else report.lift
    if found.estimate is None:
        so_far = f"{count_text(report.visits, 'visit')} and "
        so_far += f"{count_text(report.conversions, 'conversion')} so far."
        if found.verdict == "higher":
            return f"{so_far} It beats your original page, which has brought no {what} yet."
        if not report.groups[HOLDOUT].share and not report.groups[HOLDOUT].visits:
            return f"{so_far} Without a holdout, what it has earned cannot be measured."
        early = f"{so_far} It is too early to say what it has earned"
        if report.settled * 2 < report.visitors:
            window = duration_text(report.outcome_window)
            return f"{early}: visitors are compared {window} after they came."
        return f"{early}: there are {found.reason}."
    if found.verdict == "unclear":
        return (
            f"No clear difference in {what} from your original page yet. The best guess is "
            f"{lift(found.estimate, 0)}, and the truth is {range_text(found)}."
        )
    gained, amounts = found.verdict == "higher", []
    if report.lift.verdict == found.verdict and (extra := report.lift.extra.estimate):
        amounts.append(count_text(abs(extra), "conversion"))
    if report.revenue_lift.verdict == found.verdict and (
        extra := report.revenue_lift.extra.estimate
    ):
        amounts.append(f"{money(abs(extra), report.currency)} in revenue")
    direction = "more" if gained else "less" if what == "revenue" else "fewer"
    return (
        f"So far it has {'gained' if gained else 'lost'} about {' and '.join(amounts)}. It brings "
        f"{size(found.estimate)} {direction} {what} per visitor than your original page, "
        f"{range_text(found)}."
    )
