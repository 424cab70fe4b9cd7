"""Times every strategy on two weeks of traffic and on ten times as much.

From the project's root: `python -m benchmarks.strategies`.
"""

import os
import time
from pathlib import Path
from typing import get_args

from pagebandit.trainer.threads import ONE_THREAD

os.environ.update(ONE_THREAD)  # before NumPy loads

import numpy as np

from pagebandit.model.arrays import pack
from pagebandit.model.experiment.definition import parse_definition
from pagebandit.model.experiment.groups import LEARNER, STRATEGIES, Method
from pagebandit.model.experiment.revision import revise
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.trainer.offline.hidden_audience import HiddenAudience
from pagebandit.trainer.offline.simulation import Clock, simulate
from pagebandit.trainer.strategies import with_strategy

FILE = Path(__file__).parents[1] / "examples" / "head-to-head.toml"
DAYS, TRAFFIC, DECISIONS = 14, 3000, 500
NAMES = [*STRATEGIES, *(f"clusters:{method}" for method in get_args(Method)[1:])]


def decision_seconds(run):
    """One visitor at a time, without the service's caches."""
    policy, allowed = run.seats.policies[0, LEARNER], Rules(run.experiment).widest
    rng, began = np.random.default_rng(0), time.perf_counter()
    for context in run.contexts[0][:DECISIONS]:
        offer(policy.candidates, [context], allowed, 0.05).choose(rng)
    return (time.perf_counter() - began) / DECISIONS


def main():
    experiment = revise(None, parse_definition(FILE.read_bytes()), 0.0)
    audience = HiddenAudience(experiment, "mixed", 0.05, 0)
    print(f"| strategy | {DAYS * TRAFFIC:,} visits | ten times that | checkpoint | decision |")
    print("|---|---|---|---|---|")
    for name in NAMES:
        alone, cells = with_strategy(experiment, name), []
        simulate(alone, audience, Clock(1000, TRAFFIC))  # imports and compiles
        for traffic in (TRAFFIC, 10 * TRAFFIC):
            began = time.perf_counter()
            run = simulate(alone, audience, Clock(DAYS * traffic, traffic))
            cells.append(f"{time.perf_counter() - began:.1f} s")
        cells.append(f"{len(pack(run.seats.learners[0, LEARNER].save())) / 1000:,.0f} kB")
        cells.append(f"{decision_seconds(run) * 1e6:.0f} µs")
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
