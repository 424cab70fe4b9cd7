"""Upworthy's tests as audiences: `python -m benchmarks.upworthy packages.csv.gz`.

Each package is a variant, whose observed click rate is taken as true, and a test gets as many
visitors as it had. Tests that ran during the caching fault are left out. The data are the Upworthy
Research Archive (Matias, Munger, Aubin Le Quere and Ebersole, 2021; CC BY 4.0).
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.real_logs import plan
from pagebandit.store.files.tables import TableFile
from pagebandit.trainer.offline.audience import Audience
from pagebandit.trainer.offline.simulation import Clock, simulate
from pagebandit.trainer.strategies import with_strategy

PER_DAY = 20_000


class Readers(Audience):
    def __init__(self, click_rates):
        self.click_rates = click_rates

    def arrive(self, progress, rng):
        return [()] * len(progress), np.zeros(len(progress), int)

    def rates(self, personas, pages):
        return self.click_rates[pages[:, 0]]


def read_tests(path):
    """For each test, (packages, 2): impressions and clicks."""
    tests, counts = defaultdict(list), ["impressions", "clicks"]
    for _, row in TableFile(path, counts).rows(numbers=counts):
        if row["randomisation_suspect"] == "0" and row["impressions"]:
            tests[row["clickability_test_id"]].append([row[name] for name in counts])
    return [np.array(packages) for packages in tests.values() if len(packages) > 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--tests", type=int, default=50)
    options = parser.parse_args()
    tests, results = read_tests(options.path), defaultdict(list)
    for index in np.random.default_rng(0).permutation(len(tests))[: options.tests].tolist():
        impressions, clicks = tests[index].T
        test = plan("package", map(str, range(len(clicks))), {})
        audience, clock = Readers(clicks / impressions), Clock(int(impressions.sum()), PER_DAY)
        for name in ("network", "thompson"):
            run = simulate(with_strategy(test, name), audience, clock, index)
            results[name].append([run.earned.sum(), run.even.sum(), run.best.sum()])
    for name, sums in results.items():
        earned, even, best = np.sum(sums, axis=0)
        print(
            f"{name:9} {earned / even - 1:+.1%} clicks over an even split; loses "
            f"{(best - earned) / (best - even):.3f} of what that loses"
        )
    ahead = np.subtract(results["network"], results["thompson"])[:, 0]
    print(
        f"network less thompson: {ahead.mean():+.1f} ± {ahead.std(ddof=1) / len(ahead) ** 0.5:.1f} "
        f"clicks a test; ahead in {(ahead > 0).sum()} of {len(ahead)}"
    )


if __name__ == "__main__":
    main()
