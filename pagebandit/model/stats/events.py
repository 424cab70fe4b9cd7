"""Events other than the goal, as secondary measures and as guardrails."""

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.experiment.guardrails import Guardrail
from pagebandit.model.formatting import lift_text
from pagebandit.model.stats import lift
from pagebandit.model.stats.report import Check, EventReport, Lift
from pagebandit.model.stats.tally import EVENT, Tally

# This many event names are tallied at once, besides the guardrails'. `heavy_hitters.py` admits
# common ones later.
MOST_NAMES = 20
GUARDRAIL = "guardrail:"  # A guardrail's check is named by this prefix and its event's name.


def sizes(tally: Tally) -> dict[str, float]:
    """The number of visitors who had each event that is tallied."""
    found: dict[str, float] = {}
    for name, table in tally.items():
        if name.kind == EVENT:
            found[name.event] = found.get(name.event, 0.0) + table.sums.sum()
    return found


def _measure(tally: Tally, name: str, experiment: Experiment) -> lift.Measure:
    goal = name == experiment.definition.goal
    return lift.conversions(tally) if goal else lift.event(tally, name)


def visitors_with(tally: Tally, name: str, experiment: Experiment, in_holdout: bool) -> float:
    """The number of visitors who had the event, either in the holdout or outside it."""
    arms = _measure(tally, name, experiment).items()
    return sum(float(had) for arm, (_, had, *_) in arms if (arm.group == HOLDOUT) == in_holdout)


def _breached(guardrail: Guardrail, found: Lift) -> bool:
    return found.verdict == ("higher" if guardrail.worse == "more" else "lower")


def describe(traffic: Tally, results: Tally, experiment: Experiment) -> list[EventReport]:
    guardrails, found = experiment.definition.guardrails, []
    others = {name: size for name, size in sizes(traffic).items() if name not in guardrails}
    for name in [*guardrails, *sorted(others, key=lambda name: (-others[name], name))]:
        measure, guardrail = _measure(traffic, name, experiment), guardrails.get(name)
        visitors, so_far = round(sum(m[1] for m in measure.values())), lift.lift(measure, "events")
        if visitors or guardrail:
            found.append(
                EventReport(
                    name=name,
                    visitors=visitors,
                    lift=lift.lift(_measure(results, name, experiment), "events"),
                    so_far=so_far,
                    guardrail=guardrail.worse if guardrail else None,
                    pauses=bool(guardrail and guardrail.pause),
                    breached=bool(guardrail and _breached(guardrail, so_far)),
                )
            )
    return found


def guardrail_checks(traffic: Tally, experiment: Experiment) -> list[Check]:
    """Checks all events so far, since harm should not wait for the outcome window to close."""
    checks = []
    for name, guardrail in experiment.definition.guardrails.items():
        found = lift.lift(_measure(traffic, name, experiment), "events")
        if breached := _breached(guardrail, found):
            message = (
                f"{name} happens to {found.rate:.2%} of visitors, and to {found.baseline:.2%} in "
                "the holdout. That is worse beyond chance; find the variant that causes it."
            )
        elif found.estimate is None:
            message = f"{name} is not known to be worse: {found.reason}."
        else:
            message = f"{name} is not known to be worse: {lift_text(found)} against the holdout."
        checks.append(Check(GUARDRAIL + name, f"Guardrail on {name}", not breached, message))
    return checks
