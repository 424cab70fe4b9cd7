"""`simulate`."""

import math
import os
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import Struct
from typer import Option

from pagebandit.cli.app import Json, app, print_json, print_table
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY, parse_duration

if TYPE_CHECKING:
    from pagebandit.trainer.offline.forecast import Forecast

MOST_VISITS = 2_000_000  # all are held in memory
DAYS = 14


class AudienceKind(StrEnum):
    mixed = "mixed"
    independent = "independent"
    interacting = "interacting"
    context = "context"
    changing = "changing"


class Simulated(Struct, frozen=True):
    experiment: str
    audience: str
    seed: int
    runs: int
    visits: int
    days: float
    measure: str  # "conversions", or the currency of revenue
    best_curve: list[float]
    control_curve: list[float]
    strategies: dict[str, "Forecast"]


@app.command()
def simulate(
    file: Annotated[Path, typer.Argument(help="An experiment file.")],
    audience: Annotated[
        AudienceKind, Option(help="What taste depends on. `mixed` is interacting and context.")
    ] = AudienceKind.mixed,
    traffic: Annotated[int, Option(min=1, max=10**9, help="Visitors a day.")] = 3000,
    rate: Annotated[str, Option(help="The control page's conversion rate, as 0.05 or 5%.")] = "5%",
    days: Annotated[int | None, Option(min=1, max=3650, help=f"By default {DAYS}.")] = None,
    visits: Annotated[int | None, Option(min=100, help="Instead of --days.")] = None,
    strategy: Annotated[
        list[str] | None, Option(help="Instead of the file's groups. Repeat it to race several.")
    ] = None,
    compare: Annotated[bool, Option("--compare", help="Race every strategy.")] = False,
    effect: Annotated[float, Option(help="How much variants differ, in log-odds.")] = 0.2,
    order_value: Annotated[float, Option(help="The mean, if the file has a currency.")] = 50.0,
    lag: Annotated[str | None, Option(help="The mean time to a conversion, as 6h.")] = None,
    seed: Annotated[int, Option(min=0, help="Picks the audience and the luck.")] = 0,
    runs: Annotated[int, Option(min=1, max=100, help="Audiences to average over.")] = 1,
    json: Json = False,
) -> None:
    """Try an experiment on a made-up audience, before spending traffic on it."""
    from pagebandit.trainer.threads import ONE_THREAD

    os.environ.update(ONE_THREAD)
    from pagebandit.cli.chart import progress_bar
    from pagebandit.cli.files import naming, read_definition
    from pagebandit.model.groups import STRATEGIES
    from pagebandit.model.revision import revise
    from pagebandit.trainer.offline.hidden_audience import HiddenAudience
    from pagebandit.trainer.offline.race import race
    from pagebandit.trainer.offline.simulation import Clock
    from pagebandit.trainer.strategies import with_strategy

    if visits and days:
        raise Refusal("give either --days or --visits")
    count, today = visits or (days or DAYS) * traffic, time.time() // DAY * DAY
    _check("--visits, or --days times --traffic", count, 1, MOST_VISITS)
    _check("--effect", effect, 0, 2)
    _check("--order-value", order_value, 0.01, 1e9)
    definition = read_definition(file)
    with naming(file):
        experiment = revise(None, definition, today)
    if today < experiment.ends and not (visits or days):
        count = math.ceil(min(count, (experiment.ends - today) / DAY * traffic))
    chance, wait = _parse_rate(rate), parse_duration(lag, "--lag") if lag else 0.0
    audiences = {
        own: HiddenAudience(
            experiment,
            audience.value,
            chance,
            own,
            effect=effect,
            order_value=order_value,
            lag=wait,
        )
        for own in range(seed, seed + runs)
    }
    names: list[str] = strategy or [*STRATEGIES] * compare
    groups = "+".join(dict.fromkeys(group.strategy for group in experiment.groups[1:]))
    entrants = {name: with_strategy(experiment, name) for name in names} or {groups: experiment}
    with progress_bar("simulate", count * runs * len(entrants), quiet=json) as progress:
        found = race(entrants, audiences, Clock(count, traffic, today), progress)
    measure = (definition.optimize == "revenue" and definition.currency) or "conversions"
    result = Simulated(
        experiment.name, audience.value, seed, runs, count, count / traffic, measure,
        found.best_curve, found.control_curve, found.strategies,
    )  # fmt: skip
    if json:
        print_json(result)
    else:
        _print(result)


def _check(option: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise Refusal(f"must be between {low:,} and {high:,}, not {value:,}", option)
    return value


def _parse_rate(text: str) -> float:
    from pagebandit.model.spellings import number_readings

    rate = min(number_readings(text).values(), default=0.0)
    if not 0.00001 <= rate <= 0.99:
        raise Refusal("must be between 0.001% and 99%; write 5% or 0.05", "--rate")
    return rate


def _print(result: Simulated) -> None:
    from pagebandit.cli.chart import print_chart

    ranked = dict(sorted(result.strategies.items(), key=lambda item: item[1].regret))
    measure, rates = result.measure, result.measure == "conversions"
    print(
        f"{result.experiment}: {result.visits:,} visitors in {result.days:,.3g} days, "
        f"{result.audience} audience, seed {result.seed}"
        f"{f' and {result.runs - 1} more' if result.runs > 1 else ''}\n\n"
        f"{'Conversion rate' if rates else f'{measure} per visitor'}, outside the holdout"
    )
    print_chart(
        {name: found.curve for name, found in ranked.items()},
        {"best page for each visitor": result.best_curve, "control page": result.control_curve},
        ("{:.2%}" if rates else "{:,.2f}").format,
        ("day 0", f"day {result.days:,.3g}"),
    )
    print()
    lost = f"{measure} lost"
    if len(ranked) > 1:
        headings = ["strategy", "gained", lost, "final lift", "days to learn", "to prove"]
        rows = [[name, *_cells(found)] for name, found in ranked.items()]
        print_table(headings, rows)
    else:
        (found,) = ranked.values()
        headings = [
            f"{measure} gained over the control page",
            f"{lost} against the best page for each visitor",
            "lift over the control page at the end",
            "days to learn 80% of what there is to gain over an even split",
            "days until the report shows a lift over the holdout",
        ]
        for heading, cell in zip(headings, _cells(found), strict=True):
            print(f"{cell:>10}  {heading}")
    print("\nA dash means not within reach. The audience is made up; --runs averages over several.")


def _cells(found: "Forecast") -> list[str]:
    waits = (found.days_to_learn, found.days_to_prove)
    return [
        f"{found.gained:+,.0f}",
        f"{found.regret:,.0f}",
        "-" if found.lift is None else f"{found.lift:+.1%}",
        *("-" if days is None else f"{days:,.1f}" for days in waits),
    ]
