"""Adapts the arena's arrays to what runs live: the learner alone, or the product with its defaults.

From the project's root: `python PATH/TO/arena/run.py pagebandit`, and the same with `answers.py`.
Contexts are (visits, fields) level indices; pages are (visits, features) variant indices.
"""

import numpy as np

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.groups import LEARNER
from pagebandit.model.experiment.revision import revise
from pagebandit.model.times import DAY
from pagebandit.trainer.offline.books import Books, ledger_of
from pagebandit.trainer.offline.seats import Seats

SEAT = 0, LEARNER


class ArenaExperiment:
    """The arena's conversions come at once, so the outcome window is the delay."""

    def __init__(self, sizes, fields, seed, **settings):
        features = {
            f"feature{f}": {"variants": {f"variant{v}": v for v in range(size)}}
            for f, size in enumerate(sizes)
        }
        context = dict.fromkeys(fields, "category")
        tables = {"name": "arena", "features": features, "context": context, **settings}
        self.experiment = revise(None, convert_definition(tables), 0.0)
        # A stream of its own, since the caller may draw the visitors' luck from the same seed.
        self.seats, (self.rng,) = Seats(self.experiment, seed), np.random.default_rng(seed).spawn(1)
        self.books = Books(self.experiment, window=self.experiment.delay)
        # What was logged of the visits that are not yet learned from, oldest first.
        self.logged, self.learned, self.now, self._report = None, 0, 0.0, None

    def choose(self, contexts, day):
        experiment, count = self.experiment, len(contexts)
        groups, holdout = self.seats.place(self.rng.random(count))
        drawn = self.seats.choose(SEAT, _contexts(contexts), day * DAY, self.rng)
        drawn.pages[groups == 0], drawn.probabilities[groups == 0] = experiment.control, 1.0
        ones = np.ones(count)
        logged = [ones * day * DAY, groups, ones * holdout, drawn.probabilities, drawn.chances]
        if self.logged:
            logged = [np.concatenate(pair) for pair in zip(self.logged, logged, strict=True)]
        self.logged = logged
        return drawn.pages

    def learn(self, contexts, pages, converted, day):
        count, contexts, labels = len(pages), _contexts(contexts), Labels.at_once(converted)
        seen, groups, holdouts, probabilities, chances = (own[:count] for own in self.logged)
        self.logged = [own[count:] for own in self.logged]
        keys, pages = self.learned + np.arange(count), pages.astype(np.uint8)
        self.learned, self.now, self._report = self.learned + count, day * DAY, None
        visits = Visits(keys, seen, contexts, pages, probabilities)
        self.seats.learners[SEAT].learn(visits, labels, self.now)
        self.seats.publish(self.now)
        logged = {"seen": seen, "groups": groups, "holdouts": holdouts, "chances": chances}
        ledger = ledger_of(self.experiment, pages=pages, labels=labels, **logged)
        self.seats.note(self.books, ledger, contexts)
        self.seats.replan(self.books, self.learned, self.now)

    def report(self):
        if self._report is None:
            self.books.update(self.now)
            self._report = self.books.report()
        return self._report

    def effects(self):
        return {
            (f, variant.slot): (variant.effect.low, variant.effect.high)
            for f, variants in enumerate(self.report().features.values())
            for variant in variants
            if variant.effect and variant.effect.estimate is not None
        }

    def lift(self):
        lift = self.report().lift
        return None if lift.estimate is None else (lift.low, lift.high)


def _contexts(levels):
    if not levels.size:
        return [()] * len(levels)
    names = np.array([str(level) for level in range(levels.max() + 1)], object)
    return list(zip(*names[levels.T].tolist(), strict=True))


def make_experiment(sizes, fields, seed):
    return ArenaExperiment(sizes, fields, seed)


def make_learner(sizes, fields, seed):
    return ArenaExperiment(sizes, fields, seed, aim="earn", holdout=0)
