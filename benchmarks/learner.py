"""What the learner and its policy cost, in one process: `python -m benchmarks.learner [large]`."""

import resource
import sys
import time

import numpy as np
from scipy.special import expit

from pagebandit.model.arrays import pack
from pagebandit.model.credit.visits import Labels
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.policies import decode_policy, encode_policy
from tests.audiences import Run
from tests.experiments import experiment

LEVELS = np.array([f"level{i}" for i in range(6)], object)


def audience(sizes, categories, numbers):
    """Every feature matters; so do two categories, a number and one pair of features."""
    features = {f"feature{f}": [f"v{v}" for v in range(size)] for f, size in enumerate(sizes)}
    context = {f"c{i}": "category" for i in range(categories)}
    context |= {f"n{i}": "number" for i in range(numbers)}
    own = np.random.default_rng(0).normal(0, 0.3 / np.sqrt(len(sizes)), (len(sizes), max(sizes)))

    def visitors(count, rng):
        columns = [*rng.choice(LEVELS, (categories, count)), *rng.lognormal(size=(numbers, count))]
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def rates(contexts, pages):
        likes = np.array([(int(c[0][-1]) % 3, int(c[1][-1]) % 2, c[-1] > 1) for c in contexts])
        tastes = (pages[:, :3] == likes).sum(axis=1) + (pages[:, 2] == pages[:, 3])
        return expit(-3.8 + own[np.arange(len(sizes)), pages].sum(axis=1) + 0.4 * tastes)

    return Run(experiment(features, context=context), rates, visitors)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def take_in(run, rounds, batch, random_share=None):
    """Seconds for each round of learning, publishing and saving, as the daemon does them."""

    def one_round(visits, converted):
        run.learner.learn(visits, Labels.at_once(converted), run.now)
        run.publish()
        encode_policy(run.policy)
        pack(run.learner.save())

    return np.array([seconds(one_round, *run.serve(batch, random_share)) for _ in range(rounds)])


def report(run, rounds, batch):
    times = take_in(run, rounds, batch)
    print(
        f"{rounds} rounds of {batch:,} visits: {rounds * batch / times.sum():,.0f} visits/s, "
        f"median {np.median(times) * 1e3:.1f} ms, longest {times.max() * 1e3:,.0f} ms"
    )
    stored = encode_policy(run.policy)
    policy, allowed = decode_policy(stored, run.experiment), Rules(run.experiment).widest
    for count in (1, 30):
        times = [
            seconds(policy.candidates, run.visitors(count, run.rng), allowed) for _ in range(200)
        ]
        print(f"  candidates for {count}: {np.median(times) / count * 1e6:.1f} µs per visit")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"  policy {len(stored) / 1e3:,.0f} kB with {len(policy.network.rate.weights)} weights, "
        f"checkpoint {len(pack(run.learner.save())) / 1e6:.1f} MB, process at most {peak:,.0f} MB"
    )


def main():
    take_in(audience((3, 2, 3, 3), 4, 1), 3, 1000)  # traces TensorFlow's functions
    if sys.argv[1:] == ["large"]:
        report(audience((10,) * 20, 24, 6), 60, 1000)
        return
    report(audience((3, 2, 3, 3), 4, 1), 400, 250)
    report(audience((3, 2, 3, 3), 4, 1), 50, 20_000)


if __name__ == "__main__":
    main()
