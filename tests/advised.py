"""Audiences whose true rates are known, and the reports that the product would give of them."""

from typing import get_args

import numpy as np

from pagebandit.model.advice.standing import Personalisation
from pagebandit.model.explain.scoring import Scorer, predicts
from pagebandit.model.stats.report import Action, Filters
from pagebandit.store.learning.scoring import USUAL_VISITORS
from pagebandit.trainer.offline.audience import Audience
from pagebandit.trainer.offline.simulation import Clock, simulate
from tests.experiments import experiment

ACTIONS = get_args(Action)
PER_DAY = 3000
SOURCES = ("search", "ads", "newsletter")
FEATURES = {
    "title": {"a": "Plan your week", "b": "Get your Fridays back", "c": "Work less", "d": "Try it"},
    "image": {"team": "team.jpg", "product": "product.jpg"},
    "button": {"start": "Start", "free": "Start for free", "go": "Go"},
}


class World(Audience):
    """A persona is a source and a half of the day. Ratios to the control multiply over features.

    `title` is one ratio for each variant, or has a row for each of the six personas.
    """

    def __init__(self, title, image=(1, 1), button=(1, 1, 1), rate=0.03, values=0.0, **settings):
        self.ratios = [np.broadcast_to(r, (6, np.shape(r)[-1])) for r in (title, image, button)]
        self.rate, self.values = rate, np.broadcast_to(values, 4)
        sections = {name: {"variants": variants} for name, variants in FEATURES.items()}
        context = {"source": "category", "hour": "number"}
        self.experiment = experiment(sections=sections, context=context, **settings)

    def arrive(self, progress, rng):
        sources, hours = rng.integers(0, 3, len(progress)), rng.integers(0, 24, len(progress))
        contexts = [(SOURCES[s], float(h)) for s, h in zip(sources, hours, strict=True)]
        return contexts, 2 * sources + (hours >= 12)

    def rates(self, personas, pages):
        own = [ratios[personas, pages[:, f]] for f, ratios in enumerate(self.ratios)]
        return self.rate * np.prod(own, axis=0)

    def order_values(self, personas, pages):
        return self.values[pages[:, 0]]

    def table(self, pages):
        return np.array([self.rates(np.full(len(pages), persona), pages) for persona in range(6)])


def drawn(rng, spread):
    effects = [rng.normal(0, spread, len(variants)) for variants in FEATURES.values()]
    return [np.exp(own - own[0]) for own in effects]


def by_source(ratio):
    """Search prefers the first title, ads the second and the newsletter the third."""
    return (1 + (ratio - 1) * np.eye(3, 4)).repeat(2, axis=0)


WORLDS = {
    "one winner": lambda rng: World([1, 1.4, 1, 0.9]),
    "modest winners": lambda rng: World([1, 1.2, 1.1, 0.92]),
    "within 3%": lambda rng: World([1, 1.03, 1, 1.01], [1, 0.99], [1, 1.02, 1]),
    "original best": lambda rng: World([1, 0.8, 0.7, 0.9], [1, 0.85], [1, 0.95, 0.8]),
    "harmful, even": lambda rng: World(
        [1, 0.6, 0.5, 0.7], [1, 0.8], groups={"even": {"strategy": "even"}}
    ),
    "by source": lambda rng: World(by_source(1.6)),
    "by hour": lambda rng: World(np.tile([[1, 1.6, 1, 1], [1, 1, 1.6, 1]], (3, 1))),
    "drawn at random": lambda rng: World(*drawn(rng, rng.choice([0.03, 0.06, 0.1, 0.2]))),
}


def advised(world, visits, seed, look=None, every=None):
    """Runs it, and returns a function from filters to the report at the end."""

    def report(run, **filters):
        measure = filters.get("measure", world.experiment.definition.optimize)
        (seat, policy), *_ = run.seats.policies.items()
        view, forecast = run.experiment.view(*seat), {}
        if predicts(policy, view):
            scorer = Scorer(view, policy, run.contexts[0][-USUAL_VISITORS:], 0.0)
            forecast = scorer.forecast(measure == "revenue")
        return run.books.report(Filters(**filters), Personalisation(forecast=forecast))

    due = [every]

    def watch(run, seen):
        if look and seen >= due[0]:
            due[0] += every
            run.books.update(float(run.seen[seen - 1]))
            look(report(run), run)

    run = simulate(world.experiment, world, Clock(visits, PER_DAY), seed, watch=watch)
    return lambda **filters: report(run, **filters)
