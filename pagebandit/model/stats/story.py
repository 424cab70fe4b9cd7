"""A report in plain words: did it earn anything, and what to do next."""

from msgspec.structs import replace

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.formatting import count_text, duration_text, money, percent
from pagebandit.model.formatting import lift as signed
from pagebandit.model.stats.report import Lift, Next, Report

LIKELY = 0.95


def told(report: Report, experiment: Experiment) -> Report:
    revenue = report.optimize == "revenue"
    lift = report.revenue_lift if revenue else report.lift
    advice = _advice(report, lift, experiment)
    ahead = Next("stop" if lift.verdict == "lower" else "wait", advice)
    return replace(report, summary=_summary(report, lift, revenue), advice=advice, next=ahead)


def _summary(report: Report, lift: Lift, revenue: bool) -> str:
    if not report.visits:
        narrowed = report.filters.first or report.filters.last or report.filters.segment
        return "No visits match these filters." if narrowed else "No visits yet."
    what = "revenue" if revenue else "conversions"
    if lift.estimate is None or lift.low is None or lift.high is None:
        so_far = f"{count_text(report.visits, 'visit')} and "
        so_far += f"{count_text(report.conversions, 'conversion')} so far."
        if lift.verdict == "higher":
            return f"{so_far} It beats the holdout, which has brought no {what} yet."
        if not report.groups[HOLDOUT].share and not report.groups[HOLDOUT].visits:
            return f"{so_far} Without a holdout, the lift cannot be measured."
        if report.settled * 2 < report.visitors:
            window = duration_text(report.outcome_window)
            return f"{so_far} Too early for a lift: visitors are compared {window} after they came."
        return f"{so_far} Too early for a lift: there are {lift.reason}."
    between = f"between {signed(lift.low)} and {signed(lift.high)}"
    if lift.verdict == "unclear":
        return (
            f"No clear difference from the holdout yet. The lift in {what} is {between}; "
            f"the best guess is {signed(lift.estimate)}."
        )
    gained = lift.verdict == "higher"
    amounts = []
    if report.lift.verdict == lift.verdict and report.lift.extra.estimate:
        amounts.append(count_text(abs(report.lift.extra.estimate), "conversion"))
    if report.revenue_lift.verdict == lift.verdict and report.revenue_lift.extra.estimate:
        amount = money(abs(report.revenue_lift.extra.estimate), report.currency)
        amounts.append(f"{amount} in revenue")
    direction = "more" if gained else "less" if revenue else "fewer"
    return (
        f"It brings {percent(abs(lift.estimate))} {direction} {what} "
        f"per visitor than the holdout ({between}). So far it has "
        f"{'gained' if gained else 'lost'} about {' and '.join(amounts)}."
    )


def _advice(report: Report, lift: Lift, experiment: Experiment) -> str:
    alerts = [check for check in report.health if not check.ok and check.name != "delay_too_short"]
    if alerts:
        return alerts[0].message
    if report.state != "running":
        return f"It is {report.state.replace('ended', 'over')}, so no new visits are counted."
    if not report.visits:
        return (
            "" if report.trained else "Add the tag to the page, or ask for decisions from a server."
        )
    if lift.verdict == "lower":
        return "Pause it, or retire the variants that do worse than their control."
    said = [report.outlook.text] if report.outlook else []
    effects = [
        (f"{feature}={v.name}", v.revenue_effect if report.optimize == "revenue" else v.effect)
        for feature, variants in report.features.items()
        for v in variants
        if not v.retired
    ]
    for verdict, words in (("higher", "Better than the control"), ("lower", "Worse, so replace")):
        if names := [name for name, effect in effects if effect and effect.verdict == verdict]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            said.append(f"{words}: {', '.join(names[:5])}{more}.")
    leaders = [
        f"{feature}={v.name}"
        for feature, variants in report.features.items()
        for v in variants
        if (v.chance_best or 0) >= LIKELY and len(variants) > 1
    ]
    if leaders:
        said.append(f"Very likely the best: {', '.join(leaders)}.")
    if lift.verdict == "higher" and experiment.groups[0].share > 0.1:
        said.append("With holdout = 0.1, more visitors would get the better pages.")
    return " ".join(["Keep it running.", *filter(None, said)])
