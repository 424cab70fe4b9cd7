"""One learner and its policy at work on made-up visitors, through the two seams alone."""

import numpy as np

from pagebandit.model.arrays import pack, unpack
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.policies import decode_policy, encode_policy, first_policy
from pagebandit.trainer.strategies import learner_class
from tests.experiments import experiment

FEATURES = {"title": "abc", "button": "xy"}
AUDIENCE = {
    "context": {"device": "category", "cart": "number"},
    "segments": {"mobile": {"device": "mobile"}},
}


class Trial:
    def __init__(self, group, features=FEATURES, seed=0, **settings):
        self.group, self.settings = group, AUDIENCE | settings
        self.view = experiment(features, groups={"learner": group}, **self.settings)
        self.learner = learner_class(group["strategy"])(self.view, seed)
        self.policy = first_policy(group["strategy"], self.view)
        self.rng, self.count = np.random.default_rng(seed), 0

    def contexts(self, count):
        """(device, cart, mobile)"""
        devices = self.rng.choice(["mobile", "desktop"], count).tolist()
        carts = self.rng.choice([10.0, 40.0, 90.0], count).tolist()
        return [(d, cart, d == "mobile") for d, cart in zip(devices, carts, strict=True)]

    def menus(self, contexts):
        share = self.policy.random_share(self.view, self.count)
        for allowed, rows in Rules(self.view).split(contexts, self.count).items():
            yield rows, offer(self.policy.candidates, [contexts[r] for r in rows], allowed, share)

    def serve(self, count, contexts=None):
        contexts = contexts or self.contexts(count)
        pages, chances = np.zeros((count, len(self.view.sizes)), np.uint8), np.zeros(count)
        for rows, menu in self.menus(contexts):
            choice = menu.choose(self.rng)
            pages[rows], chances[rows] = choice.pages, choice.probabilities
        keys = self.count + np.arange(count)
        self.count += count
        return Visits(keys, keys.astype(float), contexts, pages, chances)

    def labels(self, visits, rates, values=None):
        """`rates` and `values` are functions of (pages, whether each visitor is on mobile)."""
        mobile = np.array([context[2] for context in visits.contexts])
        won = self.rng.random(len(visits)) < rates(visits.pages, mobile)
        paid = values(visits.pages, mobile) if values else 0.0
        return Labels(won, won * paid, np.zeros(len(visits)))

    def run(self, count, rates, values=None, batch=500):
        for _ in range(count // batch):
            visits = self.serve(batch)
            self.learn(visits, self.labels(visits, rates, values))
        return self

    def learn(self, visits, labels):
        self.learner.learn(visits, labels, self.count)
        self.publish()

    def correct(self, visits, before, after):
        self.learner.correct(visits, before, after, self.count)
        self.publish()

    def publish(self):
        """As the service gets it: through its stored form."""
        self.stored = encode_policy(self.learner.publish(self.count))
        self.policy = decode_policy(self.stored, self.view)

    def revise(self, features=FEATURES, **settings):
        """Changes the experiment as the service sees it, before the trainer knows."""
        self.settings |= settings
        self.view = experiment(features, self.view, groups={"learner": self.group}, **self.settings)
        self.policy = decode_policy(self.stored, self.view)

    def edit(self, features=FEATURES, **settings):
        self.revise(features, **settings)
        self.learner.edit(self.view)
        self.publish()

    def restart(self):
        self.learner = type(self.learner).restore(self.view, unpack(pack(self.learner.save())))

    def chances(self, feature=0, device=None):
        """Each variant's chance of being shown, over all carts and one device or both."""
        devices = [device] if device else ["mobile", "desktop"]
        contexts = [(d, cart, d == "mobile") for d in devices for cart in (10.0, 40.0, 90.0)]
        found = np.vstack([menu.variant_probabilities() for _, menu in self.menus(contexts)])
        return np.split(found.mean(axis=0), np.cumsum(self.view.sizes))[feature]

    def favourite(self, feature=0, device="mobile"):
        """The variant that the policy prefers, its random share aside."""
        context = (device, 40.0, device == "mobile")
        pages = self.policy.candidates([context], Rules(self.view).widest)
        return int(np.bincount(pages[0, :, feature]).argmax())


def titles(*amounts):
    """A rate or a value that depends on the title alone."""
    return lambda pages, mobile: np.array(amounts)[pages[:, 0]]


def tastes(pages, mobile):
    """Title b suits those on mobile, and title c the others."""
    return np.where(pages[:, 0] == np.where(mobile, 1, 2), 0.3, 0.1)
