"""The learner with each part switched off in turn, in the arena's worlds that the part is for.

    python -m benchmarks.ablation PATH/TO/arena [PART...] [--seeds N]

Scores are as in the arena, on seeds from 0. The error is that of the difference.
"""

import argparse
import importlib
import sys
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import numpy as np

from pagebandit.trainer.network.changepoint import HAZARDS
from pagebandit.trainer.network.spreads import SPREADS


def one_spread(family, supports):
    return np.tile(SPREADS == 0.12, (len(supports), 1)).astype(float)


NEVER = 1e-200
PARTS = {
    "changes": ("shift", {"changepoint.HAZARDS": HAZARDS * [1, 1, NEVER]}),
    "levels": (
        "seasonal",
        {"levels.FEWEST": np.inf, "changepoint.HAZARDS": HAZARDS * [NEVER, NEVER, 1]},
    ),
    "crosses": ("personas", {"crosses.FEWEST_CONVERSIONS": np.inf}),
    "types": ("personas", {"cluster_prior.TYPES": ()}),
    "hidden": ("personas", {"hidden.FEWEST_CONVERSIONS": np.inf}),
    "priors": ("small", {"spreads.Hyperprior.beliefs": one_spread}),
    "tempering": ("small", {"bank.TEMPERATURE": 1, "bank.COOLING": 0}),
    "cooling": ("small", {"bank.COOLING": 0}),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", help="the folder that holds the arena's run.py")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--seeds", type=int, default=16)
    options = parser.parse_args()
    sys.path.insert(0, options.arena)
    arena = importlib.import_module("run")

    def play(world):
        return np.array(arena.play("pagebandit", arena.RECIPES[world], range(options.seeds))).T

    whole = cache(play)
    for part in options.parts:
        world, settings = PARTS[part]
        lost, split = whole(world)
        with ExitStack() as stack:
            for name, value in settings.items():
                stack.enter_context(patch(f"pagebandit.trainer.network.{name}", value))
            without, _ = play(world)
        error = np.std(without - lost, ddof=1) * np.sqrt(len(lost)) / split.sum()
        print(
            f"{part:10} {world:9} with {lost.sum() / split.sum():.3f}, "
            f"without {without.sum() / split.sum():.3f} ± {error:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
