"""How often each kind of advice is right, through the learner, plan and report that run live.

    python benchmarks/advice.py [--runs N] [--first-seed N] [--only WORLD] [--visits N]

Each run has 3,000 visitors a day at a rate of 3%, and its report is read every three days. Advice
is judged by the true rates:

    ship     the page beats the control, and is within 5% of the best page for each visitor
    keep     the best page for each visitor brings at least 3% more than the best single page
    rethink  no variant beats its control by 10%
    stop     the visitors so far did worse than they would have on the control page
    wait     a variant of +10%, or 3% from personalising, is there to be found
"""

import argparse
import sys
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.advised import ACTIONS, PER_DAY, WORLDS, advised

DAYS_BETWEEN_LOOKS = 3


def is_right(report, world, run):
    pages = np.array(list(product(*map(range, run.experiment.sizes))))
    rates = world.table(pages)  # (personas, pages), the control page first
    single, personal = rates.mean(axis=0), rates.max(axis=1).mean()
    worthwhile = single[np.count_nonzero(pages, axis=1) == 1].max() >= 1.1 * single[0]
    depends = personal >= 1.03 * single.max()
    if (action := report.next.action) == "ship":
        worth = world.table(run.experiment.page(report.best_page)[None]).mean()
        return worth > single[0] and worth >= 0.95 * personal
    return {
        "keep": depends,
        "rethink": not worthwhile,
        "stop": run.earned.sum() < run.control.sum(),
        "wait": worthwhile or depends,
    }[action]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="for each world")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--visits", type=int, default=90_000)
    parser.add_argument("--only", nargs="+", choices=WORLDS, default=list(WORLDS))
    options = parser.parse_args()
    every, first = Counter(), Counter()
    print(f"{'at the end':16}", *(f"{action:>8}" for action in ACTIONS), " own page for a segment")
    for name in options.only:
        last, own_pages = Counter(), 0
        for seed in range(options.first_seed, options.first_seed + options.runs):
            world, looks = WORLDS[name](np.random.default_rng(seed)), []

            def look(report, run, world=world, looks=looks):
                looks.append((report.next.action, bool(is_right(report, world, run))))

            report = advised(world, options.visits, seed, look, DAYS_BETWEEN_LOOKS * PER_DAY)()
            every.update(looks)
            first.update([next((one for one in looks if one[0] != "wait"), looks[-1])])
            last[report.next.action] += 1
            own_pages += any(segment.differs for segment in report.segments)
        print(
            f"{name:16}", *(f"{last[action]:8}" for action in ACTIONS), f"{own_pages:8}", flush=True
        )
    for title, counts in ("right, any look", every), ("right, first", first):
        cells = [f"{counts[a, True]}/{counts[a, True] + counts[a, False]}" for a in ACTIONS]
        print(f"{title:16}", *(f"{cell:>8}" for cell in cells))


if __name__ == "__main__":
    main()
