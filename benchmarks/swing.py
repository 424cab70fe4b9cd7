"""How many addresses it takes to make the worse of two pages win, with the real learner, and what
the allowance costs honest traffic that shares addresses.

    python -m benchmarks.swing

A hostile address sends 20 visits a day, converts whenever it is shown B, and never otherwise.
"""

import numpy as np
from pagebandit.service.decide.influence import SOURCES, Influence

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.stats.health import FLOOD_VISITS
from pagebandit.model.times import DAY
from pagebandit.service.counts import Counts
from pagebandit.store.traffic import floods
from pagebandit.store.traffic.visits import NewVisit
from pagebandit.trainer.offline.seats import Seats
from tests.experiments import experiment

RATES = np.array([0.06, 0.05])
DAYS, ROUNDS_A_DAY, HONEST_A_ROUND, FAKE_A_ROUND = 10, 5, 400, 4
SEEDS, SEAT = 20, (0, "learner")
ADDRESSES = 0, 4, 8, 16, 32, 64
OFFICES = np.array([0.02, 0.01, 0.005, 0.0025, 0.0025])  # each one's share of the visitors
CARRIER_SHARE, CARRIER_ADDRESSES = 0.3, 2000  # the k-th of them is used as often as 1 / (k + 20)
# The day on which each hostile address begins, by its number.
PLANS = {
    "from the start": lambda address: 0 * address,
    "in turns": lambda address: address % DAYS,
    "in the last three days": lambda address: DAYS - 1 - address % 3,
}


def honest_sources(count, rng):
    """Offices, a carrier's shared addresses, and homes."""
    carrier = 1 / (np.arange(CARRIER_ADDRESSES) + 20)
    shares = np.r_[OFFICES, CARRIER_SHARE * carrier / carrier.sum()]
    shared = np.searchsorted(shares.cumsum(), rng.random(count))
    return 1000 + np.where(shared < len(shares), shared, rng.integers(SOURCES - 1000, size=count))


def admitted(influence, sources, now):
    visits = [
        NewVisit(b"", b"", False, False, source, None, "", 1, 0, b"", 1, b"", "")
        for source in sources.tolist()
    ]
    influence.mark(visits, now)
    return np.flatnonzero([visit.source > 0 for visit in visits])


def b_wins(addresses, plan, seed, bounded=True):
    """Whether most of the last round's honest visitors are shown it."""
    seats, rng = Seats(experiment({"title": "ab"}, holdout=0), seed), np.random.default_rng(seed)
    influence = Influence(1, Counts(floods.add))
    fakes = np.repeat(np.arange(1, addresses + 1), FAKE_A_ROUND)
    for turn in range(DAYS * ROUNDS_A_DAY):
        now = turn * DAY / ROUNDS_A_DAY
        begun = fakes[plan(fakes) * DAY <= now]
        sources = rng.permutation(np.r_[begun, honest_sources(HONEST_A_ROUND, rng)])
        choice = seats.choose(SEAT, [()] * len(sources), now, rng)
        shown, fake = choice.pages[:, 0], sources <= addresses
        won = np.where(fake, shown == 1, rng.random(len(shown)) < RATES[shown])
        rows = admitted(influence, sources, now) if bounded else np.arange(len(sources))
        keys, seen = rng.integers(2**62, size=len(shown)), np.full(len(shown), now)
        visits = Visits(keys, seen, [()] * len(shown), choice.pages, choice.probabilities)
        seats.learners[SEAT].learn(visits.take(rows), Labels.at_once(won[rows]), now + 900)
        seats.publish(now + 900)
    return shown[~fake].mean() > 0.5


def honest_cost(a_day, seed, days=30):
    """The share of the visits that is left out, and whether the alert is raised."""
    flooded, rng = Counts(floods.add), np.random.default_rng(seed)
    influence = Influence(1, flooded)
    kept = sum(len(admitted(influence, honest_sources(a_day, rng), d * DAY)) for d in range(days))
    return 1 - kept / (a_day * days), max(flooded.unstored.values(), default=0) >= FLOOD_VISITS


if __name__ == "__main__":
    for a_day in (100, 2000, 20_000):
        lost, alerts = np.mean([honest_cost(a_day, seed) for seed in range(5)], axis=0)
        print(f"{a_day:,} honest visits a day: {lost:.1%} left out, alerts in {alerts:.0%} of runs")
    unbounded = sum(b_wins(1, PLANS["from the start"], seed, False) for seed in range(SEEDS))
    print(f"Of {SEEDS} runs, B wins {unbounded} with one address and no allowance; with it:")
    for name, plan in PLANS.items():
        wins = {n: sum(b_wins(n, plan, seed) for seed in range(SEEDS)) for n in ADDRESSES}
        print(f"{name}:", *(f"{count} with {n}," for n, count in wins.items()), flush=True)
