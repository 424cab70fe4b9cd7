"""Made-up visitors with known rates, and a learner run against them as the daemon would."""

import numpy as np

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.policies import first_policy
from pagebandit.trainer.strategies import learner_class

DAY = 24 * 3600.0


def no_context(count, rng):
    return [()] * count


def by_variant(*rates):
    """Rates that depend on the first feature's variant alone."""
    return lambda contexts, pages: np.array(rates)[pages[:, 0]]


class Run:
    """`rates(contexts, pages)` is the truth; `visitors(count, rng)` gives contexts."""

    def __init__(self, experiment, rates, visitors=no_context, seed=0, visits_per_day=5000):
        self.experiment, self.rates, self.visitors = experiment, rates, visitors
        self.learner = learner_class("network")(experiment, seed)
        self.policy = first_policy("network", experiment)
        self.rng = np.random.default_rng(seed)
        self.count, self.visits_per_day = 0, visits_per_day

    @property
    def now(self):
        return self.count / self.visits_per_day * DAY

    def edit(self, experiment):
        self.experiment = experiment
        self.learner.edit(experiment)
        self.publish()

    def publish(self):
        self.policy = self.learner.publish(self.now)

    def menu(self, contexts, random_share=None):
        if random_share is None:
            random_share = self.policy.random_share(self.experiment, self.now)
        return offer(self.policy.candidates, contexts, Rules(self.experiment).widest, random_share)

    def serve(self, count, random_share=None):
        """The next visits, and whether each converts in the end."""
        contexts = self.visitors(count, self.rng)
        choice = self.menu(contexts, random_share).choose(self.rng)
        keys = self.count + np.arange(count)
        self.count += count
        seen = keys / self.visits_per_day * DAY
        converted = self.rng.random(count) < self.rates(contexts, choice.pages)
        return Visits(keys, seen, contexts, choice.pages, choice.probabilities), converted

    def labels(self, visits, converted):
        return Labels.at_once(converted)

    def play(self, count, batch=250, random_share=None):
        """Serves and learns. Returns the pages shown."""
        shown = []
        for _ in range(count // batch):
            visits, converted = self.serve(batch, random_share)
            self.learner.learn(visits, self.labels(visits, converted), self.now)
            self.publish()
            shown.append(visits.pages)
        return np.concatenate(shown)

    def shares(self, feature=0):
        """How often visitors would now get each variant of a feature."""
        pages = self.menu(self.visitors(2000, self.rng)).choose(self.rng).pages
        return np.bincount(pages[:, feature], minlength=self.experiment.sizes[feature]) / 2000

    def right(self):
        """How often visitors would now get their best page."""
        contexts = self.visitors(2000, self.rng)
        chosen = self.rates(contexts, self.menu(contexts).choose(self.rng).pages)
        every = Rules(self.experiment).widest.pages
        best = np.max([self.rates(contexts, np.tile(page, (2000, 1))) for page in every], axis=0)
        return np.mean(chosen >= best - 1e-9)

    def predicted(self, *pages, context=()):
        return self.policy.predict([context] * len(pages), np.array(pages, np.uint8))
