"""`simulate`."""

import math
import os
import time
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from pagebandit.cli.app import Json, Many, app, print_json
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY, parse_duration
from pagebandit.trainer.offline.tastes import EFFECT, ORDER_VALUE, AudienceKind

MOST_VISITS = 2_000_000  # all are held in memory
DAYS = 14


@app.command()
def simulate(
    file: Annotated[Path, typer.Argument(help="An experiment file.")],
    audience: Annotated[
        AudienceKind, Option(help="What taste depends on. `mixed` is interacting and context.")
    ] = "mixed",
    traffic: Annotated[
        int, Option(min=1, max=10**9, help="Visitors a day who are in the file's audience.")
    ] = 3000,
    rate: Annotated[str, Option(help="The control page's conversion rate, as 0.05 or 5%.")] = "5%",
    days: Annotated[int | None, Option(min=1, max=3650, help=f"By default {DAYS}.")] = None,
    visits: Annotated[
        int | None, Option(min=100, help="Visitors who enter, instead of --days.")
    ] = None,
    strategy: Annotated[
        Many, Option(help="Instead of the file's groups. Repeat it to race several.")
    ] = None,
    compare: Annotated[bool, Option("--compare", help="Race every strategy.")] = False,
    effect: Annotated[float, Option(help="How much variants differ, in log-odds.")] = EFFECT,
    order_value: Annotated[
        float, Option(help="The mean, if the file has a currency.")
    ] = ORDER_VALUE,
    lag: Annotated[str | None, Option(help="The mean time to a conversion, as 6h.")] = None,
    seed: Annotated[int, Option(min=0, help="Picks the audience and the luck.")] = 0,
    runs: Annotated[int, Option(min=1, max=100, help="Audiences to average over.")] = 1,
    json: Json = False,
) -> None:
    """Try an experiment on a made-up audience, before spending traffic on it."""
    from pagebandit.trainer.threads import ONE_THREAD

    os.environ.update(ONE_THREAD)
    from pagebandit.cli.files.definitions import naming, read_definition
    from pagebandit.cli.render.chart import progress_bar
    from pagebandit.cli.render.simulation import Simulated, print_simulation
    from pagebandit.model.experiment.groups import STRATEGIES
    from pagebandit.model.experiment.revision import revise
    from pagebandit.trainer.offline.hidden_audience import HiddenAudience
    from pagebandit.trainer.offline.race import race
    from pagebandit.trainer.offline.simulation import Clock
    from pagebandit.trainer.strategies import with_strategy

    if visits and days:
        raise Refusal("give either --days or --visits")
    _check("--effect", effect, 0, 2)
    _check("--order-value", order_value, 0.01, 1e9)
    definition, today = read_definition(file), time.time() // DAY * DAY
    with naming(file):
        experiment = revise(None, definition, today)
        if not (entering := traffic * definition.traffic):
            raise Refusal("lets nobody in, so there is nothing to simulate", "traffic")
    count = visits or round((days or DAYS) * entering)
    _check("--visits, or --days times the visitors who enter", count, 1, MOST_VISITS)
    if today < experiment.ends and not (visits or days):
        count = math.ceil(min(count, (experiment.ends - today) / DAY * entering))
    chance, wait = _parse_rate(rate), parse_duration(lag, "--lag") if lag else 0.0
    audiences = {
        own: HiddenAudience(
            experiment,
            audience,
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
        found = race(entrants, audiences, Clock(count, entering, today), progress)
    result = Simulated(
        experiment.name, audience, seed, runs, count, count / entering, experiment.measure,
        found.best_curve, found.control_curve, found.strategies,
    )  # fmt: skip
    if json:
        print_json(result)
    else:
        print_simulation(result)


def _check(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise Refusal(f"must be between {low:,} and {high:,}, not {value:,}", option)


def _parse_rate(text: str) -> float:
    from pagebandit.store.files.spellings import number_readings

    rate = min(number_readings(text).values(), default=0.0)
    if not 0.00001 <= rate <= 0.99:
        raise Refusal("must be between 0.001% and 99%; write 5% or 0.05", "--rate")
    return rate
