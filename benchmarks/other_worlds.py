"""The learner beside the arena's best rivals, in worlds of other shapes, fields, rates and traffic.

    python -m benchmarks.other_worlds PATH/TO/arena [LEARNER...] [--seeds N]

Scores are as in the arena: conversions lost, as a share of what an even split loses.
"""

import argparse
import importlib
import sys

LEARNERS = ["discounted-thompson", "amazon-mvt1", "amazon-mvt2c", "pagebandit"]

# Variants per feature, visits, base rate, levels per field, and the rest of the arena's `Recipe`.
WORLDS = {
    "tiny": ((2, 4), 8000, 0.04, (2, 5), {"main": 0.3, "visits_per_day": 1000}),
    "faint": ((5, 2, 2), 100_000, 0.03, (4, 3, 3), {"main": 0.08, "visits_per_day": 20_000}),
    "strong": ((6, 4), 30_000, 0.2, (8, 2, 3), {"main": 0.4, "context": 0.5}),
    "mixed": (
        (4, 3, 2),
        80_000,
        0.04,
        (5, 3, 2, 2, 4),
        {"main": 0.15, "context": 0.2, "pairs": 0.2, "personas": 0.2, "swing": 0.1},
    ),
    "storm": (
        (3, 3, 2),
        80_000,
        0.06,
        (3, 4, 2),
        {"main": 0.25, "context": 0.15, "shift_at": 0.37, "swing": 0.2},
    ),
    "turnover": ((4, 2, 3), 80_000, 0.08, (4, 4, 3), {"personas": 0.3, "shift_at": 0.61}),
}


def recipes(recipe_class):
    return {
        name: recipe_class(
            sizes, visits, rate, fields={f"field{i}": n for i, n in enumerate(levels)}, **rest
        )
        for name, (sizes, visits, rate, levels, rest) in WORLDS.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", help="the folder that holds the arena's run.py")
    parser.add_argument("learners", nargs="*", default=LEARNERS)
    parser.add_argument("--seeds", type=int, default=8)
    options = parser.parse_args()
    sys.path.insert(0, options.arena)
    arena = importlib.import_module("run")
    worlds, seeds = recipes(importlib.import_module("worlds").Recipe), range(options.seeds)
    table = {
        learner: {name: arena.play(learner, recipe, seeds) for name, recipe in worlds.items()}
        for learner in options.learners
    }
    arena.show(table, list(worlds), options.seeds)


if __name__ == "__main__":
    main()
