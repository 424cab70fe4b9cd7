"""Adapts the arena's arrays to the learner, policy and exploration schedule that run live.

From the project's root: `python PATH/TO/arena/run.py pagebandit`.
"""

import numpy as np

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.policies import first_policy
from pagebandit.trainer.strategies import learner_class

DAY = 24 * 3600


class ArenaLearner:
    """Contexts are (visits, fields) level indices; pages are (visits, features) variant indices."""

    def __init__(self, sizes, fields, seed):
        features = {
            f"feature{f}": {"variants": {f"variant{v}": v for v in range(size)}}
            for f, size in enumerate(sizes)
        }
        tables = {
            "name": "arena",
            "features": features,
            "context": dict.fromkeys(fields, "category"),
        }
        self.experiment = revise(None, convert_definition(tables), 0.0)
        self.allowed = Rules(self.experiment).widest
        self.learner = learner_class("network")(self.experiment, seed)
        self.policy = first_policy("network", self.experiment)
        self.rng = np.random.default_rng(seed)
        # Of the visits that are chosen and not yet learned from, oldest first.
        self.seen, self.probabilities, self.learned = np.zeros(0), np.zeros(0), 0

    def choose(self, contexts, day):
        share = self.policy.random_share(self.experiment, day * DAY)
        menu = offer(self.policy.candidates, _contexts(contexts), self.allowed, share)
        choice = menu.choose(self.rng)
        self.seen = np.r_[self.seen, np.full(len(contexts), day * DAY)]
        self.probabilities = np.r_[self.probabilities, choice.probabilities]
        return choice.pages

    def learn(self, contexts, pages, converted, day):
        count = len(contexts)
        seen, self.seen = np.split(self.seen, [count])
        probabilities, self.probabilities = np.split(self.probabilities, [count])
        keys = self.learned + np.arange(count)
        self.learned += count
        visits = Visits(keys, seen, _contexts(contexts), pages.astype(np.uint8), probabilities)
        self.learner.learn(visits, Labels.at_once(converted), day * DAY)
        self.policy = self.learner.publish(day * DAY)


def _contexts(levels):
    names = np.array([str(level) for level in range(levels.max() + 1)], object)
    return list(zip(*names[levels.T].tolist(), strict=True))


def make_learner(sizes, fields, seed):
    return ArenaLearner(sizes, fields, seed)
