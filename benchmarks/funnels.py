"""One funnel against a separate experiment for each step: `python -m benchmarks.funnels`.

The pre-lander's `shock` headline wins clicks, but those who click rarely buy. Half of the visitors
lean to the `price` message and half to `quality`, and both buy more if the landing page repeats it.
"""

import argparse
from typing import NamedTuple

import numpy as np

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.model.experiment.rules import Rules
from pagebandit.trainer.offline.audience import Audience, Oracle
from pagebandit.trainer.offline.seats import Seats, rounds
from pagebandit.trainer.offline.simulation import Clock, simulate

HEADLINES, OFFERS = ["plain", "shock", "price", "quality"], ["plain", "price", "quality"]
SHOCK, PER_DAY = 1, 3000
CLICKS = np.array([[0.3, 0.6, 0.36, 0.3], [0.3, 0.6, 0.3, 0.36]])  # (personas, headlines)
SALES = np.array(  # (headlines, offers), of those who click
    [[0.10, 0.09, 0.09], [0.03, 0.03, 0.03], [0.10, 0.18, 0.07], [0.10, 0.07, 0.18]]
)


class Shoppers(Audience):
    def arrive(self, progress, rng):
        personas = rng.integers(2, size=len(progress))
        return [(("ads", "search")[persona],) for persona in personas], personas

    def onward(self, step, personas, pages):
        return CLICKS[personas, pages[:, 0]]

    def rates(self, personas, pages):
        return SALES[pages[:, 0], pages[:, 1]]


class Score(NamedTuple):
    sales: float  # expected per visitor, over the whole run
    clickbait: float  # in the last quarter, the share who got `shock`
    matched: float  # and the share who got one message, price or quality, on both pages


def plan(features, **settings):
    sections = {
        name: {"variants": dict.fromkeys(variants, "")} | ({"step": step} if step else {})
        for name, variants, step in features
    }
    tables = {"name": "sale", "context": {"source": "category"}, **settings}
    tables |= {"aim": "earn", "holdout": 0}  # this compares what is learned, so nothing is proven
    return revise(None, convert_definition(tables | {"features": sections}), 0.0)


FUNNEL = plan(
    [("headline", HEADLINES, "prelander"), ("offer", OFFERS, "landing")],
    steps=["prelander", "landing"],
)


def score(earned, pages):
    headlines, offers = pages[-len(pages) // 4 :].T
    matched = (headlines == offers + 1) & (offers > 0)
    return Score(earned.mean(), (headlines == SHOCK).mean(), matched.mean())


def as_funnel(visits, seed):
    run = simulate(FUNNEL, Shoppers(), Clock(visits, PER_DAY), seed)
    return score(run.earned, run.pages)


def as_separate_experiments(visits, seed, first_goal="click"):
    """Each has a network of its own, and the second does not know what the first showed."""
    audience, rng, seat = Shoppers(), np.random.default_rng(seed), (0, "learner")
    contexts, personas = audience.arrive(np.zeros(visits), rng)
    both = [
        Seats(plan([(n, v, None)]), seed) for n, v in (("headline", HEADLINES), ("offer", OFFERS))
    ]
    pages, seen = np.zeros((visits, 2), np.uint8), np.arange(visits) * 86400 / PER_DAY
    for start, stop in rounds(visits):
        rows, now = np.arange(start, stop), seen[stop - 1] + FUNNEL.delay
        choices = [seats.choose(seat, contexts[start:stop], seen[start], rng) for seats in both]
        pages[rows] = np.hstack([choice.pages for choice in choices])
        clicked = rng.random(len(rows)) < audience.onward(0, personas[rows], pages[rows])
        bought = clicked & (rng.random(len(rows)) < audience.rates(personas[rows], pages[rows]))
        lessons = [(rows >= 0, clicked if first_goal == "click" else bought), (clicked, bought)]
        for seats, choice, (there, won) in zip(both, choices, lessons, strict=True):
            shown = Visits(
                rows, seen[rows], contexts[start:stop], choice.pages, choice.probabilities
            )
            if there.any():
                labels = Labels.at_once(won[there])
                seats.learners[seat].learn(shown.take(np.flatnonzero(there)), labels, now)
                seats.publish(now)
    return score(Oracle(FUNNEL, audience).worth(personas, pages), pages)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visits", type=int, default=30_000)
    parser.add_argument("--seeds", type=int, default=6)
    options = parser.parse_args()
    best, even = Oracle(FUNNEL, Shoppers()).yardsticks(0, Rules(FUNNEL).widest)
    print(f"control {CLICKS[0, 0] * SALES[0, 0]:.2%}, even split {even:.2%}, best {best:.2%}")
    for name, way in {
        "one funnel": as_funnel,
        "separate, pre-lander on clicks": as_separate_experiments,
        "separate, both on sales": lambda *run: as_separate_experiments(*run, first_goal="sale"),
    }.items():
        scores = np.array([way(options.visits, seed) for seed in range(options.seeds)])
        mean, error = Score(*scores.mean(axis=0)), scores[:, 0].std(ddof=1) / len(scores) ** 0.5
        print(
            f"{name:32} sales {mean.sales:.2%} ± {error:.2%}, clickbait {mean.clickbait:.1%}, "
            f"matched {mean.matched:.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
