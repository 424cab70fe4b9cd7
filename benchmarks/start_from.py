"""What `start_from` gains on families of similar pages: `python -m benchmarks.start_from [N]`.

Each of N families has ten pages of 5,000 visits, which share most of their variants' effects. The
score is conversions lost against the best page, as a share of what an even split loses.
"""

import sys
from collections import defaultdict

import numpy as np
from scipy.special import expit

from pagebandit.model.experiment.rules import Rules
from tests.audiences import Run
from tests.experiments import experiment

PAGE = experiment({"title": "abc", "image": "ab", "text": "abc", "button": "abc"})
PAGES, VISITS = 10, 5000
SHARED, OWN = 0.2, 0.07  # spreads of a variant's log-odds: in the family, and on one page


def play(effects, ancestors, seed):
    """The learner's checkpoint, then what it lost and what an even split would have."""

    def rates(contexts, pages):
        return expit(-3 + effects[np.arange(len(effects)), pages].sum(axis=1))

    run = Run(PAGE, rates, seed=seed)
    run.learner.inherit([(PAGE, checkpoint) for checkpoint in ancestors])
    run.publish()
    got, every = rates(None, run.play(VISITS, batch=125)), rates(None, Rules(PAGE).widest.pages)
    return run.learner.save(), (every.max() - got.mean(), every.max() - every.mean())


def family(seed, losses):
    rng = np.random.default_rng(seed)
    shared, ancestors = rng.normal(0, SHARED, (4, 3)), []
    for page in range(PAGES):
        effects, luck = shared + rng.normal(0, OWN, (4, 3)), seed * PAGES + page
        checkpoint, lost = play(effects, ancestors, luck)
        if ancestors:
            losses["from all earlier pages"].append(lost)
            losses["from nothing"].append(play(effects, [], luck)[1])
            if page % 3 == 0:
                stranger = rng.normal(0, np.hypot(SHARED, OWN), (4, 3))
                for name, truth in (("unrelated", stranger), ("opposite", -effects)):
                    losses[f"{name} page, from nothing"].append(play(truth, [], luck)[1])
                    losses[f"{name} page, from the family"].append(play(truth, ancestors, luck)[1])
        ancestors.append(checkpoint)


def main():
    losses = defaultdict(list)
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 8):
        family(seed, losses)
    for name, runs in losses.items():
        print(f"{name:34}{np.divide(*np.sum(runs, axis=0)):.3f}  ({len(runs)} pages)")


if __name__ == "__main__":
    main()
