"""Explains Hillstrom's 64,000 customers, with a visit to the site as the conversion.

    python benchmarks/insights_hillstrom.py FOLDER [--shuffles N]     FOLDER holds hillstrom.csv.gz

With --shuffles it deals the contexts out at random, and counts the runs that still report anything.
Data: Kevin Hillstrom, MineThatData, 2008.
"""

import argparse
import csv
import gzip
import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.hillstrom import CONTEXT, EMAILS
from pagebandit.cli.render.insights import print_insights
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.trainer.insights.analysis import analyse
from pagebandit.trainer.insights.calibration import DatedPolicy
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.strategies import learner_class
from tests.experiments import experiment
from tests.planted import claims


def sample_of(customers, emails, holdout):
    """With a holdout, that is who got no e-mail, and all others got the second of `emails`."""
    trial = experiment({"email": emails}, name="hillstrom", context=CONTEXT)
    slots = {EMAILS[name]: slot for slot, name in enumerate(emails)}
    rows = [customer for customer in customers if customer["segment"] in slots]
    pages = np.array([[slots[row["segment"]]] for row in rows], np.uint8)
    visited, spend = (np.array([float(row[name]) for row in rows]) for name in ("visit", "spend"))
    count, even = len(rows), np.full((len(rows), len(emails)), 1 / len(emails))
    return Sample(
        experiment=trial,
        seen=np.arange(count, dtype=float),
        contexts=[trial.context(row) for row in rows],
        pages=pages,
        chances=np.eye(2)[pages[:, 0]] if holdout else even,
        labels=Labels(visited > 0, spend, np.zeros(count)),
        groups=np.where(holdout & (pages[:, 0] == 0), "holdout", "learner"),
        holdout_shares=np.full(count, holdout / 2),
        checking=np.random.default_rng(0).random(count) < 0.5,
        window=1.0,
        settled=np.ones(count, bool),
    )


def half_trained(sample):
    """The network's policy once it has learned from the first half."""
    learner, half = learner_class("network")(sample.experiment, 0), len(sample) // 2
    keys = np.arange(len(sample))
    visits = Visits(keys, sample.seen, sample.contexts, sample.pages, sample.chances[:, 0])
    for rows in np.array_split(keys[:half], 16):
        learner.learn(visits.take(rows), sample.labels.take(rows), float(rows[-1]))
    return [DatedPolicy(half - 0.5, "learner", learner.publish(half))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shuffles", type=int, default=0)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    with gzip.open(options.folder / "hillstrom.csv.gz", "rt") as file:
        customers = list(csv.DictReader(file))
    sample = sample_of(customers, list(EMAILS), holdout=False)
    if options.shuffles:
        reported = 0
        for seed in range(options.first_seed, options.first_seed + options.shuffles):
            order = np.random.default_rng(seed).permutation(len(sample))
            shuffled = replace(sample, contexts=[sample.contexts[row] for row in order])
            reported += bool(claims(analyse(shuffled)))
        return print(f"{reported} of {options.shuffles} shuffles report a pattern")
    print_insights(analyse(sample, policies=half_trained(sample)))
    for email in ("mens", "womens"):
        verdict = analyse(sample_of(customers, ["none", email], holdout=True)).segments[0].verdict
        print(f"\nThe {email} e-mail against none: {verdict.advice}. {verdict.reason}")
    return None


if __name__ == "__main__":
    main()
