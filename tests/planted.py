"""Simulated audiences with a known pattern, or none, as the samples that insights are made from."""

import json
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, logit

from pagebandit.cli.connect import use
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.ids import RANDOM_BYTES, visit_ids
from pagebandit.store.experiments import experiments
from pagebandit.store.traffic import visits
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.offline.books import Books, ledger_of
from pagebandit.trainer.offline.seats import Seats
from tests.experiments import experiment

FEATURES = {"title": ["calm", "bold", "witty"], "image": ["team", "product"], "button": "abc"}
CONTEXT = {"source": "category", "mobile": "flag", "hour": "number", "click": "category"}
SEGMENTS = {"night_owl": {"hour": {"below": 5}}, "paid": {"source": ["ads", "social"]}}
SOURCES = np.array(["ads", "search", "email", "social"])
FEWEST_ROUNDS, MOST_PER_ROUND = 40, 500  # an allocator learns after each round of visits
DRAWS = 32


@dataclass
class Crowd:
    """Visitors, and `time` from 0 to 1. A world gives the rates from these and their pages."""

    source: np.ndarray
    mobile: np.ndarray
    hour: np.ndarray
    time: np.ndarray
    title: np.ndarray = field(init=False)
    image: np.ndarray = field(init=False)
    button: np.ndarray = field(init=False)
    held: np.ndarray = field(init=False)

    @classmethod
    def arriving(cls, time, rng):
        count = len(time)
        source = rng.choice(SOURCES, count, p=[0.3, 0.3, 0.2, 0.2])
        return cls(source, rng.random(count) < 0.5, rng.integers(0, 24, count), time)

    def contexts(self, trial, rng):
        clicks = rng.integers(0, 10**9, len(self.time))  # a new value on every visit
        columns = (self.source, self.mobile, self.hour, clicks)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [trial.context(dict(zip(CONTEXT, row, strict=True))) for row in rows]


def appeal(c):
    return 0.35 * (c.title == 1) + 0.15 * (c.image == 1) - 0.2 * (c.button == 2)


def keenness(c):
    return 0.9 * (c.source == "email") - 0.6 * c.mobile + 0.03 * (c.hour - 12)


def drift(c):
    return 0.5 * np.sin(9 * c.time) - 0.8 * (c.time > 0.37) + 0.4


def days(c):
    """Four weeks, each day with a level of its own."""
    return np.random.default_rng(0).normal(0, 0.35, 28)[(28 * c.time).astype(int)]


def tangle(c):
    """No sum of single fields fits it, and the ads bring better visitors as time goes on."""
    together = 0.8 * (c.mobile ^ (c.source == "search")) + 0.5 * np.sin(c.hour / 2) * c.mobile
    return together + 1.5 * (c.source == "ads") * (c.time - 0.5) - 0.4


def odds(*terms, rate=0.05):
    return lambda c: expit(logit(rate) + sum(term(c) for term in terms) + 0 * c.time)


# No variant suits some visitors better than others, and no two work together.
PLAIN = {
    "identical variants": odds(),
    "variants differ": odds(appeal),
    "base rate drifts": odds(appeal, drift),
    "rare conversions": odds(appeal, drift, rate=0.005),
    "context moves the odds": odds(appeal, drift, keenness),
    "context multiplies the rate": lambda c: 0.06 * np.exp(appeal(c) + keenness(c)),
    "context adds to the rate": lambda c: 0.1 + 0.1 * appeal(c) + 0.05 * keenness(c),
    "days differ": odds(appeal, days),
    "context moves the odds in a tangle": odds(appeal, days, tangle),
}


def patterns(size):
    """Worlds with a pattern, whose log-odds are multiplied by `size`."""

    def world(pattern, *others):
        return odds(*others, drift, lambda c: size * pattern(c))

    def tastes(c):
        liked = (c.source == "ads") + 2 * (c.source == "email")
        return 0.6 * (c.title == liked) + 0.4 * (c.button == 1 + c.mobile)

    return {
        "rule": world(lambda c: 0.9 * (c.source == "ads") * (c.title == 2), appeal),
        "rule of two fields": world(
            lambda c: 1.2 * (c.mobile & (c.hour >= 12)) * (c.button == 1), appeal, keenness
        ),
        "tastes": world(tastes),
        "pair": world(lambda c: 0.8 * (c.title == 2) * (c.image == 0), appeal),
        "split": world(lambda c: 0.9 * c.mobile * (c.title > 0)),
        "clash": world(lambda c: -0.8 * (c.title == 1) * (c.image == 1), appeal),
    }


PLANTED = patterns(1)


class Even:
    def __init__(self, trial, rng):
        self.trial, self.sizes, self.rng = trial, trial.sizes, rng

    def holdout(self):
        return self.trial.groups[0].share

    def serve(self, crowd, contexts):
        """(visits, features) pages and (visits, variants) chances."""
        chances = np.concatenate([np.full(size, 1 / size) for size in self.sizes])
        pages = self.rng.integers(0, self.sizes, (len(contexts), len(self.sizes)))
        return pages, np.tile(chances, (len(contexts), 1))

    def learn(self, crowd, contexts, pages, converted):
        pass


class Thompson(Even):
    """Samples apart in each of eight cells of the audience, so it chases every accident."""

    RANDOM_SHARE = 0.02

    def __init__(self, trial, rng):
        super().__init__(trial, rng)
        self.counts = [np.ones((2, 8, size)) * [[[19]], [[1]]] for size in self.sizes]

    def serve(self, crowd, contexts):
        pages, chances = [], []
        for (misses, wins), size in zip(self.counts, self.sizes, strict=True):
            best = self.rng.beta(wins, misses, (DRAWS, *wins.shape)).argmax(axis=2)
            shares = np.eye(size)[best].mean(axis=0)[self.cells(crowd)]
            chances.append((1 - self.RANDOM_SHARE) * shares + self.RANDOM_SHARE / size)
            above = self.rng.random((len(shares), 1)) > chances[-1].cumsum(axis=1)[:, :-1]
            pages.append(above.sum(axis=1))
        return np.column_stack(pages), np.hstack(chances)

    def learn(self, crowd, contexts, pages, converted):
        for counts, shown in zip(self.counts, pages.T, strict=True):
            np.add.at(counts, (converted.astype(int), self.cells(crowd), shown), 1)

    def cells(self, crowd):
        return 2 * (crowd.source[:, None] == SOURCES).argmax(axis=1) + crowd.mobile


class Network:
    """The product's own learner and evidence plan."""

    def __init__(self, trial, rng):
        self.trial, self.rng, self.count = trial, rng, 0
        self.seats, self.books = Seats(trial, int(rng.integers(2**31))), Books(trial, window=1.0)

    def holdout(self):
        return self.seats.plan.groups(self.trial)[0].share

    def serve(self, crowd, contexts):
        self.drawn = self.seats.choose((0, "learner"), contexts, 10.0 * self.count, self.rng)
        return self.drawn.pages, self.drawn.chances

    def learn(self, crowd, contexts, pages, converted):
        keys, labels = self.count + np.arange(len(pages)), Labels.at_once(converted)
        self.count += len(pages)
        now, probabilities = 10.0 * self.count, np.where(crowd.held, 1, self.drawn.probabilities)
        visits = Visits(keys, 10.0 * keys, contexts, pages, probabilities)
        self.seats.learners[0, "learner"].learn(visits, labels, now)
        self.seats.publish(now)
        logged = {"seen": visits.seen, "pages": pages, "chances": self.drawn.chances}
        groups = {"groups": ~crowd.held, "holdouts": np.full(len(pages), self.holdout())}
        ledger = ledger_of(self.trial, labels=labels, **logged, **groups)
        self.seats.note(self.books, ledger, contexts)
        self.seats.replan(self.books, self.count, now)


def simulate(world, count, seed, allocator=Even, holdout=0.2, **settings):
    rng = np.random.default_rng(seed)
    trial = experiment(FEATURES, context=CONTEXT, segments=SEGMENTS, holdout=holdout, **settings)
    serving, contexts, rounds = allocator(trial, rng), [], []
    for time in np.array_split(
        np.arange(count) / count, max(FEWEST_ROUNDS, count // MOST_PER_ROUND)
    ):
        crowd = Crowd.arriving(time, rng)
        contexts += (theirs := crowd.contexts(trial, rng))
        pages, chances = serving.serve(crowd, theirs)
        shares = np.full(len(time), serving.holdout())
        crowd.held = held = rng.random(len(time)) < shares
        pages[held], chances[held] = 0, np.concatenate([np.arange(n) == 0 for n in trial.sizes])
        crowd.title, crowd.image, crowd.button = pages.T
        converted = rng.random(len(time)) < world(crowd)
        serving.learn(crowd, theirs, pages, converted)
        rounds.append((pages, chances, converted, held, shares))
    pages, chances, converted, held, shares = map(np.concatenate, zip(*rounds, strict=True))
    return Sample(
        experiment=trial,
        seen=np.arange(count, dtype=float),
        contexts=contexts,
        pages=pages.astype(np.uint8),
        chances=chances,
        labels=Labels.at_once(converted),
        groups=np.where(held, "holdout", "learner"),
        holdout_shares=shares,
        checking=rng.random(count) < 0.5,
        window=1.0,
        settled=np.ones(count, bool),
    )


def store(database_url, name, sample, start, seconds):
    """Stores the visits as if they had come over these seconds. Each sale is worth 40."""
    sales = """insert into event (seen, value, experiment, status, keyed, visit, name, id)
        select to_timestamp($1), 40, $2, 1, true, unnest($3::bytea[]), 'conversion', ''"""
    rng, starts = np.random.default_rng(len(sample)), sample.experiment.starts
    probabilities = np.take_along_axis(sample.chances, sample.pages + starts, 1).prod(axis=1)

    def visit(row, id):
        held, share = sample.groups[row] == "holdout", sample.holdout_shares[row]
        return visits.NewVisit(
            id, id, True, False, None, None, str(sample.groups[row]), share if held else 1 - share,
            0, sample.pages[row].tobytes(), probabilities[row],
            sample.chances[row].astype("<f4").tobytes(), json.dumps(sample.contexts[row]),
        )  # fmt: skip

    async def work(database):
        entry = await experiments.named(database, name)
        for rows in np.array_split(np.arange(len(sample)), max(1, len(sample) // 500)):
            seen = start + seconds * rows[0] / len(sample)
            ids = visit_ids(entry.id, seen, rng.bytes(RANDOM_BYTES * len(rows)))
            sold = [id for id, row in zip(ids, rows, strict=True) if sample.converted[row]]
            await database.fetch(sales, seen, entry.id, sold)
            batch = list(map(visit, rows, ids))
            await visits.insert(database, entry.id, 0, entry.experiment.version, batch, seen=seen)

    use(database_url, work)


def claims(insights):
    """The kinds of pattern that an analysis reports."""
    segments = insights.segments
    reported = {
        "rule": insights.rules,
        "pair": any(pair.found for pair in insights.pairs),
        "cell": any(cell.differs for segment in segments for cell in segment.cells),
        "split": any(segment.verdict.advice == "split" for segment in segments),
        "segment": any(segment.kind == "discovered" for segment in segments),
    }
    return {kind for kind, found in reported.items() if found}


def inventions(world, insights):
    """The false claims in a plain world. Where context moves the rate, segments are true."""
    return claims(insights) - ({"segment"} if world.startswith("context") else set())


def strays(world, insights):
    """Whether a rule or pair in a planted world names a feature that has no such pattern."""
    tasted = {"rule of two fields": {"button"}, "tastes": {"title", "button"}}
    tasted |= {"pair": set(), "clash": set()}
    paired = {(pair.feature, pair.other_feature) for pair in insights.pairs if pair.found}
    return bool(
        {rule.feature for rule in insights.rules} - tasted.get(world, {"title"})
        or paired - ({("title", "image")} if world in ("pair", "clash") else set())
    )


def has_rule(insights, variant, *fields):
    return any(r.variant == variant and set(r.conditions) == set(fields) for r in insights.rules)


def has_pair(insights, title):
    return any(p.found and (p.variant, p.other_feature) == (title, "image") for p in insights.pairs)


def split_part(insights):
    part = insights.segments[0].verdict.part
    return part and part.who


FOUND = {
    "rule": lambda found: has_rule(found, "witty", "source"),
    "rule of two fields": lambda found: has_rule(found, "b", "mobile", "hour"),
    "tastes": lambda found: any(
        (rule.feature, *rule.conditions) in {("title", "source"), ("button", "mobile")}
        for rule in found.rules
    ),
    "pair": lambda found: has_pair(found, "witty"),
    "split": lambda found: split_part(found) == "mobile is true",
    "clash": lambda found: has_pair(found, "bold"),
}
