"""Coverage and power of the report's intervals, with every default and the live learner and plan.

    python -m benchmarks.intervals [SCENARIO...] [--runs 40] [--visits 30000] [--seed 0]

The report is read after each of a run's hundred or so rounds. An effect's truth is that for all
settled visitors, with the other features as they were shown.
"""

import argparse
import math
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np

from benchmarks.returns import first_visits, returning
from pagebandit.model.evidence.assisted_lift import measured_lift
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.model.times import DAY
from pagebandit.trainer.offline import simulation
from pagebandit.trainer.offline.audience import Audience, Oracle

SIZES, SOURCES, DAYS = (3, 2, 3), ("ads", "mail", "search"), 20
SAME = ((1, 1, 1), (1, 1), (1, 1, 1))
WINNERS = ((1, 1.3, 0.9), (1, 1), (1, 0.85, 1.15))


@dataclass
class Scenario(Audience):
    """A persona is a source, a day and a keenness. Variants multiply the rate by their ratios."""

    ratios: tuple = WINNERS
    rate: float = 0.08
    levels: tuple = (1,) * DAYS
    taste: float = 1.0  # each source likes one title this much more
    pair: float = 1.0  # of the second title with the second image
    order_spread: float = simulation.ORDER_SPREAD
    lag: float = 0.0
    returns: bool = False  # then a fifth of the visitors convert five times as often as the rest
    settings: dict = field(default_factory=dict)

    def experiment(self):
        later = {"step": "checkout"} if "steps" in self.settings else {}
        features = {f"f{f}": {"variants": dict.fromkeys("abc"[:n], 0)} for f, n in enumerate(SIZES)}
        features["f2"] |= later
        tables = {"name": "run", "features": features, "context": {"source": "category"}}
        return revise(None, convert_definition(tables | self.settings), 0.0)

    def arrive(self, progress, rng):
        sources = rng.choice(3, len(progress), p=[0.5, 0.2, 0.3])
        keen = self.returns & (
            self.firsts[np.rint(progress * len(self.firsts)).astype(int)] % 5 == 0
        )
        self.personas.append(3 * (DAYS * keen + (progress * DAYS).astype(int)) + sources)
        return [(SOURCES[source],) for source in sources], self.personas[-1]

    def rates(self, personas, pages):
        own = [np.array(ratios)[pages[:, f]] for f, ratios in enumerate(self.ratios)]
        own.append(np.where(pages[:, 0] == personas % 3, self.taste, 1))
        own.append(np.where((pages[:, :2] == 1).all(axis=1), self.pair, 1))
        own.append(np.where(personas >= 3 * DAYS, 5, 1))
        return self.rate * np.array(self.levels)[personas // 3 % DAYS] * np.prod(own, axis=0)

    def onward(self, step, personas, pages):
        return np.full(len(pages), 0.6)

    def order_values(self, personas, pages):
        return np.full(len(pages), 40.0)


DRIFT = tuple(np.r_[np.linspace(1.6, 1.0, DAYS // 2), np.tile([0.7, 0.4], DAYS // 4)])
REVENUE = {"optimize": "revenue", "currency": "EUR"}
SCENARIOS = {
    "same": Scenario(SAME),
    "same, drift": Scenario(SAME, levels=DRIFT),
    "same, large orders": Scenario(SAME, order_spread=1.5, settings=REVENUE),
    "same, returns": Scenario(SAME, rate=0.045, returns=True),
    "winners": Scenario(),
    "returns": Scenario(rate=0.045, returns=True),
    "drift": Scenario(levels=DRIFT),
    "large orders": Scenario(((1, 1.6, 0.9), *WINNERS[1:]), order_spread=1.5, settings=REVENUE),
    "lag": Scenario(lag=DAY),
    "tastes": Scenario(taste=1.6),
    "pair": Scenario(pair=0.6, ratios=((1, 1.3, 0.9), (1, 1.25), (1, 1, 1))),
    "rule": Scenario(settings={"rules": [{"forbid": {"f0": "a", "f2": "c"}}]}),
    "funnel": Scenario(rate=0.13, settings={"steps": ["landing", "checkout"]}),
}


def judge(scenario, visits, seed):
    """One run's scores. A score that the run cannot give is left out."""
    experiment, looks, scenario.personas = scenario.experiment(), [], []

    def look(run, seen):
        now = float(run.seen[seen - 1])
        run.books.update(now)
        results, estimates = run.books.estimates()
        effects = {
            (f, slot): effect
            for f, feature in estimates.features.items()
            for slot, effect in feature.effects.items()
            if effect.estimate is not None
        }
        if settled := run.seen.searchsorted(now - run.books.window, side="right"):
            looks.append((settled, effects, measured_lift(results, estimates)))

    firsts = scenario.firsts = first_visits(visits) if scenario.returns else np.arange(visits)
    with (
        patch.object(simulation, "ORDER_SPREAD", scenario.order_spread),
        returning(firsts) if scenario.returns else nullcontext(),
    ):
        clock = simulation.Clock(visits, visits / DAYS)
        run = simulation.simulate(experiment, scenario, clock, seed, watch=look)
    oracle, personas = Oracle(experiment, scenario), np.concatenate(scenario.personas)
    with_variant = {
        (f, slot): oracle.worth(personas, np.where(np.arange(3) == f, slot, run.pages)).cumsum()
        for f, size in enumerate(SIZES)
        for slot in range(size)
    }
    served = run.groups > 0
    # A return adds to the lift only if its visitor had not converted before.
    earned, control = (
        (own * served * (1 - own[firsts] * (firsts != np.arange(visits)))).cumsum()
        for own in (run.earned, run.control)
    )
    lifts = earned / np.maximum(control, 1e-9) - 1

    def truth(key, settled):
        return round(with_variant[key][settled - 1] / with_variant[key[0], 0][settled - 1] - 1, 6)

    wrong = {
        key[0]
        for settled, effects, _ in looks
        for key, effect in effects.items()
        if effect.low > 0 >= truth(key, settled) or effect.high < 0 <= truth(key, settled)
    }
    settled, effects, last = looks[-1]
    named = {key: effect for key, effect in effects.items() if effect.low > 0}
    findable = {key[0] for key in with_variant if truth(key, settled) >= 0.1}
    found = {key[0] for key in named if truth(key, settled) > 0}
    given = [(lift, lifts[at - 1]) for at, _, lift in looks if lift.estimate is not None]
    at_stake = (run.best - run.even).sum()
    return {
        "lost": [run.regret / at_stake] if at_stake > 1e-6 * run.best.sum() else [],
        "found": [f in found for f in findable],
        "false": [f in wrong for f in range(len(SIZES))],
        "covered": [e.low <= truth(key, settled) <= e.high for key, e in named.items()],
        "width": [math.log((1 + e.high) / (1 + e.low)) for e in named.values()],
        "lift claimed": [any(lift.verdict != "unclear" for lift, _ in given)],
        # A run that ends without an interval has not covered anything.
        "lift covered": [
            last.estimate is not None and all(own.low <= true <= own.high for own, true in given)
        ],
    }


def measure(name, runs, visits, seed=0):
    """Each score's values over the runs."""
    scores = defaultdict(list)
    for number in range(seed, seed + runs):
        for score, values in judge(SCENARIOS[name], visits, number).items():
            scores[score] += values
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), help="; ".join(SCENARIOS))
    for option, default in {"--runs": 40, "--visits": 30_000, "--seed": 0}.items():
        parser.add_argument(option, type=int, default=default)
    options = parser.parse_args()
    for name in options.scenarios:
        scores = measure(name, options.runs, options.visits, options.seed)
        said = [f"{score} {np.mean(own):.3f} of {len(own)}" for score, own in scores.items() if own]
        print(f"{name}: {', '.join(said)}", flush=True)
