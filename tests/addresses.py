"""Honest traffic that shares addresses, and the trainer's judgement of it without a database."""

from collections import Counter, defaultdict

import numpy as np

from pagebandit.model.credit.source_counts import DECIDED, cells_of, note
from pagebandit.model.credit.source_ledger import SourceLedger
from pagebandit.model.experiment.definition import DISPLAY

HOMES = 10_000  # the first source that is one person's; hostile ones are from 5,000
# The share of the visits that come through shared addresses, and how many of those there are.
SHARED = {
    "60 offices": (0.7, 60),
    "8 campus addresses": (0.8, 8),
    "40 relays": (1.0, 40),
    "one office": (0.3, 1),
    "one proxy": (1.0, 1),
    "a carrier": (0.3, 2000),
}


def honest_sources(world, count, rng):
    share, addresses = SHARED[world]
    homes = HOMES + rng.integers(2**20 - HOMES, size=count)
    return np.where(rng.random(count) < share, 1 + rng.integers(addresses, size=count), homes)


class Judge:
    """Takes rounds of visits to an experiment with one feature. Source 0 has a key."""

    def __init__(self, experiment):
        self._definition, self._ledger, self.verdicts = experiment.definition, SourceLedger({}), {}

    @property
    def set_aside(self):
        return [source for source, state in self.verdicts.items() if state == "set_aside"]

    def round(self, sources, variants, events, holdout=False):
        """`events` has a mask for each event. Unless it has one for displays, all are displayed."""
        news, counted = defaultdict(dict), ~np.isin(sources, self.set_aside)
        visits = np.c_[sources, variants, np.broadcast_to(holdout, len(sources))]
        for event, had in ({DECIDED: True, DISPLAY: True} | events).items():
            for (source, variant, held), n in Counter(
                map(tuple, visits[counted & had].tolist())
            ).items():
                note(news[source], event, cells_of(bytes([variant]), bool(held)), n)
        due = self._ledger.add(news)
        for source, state, _ in list(
            self._ledger.judge(self._ledger.counts if due else news, self._definition)
        ):
            self.verdicts[source] = state
            if state == "set_aside":
                self._ledger.remove(source)
