"""How many addresses it takes to make the worse of two pages win, with the real learner.

    python -m benchmarks.swing

Each address sends 50 visits a day, converts whenever it is shown B, and never otherwise.
"""

import numpy as np

from pagebandit.model.times import DAY
from pagebandit.model.visits import Labels, Visits
from pagebandit.service.influence import Influence
from pagebandit.store.visits import NewVisit
from pagebandit.trainer.offline.seats import Seats
from tests.experiments import experiment

RATES = np.array([0.06, 0.05])
DAYS, ROUNDS_A_DAY, HONEST_A_ROUND, FAKE_A_ROUND = 10, 5, 400, 10
SEEDS, SEAT = 10, (0, "learner")


def share_of_b(addresses, bounded, seed):
    """Among the last round's honest visitors."""
    seats, rng = Seats(experiment({"title": "ab"}, holdout=0), seed), np.random.default_rng(seed)
    influence, fakes = Influence(), np.repeat(np.arange(1, addresses + 1), FAKE_A_ROUND)
    for turn in range(DAYS * ROUNDS_A_DAY):
        now, sources = (
            turn * DAY / ROUNDS_A_DAY,
            rng.permutation(np.r_[fakes, [0] * HONEST_A_ROUND]),
        )
        choice = seats.choose(SEAT, [()] * len(sources), now, rng)
        shown = choice.pages[:, 0]
        won = np.where(sources > 0, shown == 1, rng.random(len(shown)) < RATES[shown])
        stored = [
            NewVisit(b"", b"", False, False, s or None, None, "", 1, 0, b"", 1, b"", "")
            for s in sources.tolist()
        ]
        if bounded:
            influence.mark(stored, now)
        rows = np.flatnonzero([(visit.source or 0) >= 0 for visit in stored])
        keys, seen = rng.integers(2**62, size=len(shown)), np.full(len(shown), now)
        visits = Visits(keys, seen, [()] * len(shown), choice.pages, choice.probabilities)
        seats.learners[SEAT].learn(visits.take(rows), Labels.at_once(won[rows]), now + 900)
        seats.publish(now + 900)
    return shown[sources == 0].mean()


if __name__ == "__main__":
    for addresses, bounded in [(0, True), (1, False), *((n, True) for n in (1, 2, 4, 8))]:
        wins = sum(share_of_b(addresses, bounded, seed) > 0.5 for seed in range(SEEDS))
        print(f"{addresses} addresses, {bounded=}: B wins {wins} of {SEEDS}")
