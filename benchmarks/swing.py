"""What it takes to make the worse of two pages win, with the real learner and the real judgement of
sources, and how much honest traffic that judgement sets aside.

    python -m benchmarks.swing [--seeds N] [honest] [hostile]
"""

import argparse

import numpy as np

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.times import DAY
from pagebandit.trainer.offline.seats import Seats
from tests.addresses import SHARED, Judge, honest_sources
from tests.experiments import experiment

PAGES = experiment({"title": "ab"}, holdout=0)
RATES, SEAT = np.array([0.06, 0.05]), (0, "learner")
DAYS, ROUNDS, HONEST_A_ROUND, HOSTILE = 10, 20, 1000, 5000


def blatant(addresses):
    """Each sends 20 visits a day, and converts whenever it is shown B."""
    return lambda turn: np.arange(addresses).repeat(10), 1.0, None


def sparing(addresses):
    """They begin in turns, and each stops at four conversions, before it can be judged."""
    return lambda turn: np.arange(turn, addresses, ROUNDS).repeat(40), 1.0, 4


def patient(share):
    """One address converts on 15% of its visits with B, as an office might, and never with A."""
    return lambda turn: np.zeros(round(share * HONEST_A_ROUND), int), 0.15, None


ATTACKS = {
    "nobody": blatant(0),
    **{f"{n} blatant": blatant(n) for n in (1, 4, 32)},
    **{f"{n} sparing": sparing(n) for n in (4, 16, 32, 64)},
    **{f"1 patient, with {share:.0%} as many visits": patient(share) for share in (0.02, 0.1)},
}


def attacked(attack, seed):
    """Whether most of the last round's honest visitors see B, and whether an alert was raised."""
    (addresses, rate, most), rng = attack, np.random.default_rng(seed)
    seats, judge, history = Seats(PAGES, seed), Judge(PAGES), []
    for turn in range(ROUNDS):
        now = turn * DAYS * DAY / ROUNDS
        sources = np.r_[honest_sources("a carrier", HONEST_A_ROUND, rng), HOSTILE + addresses(turn)]
        choice = seats.choose(SEAT, [()] * len(sources), now, rng)
        shown, fake = choice.pages[:, 0], np.arange(len(sources)) >= HONEST_A_ROUND
        won = rng.random(len(shown)) < np.where(fake, rate * shown, RATES[shown])
        sent = np.ones(len(shown), bool)
        for source in np.unique(sources[fake]) if most else ():
            own = sources == source
            sent[own] = np.cumsum(won[own]) - won[own] < most
        known = len(judge.set_aside)
        judge.round(sources[sent], shown[sent], {"conversion": won[sent]})
        keys, seen = rng.integers(2**62, size=len(shown)), np.full(len(shown), now)
        visits = Visits(keys, seen, [()] * len(shown), choice.pages, choice.probabilities)
        history.append((sources, sent, visits, won))
        if afresh := len(judge.set_aside) > known:
            seats = Seats(PAGES, seed)
        for sources, sent, visits, won in history if afresh else history[-1:]:
            rows = np.flatnonzero(sent & ~np.isin(sources, judge.set_aside))
            seats.learners[SEAT].learn(visits.take(rows), Labels.at_once(won[rows]), now + 900)
        seats.publish(now + 900)
    return shown[~fake].mean() > 0.5, bool(judge.verdicts)


def honest_cost(world, seed, visits=40_000):
    """The visits set aside and the sources doubted. Each address has a rate of its own, typically
    1.5 times or two thirds of the usual one, and the first converts three times as well."""
    rng, judge, seen = np.random.default_rng(seed), Judge(PAGES), []
    appeal = np.r_[1, 3, np.exp(rng.normal(0, 0.4, 2**20))]
    for _ in range(ROUNDS):
        sources = honest_sources(world, visits // ROUNDS, rng)
        shown = (rng.random(len(sources)) < 0.2) * 1
        won = rng.random(len(sources)) < RATES[shown] * appeal[sources]
        judge.round(sources, shown, {"conversion": won})
        seen += sources.tolist()
    return np.isin(seen, judge.set_aside).sum(), len(judge.verdicts) - len(judge.set_aside)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["honest", "hostile"])
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    seeds = range(options.seeds)
    for world in SHARED if "honest" in options.parts else ():
        lost, doubted = np.sum([honest_cost(world, seed) for seed in seeds], axis=0)
        print(f"{world}: {lost} visits set aside and {doubted} sources doubted", flush=True)
    for name, attack in ATTACKS.items() if "hostile" in options.parts else ():
        wins, alerts = np.sum([attacked(attack, seed) for seed in seeds], axis=0)
        print(f"{name}: B wins {wins} of {len(seeds)} runs; an alert in {alerts}", flush=True)
