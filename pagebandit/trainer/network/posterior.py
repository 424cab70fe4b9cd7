"""The posterior of the heads: refitted from replayed visits, and stepped online in between."""

from itertools import accumulate, pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.network import Body, Heads, sigmoid, sources
from pagebandit.trainer.network import priors, screening, steps
from pagebandit.trainer.network.gaussian import Evidence, Gaussian, Prior, level_of
from pagebandit.trainer.network.replay import LARGEST_LOGIT, LEVEL_VARIANCE, Replay, level_precision
from pagebandit.trainer.network.terms import ALWAYS, Term, all_terms, positions

# A refit linearises again until the logits move less than this, as a root mean square. A lower
# bar is more exact, at one more pass over the buffer each time that it is missed.
SETTLED = 0.15
MOST_PASSES = 8
LONGEST_MOVE = 2.0  # of a logit in one pass, since a Newton step overshoots from far away


class Posterior(Struct, frozen=True):
    heads: Heads  # its mean
    prior: Prior
    supports: dict[str, list[float]]  # of the terms in use
    evidence: Evidence  # of all visits, or of those since a suspected change
    earlier: Evidence | None  # of those before that change
    tie: Array  # of the stretch that is still open
    usual_tie: Array  # of the average stretch at the last refit
    level_variance: float  # how much the stretches' levels have differed

    @property
    def level(self) -> float:
        """Of the open stretch."""
        return float(level_of(self.tie, self.heads.weights, 1 / LEVEL_VARIANCE))

    @property
    def recent(self) -> Evidence:
        return self.evidence.without_level(self.tie, 1 / LEVEL_VARIANCE)

    def solve(self) -> Gaussian:
        whole = self.recent if self.earlier is None else self.recent + self.earlier
        return whole.posterior(self.prior)

    def stepped(self, body: Body, replay: Replay, logits: Array, past: bool) -> "Posterior":
        """One Newton step. Corrections are of the `past`, and say nothing of the open stretch."""
        every = sources(np, body.hidden, replay.inputs, replay.shown)
        news = _linearise(self.heads, every, replay, logits + self.level, slice(None))
        tie = self.tie if past else self.tie + news.tie
        if past:  # the level of their own stretch takes its share of them
            share = self.usual_tie[:-1] / (self.usual_tie[0] + 1 / LEVEL_VARIANCE)
            news = replace(news, pull=news.pull - share * news.pull[0])
        moved = replace(self, evidence=self.evidence + news, tie=tie)
        return replace(moved, heads=replace(self.heads, weights=moved.solve().mean))

    def with_new_stretch(self) -> "Posterior":
        return replace(self, evidence=self.recent, tie=np.zeros_like(self.tie))

    def without_doubt(self) -> "Posterior":
        whole = self.evidence if self.earlier is None else self.evidence + self.earlier
        return replace(self, evidence=whole, earlier=None)


def refit(
    body: Body,
    replay: Replay,
    logits: Array,
    last: Posterior | None,
    with_hidden: bool = False,
    change: int = 0,
) -> Posterior:
    """Chooses terms and priors afresh, starting from a guess at each visit's `logits`.

    `change` is the first stretch after a suspected change, if there is one.
    """
    levels = replay.levels(logits)
    logits = logits + replay.spread(levels)
    terms = all_terms(body, with_hidden)
    supports = {name: np.array(s) for name, s in last.supports.items()} if last else {}
    unused = [term for term in terms if term.kind not in ALWAYS and term.name not in supports]
    supports |= screening.screen(unused, body, replay, logits)
    used = screening.admit(terms, supports)
    heads = Heads(*positions(used), np.zeros(0))
    every = sources(np, body.hidden, replay.inputs, replay.shown)
    for _ in range(MOST_PASSES):
        precisions, ties = level_precision(levels), []
        eras = [Evidence.none(len(heads.sources))] * 2  # before the change, and since
        for index, rows in enumerate(replay.stretches):
            news = _linearise(heads, every, replay, logits, rows)
            ties.append(news.tie)
            eras[index >= change] += news.without_level(news.tie, precisions[index])
        prior, found = _learn_prior(eras[0] + eras[1], terms, used, supports)
        heads = replace(heads, weights=found.mean)
        levels = level_of(np.array(ties), found.mean, precisions)
        moves = heads.logits(body, replay.inputs, replay.shown) + replay.spread(levels) - logits
        rates = sigmoid(logits)
        moves = np.clip(moves, -LONGEST_MOVE, LONGEST_MOVE)
        logits = logits + moves
        weights = np.abs(replay.trials * rates * (1 - rates)) + np.abs(replay.won) * (1 - rates)
        if weights @ moves**2 <= SETTLED**2 * weights.sum():
            break
    return Posterior(
        heads,
        prior,
        {term.name: supports[term.name].tolist() for term in used if term.name in supports},
        eras[1],
        eras[0] if change else None,
        np.zeros(len(heads.sources) + 1),
        np.mean(ties, axis=0),
        _usual_variance(levels, np.array(ties)[:, 0]),
    )


def _linearise(heads: Heads, every: Array, replay: Replay, logits: Array, rows: slice) -> Evidence:
    curvature, pull = steps.linearise(
        every[rows],
        replay.shown[rows],
        heads.sources,
        heads.columns,
        np.clip(logits[rows], -LARGEST_LOGIT, LARGEST_LOGIT),
        replay.trials[rows],
        replay.won[rows],
    )
    return Evidence(curvature.astype(float), pull.astype(float))


def _learn_prior(
    evidence: Evidence, terms: list[Term], used: list[Term], supports: dict[str, Array]
) -> tuple[Prior, Gaussian]:
    """Alternates between the posterior and the priors, whose `supports` it updates."""
    sizes = [term.size for term in used]
    centre = np.repeat([priors.FIXED.get(term.kind, (0.0, 0.0))[0] for term in used], sizes)
    for last_round in (False, False, True):
        variances = priors.variances(terms, supports)
        prior = Prior(centre, np.repeat([variances[term.name] for term in used], sizes))
        found = evidence.posterior(prior)
        if last_round:
            break
        root = found.root()
        for term, (start, end) in zip(used, pairwise(accumulate(sizes, initial=0)), strict=True):
            if term.kind in priors.BELIEFS:
                part = root[:, start:end]
                supports[term.name] = priors.posterior_support(
                    found.mean[start:end], part.T @ part, variances[term.name]
                )
    return prior, found


def _usual_variance(levels: Array, curvatures: Array) -> float:
    """Beyond sampling noise, and by the median, so that one outage does not set the standard."""
    spread = 1.48 * np.median(np.abs(levels - np.median(levels)))
    return float(max(0, spread**2 - 1 / (np.median(curvatures) + 1 / LEVEL_VARIANCE)))
