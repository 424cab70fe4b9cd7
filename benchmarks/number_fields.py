"""Tastes that depend on number fields, beside a plain network with one layer of 32 units.

    python -m benchmarks.number_fields [WORLD...] [--seeds 4] [--learners NAME...]

In `smooth` and `bump`, the best of three variants depends on five numbers together, and the score
is the conversions lost as a share of what an even split loses. The other worlds are the public
classification sets that scikit-learn ships: a right guess is a conversion, the other guesses'
outcomes stay unknown, and the score is the mistakes in one pass.
"""

import argparse
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from scipy.special import expit, logit
from sklearn import datasets
from sklearn.decomposition import PCA

from benchmarks.real_logs import plan
from pagebandit.trainer.network import hidden
from pagebandit.trainer.offline.audience import Audience
from pagebandit.trainer.offline.seats import rounds
from pagebandit.trainer.offline.simulation import Clock, simulate

VISITS, FIELDS, VARIANTS, RATE = 40_000, 5, 3, 0.1


def made_up(shape, rng):
    """(visits, fields) numbers and (visits, variants) rates."""
    x = rng.normal(size=(VISITS, FIELDS))
    one, other = x @ rng.normal(0, FIELDS**-0.5, (2, FIELDS, VARIANTS))
    tastes = shape(one, other)
    return x, expit(logit(RATE) + 0.6 * (tastes - tastes.mean(axis=0)) / tastes.std(axis=0))


def guessing(load, rng, components=None):
    x, classes = load(return_X_y=True)
    order = rng.permutation(len(x))
    x = PCA(components, random_state=0).fit_transform(x) if components else x
    return x[order], np.eye(classes.max() + 1)[classes[order]]


WORLDS = {
    "smooth": lambda rng: made_up(lambda a, b: np.tanh(a) * np.tanh(b), rng),
    "bump": lambda rng: made_up(lambda a, b: np.exp(-((a - 0.5) ** 2) - b**2), rng),
    "digits": lambda rng: guessing(datasets.load_digits, rng, components=16),
    "cancer": lambda rng: guessing(datasets.load_breast_cancer, rng),
    "wine": lambda rng: guessing(datasets.load_wine, rng),
}


class Table(Audience):
    """Each visitor is a persona of their own."""

    def __init__(self, x, rates):
        self.x, self.table = x, rates

    def arrive(self, progress, rng):
        rows = np.rint(progress * len(self.x)).astype(int)
        return list(map(tuple, self.x[rows].tolist())), rows

    def rates(self, personas, pages):
        return self.table[personas, pages[:, 0]]


def pagebandit(x, rates, seed):
    context = {f"x{field}": "number" for field in range(x.shape[1])}
    task = plan("guess", map(str, range(rates.shape[1])), context, delay="1s")
    return simulate(task, Table(x, rates), Clock(len(x), 3000), seed).pages[:, 0]


def plain(x, rates, seed, units=32, steps=150, batch=128, pace=0.005, random_share=0.02):
    """A sigmoid output for each variant, trained by Adam on all visits so far after each round."""
    rng, x = np.random.default_rng(seed), (x - x.mean(axis=0)) / x.std(axis=0)
    x, (count, variants) = np.c_[x, np.ones(len(x))], rates.shape
    weights = [rng.normal(0, x.shape[1] ** -0.5, (x.shape[1], units))]
    weights += [rng.normal(0, 0.05, (units, variants)), np.zeros(variants)]
    means, squares = ([0 * w for w in weights] for _ in range(2))
    shown, won = np.zeros(count, int), np.zeros(count)
    for start, stop in rounds(count):
        rows = np.arange(start, stop)
        best = ((x[rows] @ weights[0]).clip(0) @ weights[1] + weights[2]).argmax(axis=1)
        explores = rng.random(len(rows)) < max(random_share, 50 / stop)
        shown[rows] = np.where(explores, rng.integers(variants, size=len(rows)), best)
        won[rows] = rng.random(len(rows)) < rates[rows, shown[rows]]
        for some in rng.integers(stop, size=(steps, batch)):
            active, seen = (x[some] @ weights[0]).clip(0), np.eye(variants)[shown[some]]
            error = seen * (expit(active @ weights[1] + weights[2]) - won[some, None]) / batch
            slopes = [x[some].T @ (error @ weights[1].T * (active > 0)), active.T @ error]
            for i, slope in enumerate([*slopes, error.sum(axis=0)]):
                slope = slope + weights[i] / stop * (i < 2)
                means[i] += 0.1 * (slope - means[i])
                squares[i] += 0.01 * (slope**2 - squares[i])
                weights[i] -= pace * means[i] / (np.sqrt(squares[i]) + 1e-8)
    return shown


def score(world, learner, seed):
    x, rates = WORLDS[world](np.random.default_rng([seed, 3]))
    off = patch.object(hidden, "FEWEST_CONVERSIONS", np.inf)
    with off if learner == "no-hidden" else nullcontext():
        shown = (plain if learner == "plain" else pagebandit)(x, rates, seed)
    lost = (rates.max(axis=1) - rates[np.arange(len(x)), shown]).sum()
    return lost if rates.max() == 1 else lost / (rates.max(axis=1) - rates.mean(axis=1)).sum()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("worlds", nargs="*", default=list(WORLDS), help=", ".join(WORLDS))
    parser.add_argument("--learners", nargs="+", default=["pagebandit", "no-hidden", "plain"])
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for world in options.worlds:
        for learner in options.learners:
            found = [score(world, learner, seed) for seed in seeds]
            error = np.std(found, ddof=1) / len(found) ** 0.5
            print(f"{world:8} {learner:12} {np.mean(found):8.3f} ± {error:.3f}", flush=True)
