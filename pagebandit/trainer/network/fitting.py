"""Fits a posterior to replayed visits: chooses its terms, linearises, and learns its prior."""

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.network import Body, sigmoid
from pagebandit.trainer.network import crosses, screening
from pagebandit.trainer.network.gaussian import Evidence
from pagebandit.trainer.network.levels import Levels
from pagebandit.trainer.network.posterior import Posterior, linearise, logits_of
from pagebandit.trainer.network.priors import Lessons, Priors
from pagebandit.trainer.network.replay import Replay
from pagebandit.trainer.network.terms import OPTIONAL, Term, level_terms, places, positions

# It linearises again until the logits move less than this, as a root mean square. A lower bar is
# more exact, at one more pass over the buffer each time that it is missed.
SETTLED = 0.2
MOST_PASSES = 8
LONGEST_MOVE = 2.0  # of a logit in one pass, since a Newton step overshoots from far away
TRIAL_ROUNDS = 3  # of learning the prior, in which a new cross can take over from single fields


def fit(
    body: Body,
    terms: list[Term],
    levels: Levels,
    replay: Replay,
    logits: Array,
    last: Lessons,
    rng: np.random.Generator,
) -> Posterior:
    """Starts from a guess at each tally's `logits`."""
    terms, tallies = terms + level_terms(levels), replay.tallies
    lessons = Lessons(dict(last.supports), dict(last.variances), dict(last.tastes))
    if unused := [t for t in terms if t.kind in OPTIONAL and t.name not in lessons.supports]:
        lessons.supports |= screening.screen(unused, body, replay.pooled(logits))
    priors = Priors(terms, lessons)
    used = screening.admit(terms, priors.beliefs)
    for _ in range(MOST_PASSES):
        evidence = linearise(*positions(used), body, replay, logits)
        used, evidence = _try_crosses(used, evidence, priors)
        priors.learn(evidence, used)
        covariance = priors.learn(evidence, used)
        (sources, columns), prior = positions(used), priors.prior(used)
        moves = logits_of(sources, columns, evidence.posterior(prior).mean, body, replay) - logits
        moves, rates = np.clip(moves, -LONGEST_MOVE, LONGEST_MOVE), sigmoid(logits)
        logits = logits + moves
        weights = np.abs(tallies.trials * rates * (1 - rates)) + np.abs(tallies.won) * (1 - rates)
        if weights @ moves**2 <= SETTLED**2 * weights.sum():
            break
    scouts = priors.scouts(used, covariance, rng)[:, :, np.flatnonzero(columns)]
    return Posterior(sources, columns, levels, prior, evidence, _of(used, priors), scouts)


def _try_crosses(
    used: list[Term], evidence: Evidence, priors: Priors
) -> tuple[list[Term], Evidence]:
    """Gives a new cross its trial, and leaves it out if it fails."""
    lessons = priors.lessons
    new = [
        term
        for term in used
        if term.kind == "cross" and len(lessons.tastes.get(term.name, ())) != len(term.columns)
    ]
    if not new:
        return used, evidence
    variances, tastes = dict(lessons.variances), dict(lessons.tastes)
    lessons.tastes |= {t.name: crosses.FIRST_VARIANCE * np.eye(len(t.columns)) for t in new}
    for _ in range(TRIAL_ROUNDS):
        priors.learn(evidence, used, shaping=False)
    passed = [term for term in new if priors.gains[term.name] > crosses.ENTERS]
    lessons.tastes = tastes | {term.name: lessons.tastes[term.name] for term in passed}
    if not passed:
        lessons.variances = variances
    kept = [term for term in used if term in passed or term not in new]
    where = places(used)
    return kept, evidence.take(np.r_[tuple(where[term] for term in kept)])


def _of(used: list[Term], priors: Priors) -> Lessons:
    """Terms that are not in use are screened afresh next time, and a cross that has lost goes."""
    names, lessons = {term.name for term in used}, priors.lessons
    staying = names & {name for name, gain in priors.gains.items() if gain > crosses.STAYS}
    return Lessons(
        {name: support for name, support in lessons.supports.items() if name in names},
        {name: variance for name, variance in lessons.variances.items() if name in names},
        {name: tastes for name, tastes in lessons.tastes.items() if name in staying},
    )
