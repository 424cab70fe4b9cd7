"""Coverage and power of the report's intervals, with the live learner choosing the pages.

    python benchmarks/intervals.py SCENARIO [--runs 100] [--visits 10000] [--seed 0]

The learner learns from the very outcomes that are then judged. The holdout's outcomes never reach
it, so each run is also judged against several fresh draws of those: each such pair is an exact
sample of a whole experiment, though pairs from one run are not independent.
"""

import argparse
from collections import defaultdict
from statistics import NormalDist

import numpy as np
from ledgers import ledger

from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.policies import first_policy
from pagebandit.model.stats import lift
from pagebandit.model.stats.effects import Effects
from pagebandit.model.stats.intervals import Side, compare
from pagebandit.model.stats.ranking import Ranking
from pagebandit.model.stats.tally import ARM, Name, Table, total
from pagebandit.model.stats.tallying import Part, tallies
from pagebandit.trainer.strategies import learner_class

LOOK, PUBLISH, HOLDOUT_DRAWS = 100, 500, 20  # visits between looks and policies; draws per run
SIZES, RATE, Z = (3, 3), 0.1, NormalDist().inv_cdf(0.975)
CONTRASTS = [(f, v) for f, size in enumerate(SIZES) for v in range(1, size)]
# Log odds by (feature, variant), what mobile adds to them, the second half's, and the holdouts.
SCENARIOS = {
    "identical": ([[0, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 0]], 0, (0.1, 0.1)),
    "small": ([[0, 0.25, -0.1], [0, 0.15, 0]], [[0, 0, 0], [0, 0, 0]], 0, (0.1, 0.1)),
    "large": ([[0, 0.7, 0.2], [0, 0, 0]], [[0, -0.5, 0.5], [0, 0, 0]], 0, (0.1, 0.1)),
    "drifting": ([[0, 0.5, 0], [0, 0, -0.3]], [[0, 0, 0], [0, 0, 0]], -1, (0.3, 0.1)),
}


def versions(holdouts):
    features = {f"f{f}": {"variants": {str(v): v for v in range(n)}} for f, n in enumerate(SIZES)}
    tables = {"name": "run", "features": features, "context": {"mobile": "flag"}}
    first = revise(None, convert_definition(tables | {"holdout": holdouts[0]}), 0.0)
    return first, revise(first, convert_definition(tables | {"holdout": holdouts[1]}), 0.0)


def rates(scenario, pages, mobile, late):
    own, on_mobile, drift, _ = SCENARIOS[scenario]
    features = np.arange(len(SIZES))
    terms = np.array(own)[features, pages] + mobile[:, None] * np.array(on_mobile)[features, pages]
    return 1 / (1 + (1 - RATE) / RATE * np.exp(-terms.sum(axis=1) - drift * late + 0.4 * mobile))


def allocate(scenario, count, rng):
    """Everyone's context, group and outcome, and the page that the learner had for them."""
    holdouts = SCENARIOS[scenario][3]
    experiment, _ = versions(holdouts)
    learner = learner_class("network")(experiment, int(rng.integers(2**31)))
    policy, allowed = first_policy("network", experiment), Rules(experiment).widest
    mobile, late = rng.random(count) < 0.5, np.arange(count) >= count // 2
    treated = rng.random(count) >= np.array(holdouts)[late.astype(int)]
    pages, chances = np.zeros((count, len(SIZES)), np.uint8), np.zeros((count, sum(SIZES)))
    won = np.zeros(count, bool)
    for start in range(0, count, PUBLISH):
        rows = np.arange(start, start + PUBLISH)
        contexts = [(flag,) for flag in mobile[rows].tolist()]
        menu = offer(policy.candidates, contexts, allowed, policy.random_share(experiment, start))
        choice = menu.choose(rng)
        pages[rows], chances[rows] = choice.pages, menu.variant_probabilities()
        won[rows] = rng.random(PUBLISH) < rates(scenario, pages[rows], mobile[rows], late[rows])
        visits = Visits(rows, rows.astype(float), contexts, choice.pages, choice.probabilities)
        own = np.flatnonzero(treated[rows])
        learner.learn(visits.take(own), Labels.at_once(won[rows][own]), start + PUBLISH)
        policy = learner.publish(start + PUBLISH)
    return mobile, late, treated, pages, chances, won


def so_far(values):
    """At each look."""
    return values.cumsum(axis=0)[LOOK - 1 :: LOOK]


def misses(found, truth):
    return found.estimate is not None and not found.low <= truth <= found.high


def fixed_horizon(side, baseline):
    """Whether the usual pooled z-test calls the difference significant."""
    sizes = side.size, baseline.size
    pooled = (side.spread * sizes[0] + baseline.spread * sizes[1]) / max(1, sum(sizes))
    return all(sizes) and abs(side.mean - baseline.mean) > Z * np.sqrt(
        pooled * (1 / sizes[0] + 1 / sizes[1])
    )


def judge_lift(scenario, run, rng, scores):
    mobile, late, treated, pages, _, won = run
    control = rates(scenario, 0 * pages, mobile, late)
    truths = so_far(rates(scenario, pages, mobile, late)) / so_far(control) - 1
    splits = [lift.split_of(version) for version in versions(SCENARIOS[scenario][3])]
    for _ in range(HOLDOUT_DRAWS):
        bought = np.where(treated, won, rng.random(len(won)) < control)
        spent = bought * rng.lognormal(3.5, 1.0, len(won))
        ones = np.ones(len(won))
        columns = np.stack([ones, bought, spent, 0 * ones, ones, bought, spent, spent**2], axis=1)
        arms = total(
            {Name(ARM, split, group): Table(np.arange(1), so_far(columns * own[:, None])[:, None])}
            for half, split in enumerate(splits)
            for group, member in (("holdout", ~treated), ("learner", treated))
            for own in [member & (late == half)]
        )
        for name, measure in (("lift", lift.conversions), ("revenue lift", lift.revenue)):
            sums = lift.side_sums(measure(arms)).swapaxes(0, 1).tolist()
            looks = [(Side(*side), Side(*baseline)) for side, baseline in sums]
            found = [compare(*look) for look in looks]
            scores[f"{name}: covered throughout"].append(not any(map(misses, found, truths)))
            clear = any(f.verdict in ("higher", "lower") for f in found)
            scores[f"{name}: ever claimed"].append(clear)
            scores[f"{name}: z-test at the end"].append(fixed_horizon(*looks[-1]))
            if scenario == "identical":
                scores[f"{name}: z-test at any look"].append(any(fixed_horizon(*x) for x in looks))
    scores["true lift at the end"].append(truths[-1])


def judge_effects(scenario, run, scores):
    mobile, late, _, pages, chances, won = (column[run[2]] for column in run)
    experiment, _ = versions(SCENARIOS[scenario][3])
    truths, raw_covered = [], True
    for f, v in CONTRASTS:
        own, other = chances[:, sum(SIZES[:f]) + v], chances[:, sum(SIZES[:f])]
        swapped = [np.where(np.arange(len(SIZES)) == f, slot, pages) for slot in (v, 0)]
        both = [rates(scenario, page, mobile, late) for page in swapped]
        top, bottom = (so_far(own * other / (own + other) * rate) for rate in both)
        truths.append(top / bottom - 1)
        counts = [((pages[:, f] == s).sum(), won[pages[:, f] == s].sum()) for s in (v, 0)]
        raw = compare(*(Side(n, x, n, n, x, x, x) for n, x in counts), alpha=0.05 / len(CONTRASTS))
        raw_covered &= not misses(raw, both[0].sum() / both[1].sum() - 1)
    tally, covered, claimed = {}, True, set()
    for look, truth in enumerate(np.transpose(truths)):
        rows = slice(look * LOOK, (look + 1) * LOOK)
        new = ledger(experiment, np.ones(LOOK), won[rows], pages=pages[rows], chances=chances[rows])
        more = [t for place, t in tallies(new, {}, 0, True) if place.part == Part.EFFECTS]
        effects = Effects(tally := total([tally, *more]), experiment, revenue=False)
        found = [effects.lift(f, v) for f, v in CONTRASTS]
        covered &= not any(map(misses, found, truth))
        claimed |= {i for i, own in enumerate(found) if own.verdict in ("higher", "lower")}
    scores["effects: all covered throughout"].append(covered)
    scores["effects: raw rates cover at the end"].append(raw_covered)
    scores["effects: any ever claimed"].append(bool(claimed))
    worth = [rates(scenario, np.c_[0 * mobile + v, pages[:, 1:]], mobile, late) for v in range(3)]
    chances = Ranking(tally, experiment, revenue=False).chances(0)
    favourite = max(chances, key=chances.get)
    scores["first feature: favourite's chance"].append(chances[favourite])
    if scenario != "identical":
        scores["first feature: favourite is best"].append(favourite == np.sum(worth, 1).argmax())


def simulate(scenario, runs, visits, seed=0):
    """Each score's values, one for each run or draw."""
    scores = defaultdict(list)
    for number in range(seed, seed + runs):
        rng = np.random.default_rng([number, list(SCENARIOS).index(scenario)])
        run = allocate(scenario, visits, rng)
        judge_lift(scenario, run, rng, scores)
        judge_effects(scenario, run, scores)
    return scores


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scenario", choices=SCENARIOS)
    for option, default in {"--runs": 100, "--visits": 10_000, "--seed": 0}.items():
        parser.add_argument(option, type=int, default=default)
    for name, values in simulate(**vars(parser.parse_args())).items():
        print(f"{name:40} {np.mean(values):7.2%} of {len(values):,}")
