"""A simulation's result, and how it looks in a terminal."""

from msgspec import Struct

from pagebandit.cli.app import print_table
from pagebandit.cli.render.chart import print_chart
from pagebandit.trainer.offline.forecast import Forecast


class Simulated(Struct, frozen=True):
    experiment: str
    audience: str
    seed: int
    runs: int
    visits: int
    days: float
    measure: str  # see `Experiment.measure`
    best_curve: list[float]
    control_curve: list[float]
    strategies: dict[str, Forecast]


def print_simulation(result: Simulated) -> None:
    ranked = dict(sorted(result.strategies.items(), key=lambda item: item[1].regret))
    days = f"{result.days:.3g}" if result.days < 100 else f"{result.days:,.0f}"
    measure, rates = result.measure, result.measure == "conversions"
    print(
        f"{result.experiment}: {result.visits:,} visitors in {days} days, "
        f"{result.audience} audience, seed {result.seed}"
        f"{f' and {result.runs - 1} more' if result.runs > 1 else ''}\n\n"
        f"{'Conversion rate' if rates else f'{measure} per visitor'}, outside the holdout"
    )
    print_chart(
        {name: found.curve for name, found in ranked.items()},
        {"best page for each visitor": result.best_curve, "control page": result.control_curve},
        ("{:.2%}" if rates else "{:,.2f}").format,
        ("day 0", f"day {days}"),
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


def _cells(found: Forecast) -> list[str]:
    waits = (found.days_to_learn, found.days_to_prove)
    return [
        f"{found.gained:+,.0f}",
        f"{found.regret:,.0f}",
        "-" if found.lift is None else f"{found.lift:+.1%}",
        *("-" if days is None else f"{days:,.1f}" for days in waits),
    ]
