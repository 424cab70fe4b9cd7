"""Edible or poisonous, from 22 categories: `python -m benchmarks.mushroom mushroom.csv.gz`.

A right guess is a conversion, and the other guess's outcome stays unknown. Each run is one pass in
a random order. Vowpal Wabbit (`pip install vowpalwabbit`) meets the same mushrooms in the same
rounds, with several of its explorers. The data are Jeff Schlimmer's, from the UCI repository.
"""

import argparse
from pathlib import Path

import numpy as np
from vowpalwabbit import Workspace

from benchmarks.real_logs import plan
from pagebandit.store.files.tables import TableFile
from pagebandit.trainer.offline.audience import Audience
from pagebandit.trainer.offline.seats import rounds
from pagebandit.trainer.offline.simulation import Clock, simulate

EXPLORERS = ["--epsilon 0.05", "--epsilon 0", "--bag 5", "--squarecb --gamma_scale 1000"]


class Mushrooms(Audience):
    def __init__(self, contexts, classes):
        self.contexts, self.classes = contexts, classes

    def arrive(self, progress, rng):
        rows = np.rint(progress * len(self.classes)).astype(int)
        return [self.contexts[row] for row in rows], self.classes[rows]

    def rates(self, personas, pages):
        return (pages[:, 0] == personas).astype(float)


def vowpal_wabbit(audience, flags, seed):
    model = Workspace(f"--cb_explore_adf -q UA --quiet {flags}")
    rng, wrong = np.random.default_rng(seed), []
    for start, stop in rounds(len(audience.classes)):
        lessons = []
        for context, truth in zip(
            audience.contexts[start:stop], audience.classes[start:stop], strict=True
        ):
            shared = "shared |U " + " ".join(f"{i}={value}" for i, value in enumerate(context))
            lines = [shared, "|A edible", "|A poisonous"]
            chances = model.predict(lines)
            guess = int(rng.random() >= chances[0])
            wrong.append(guess != truth)
            lines[1 + guess] = f"0:{-int(guess == truth)}:{chances[guess]} {lines[1 + guess]}"
            lessons.append(lines)
        for lines in lessons:
            model.learn(lines)
    return np.array(wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    table = TableFile(options.path, ["class"])
    fields = dict.fromkeys([name for name in table.columns if name != "class"], "category")
    task = plan("guess", ["edible", "poisonous"], fields, delay="1s")
    rows, wrong = [row for _, row in table.rows()], {}
    for seed in range(options.seeds):
        order = [rows[row] for row in np.random.default_rng(seed).permutation(len(rows))]
        classes = np.array([row["class"] == "p" for row in order], int)
        audience = Mushrooms([task.context(row) for row in order], classes)
        run = simulate(task, audience, Clock(len(rows), 1000), seed)
        wrong.setdefault("pagebandit", []).append(~run.labels.converted)
        for flags in EXPLORERS:
            wrong.setdefault(f"vw {flags}", []).append(vowpal_wabbit(audience, flags, seed))
    for name, runs in wrong.items():
        totals = np.sum(runs, axis=1)
        print(
            f"{name:34} {totals.mean():6.0f} wrong of {len(rows):,} ({totals.min()} to "
            f"{totals.max()}); {np.mean(np.array(runs)[:, -2000:]):.2%} of the last 2,000"
        )


if __name__ == "__main__":
    main()
