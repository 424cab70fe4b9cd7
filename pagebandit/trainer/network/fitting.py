"""Fits a posterior to replayed visits: chooses its terms, linearises, and learns its prior."""

import numpy as np
from msgspec.structs import astuple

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
# Of learning the prior, in which a cross and single fields can take over from each other.
TRIAL_ROUNDS = 2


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
        used, evidence, priors = _try_crosses(used, evidence, priors)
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
    return Posterior(sources, columns, levels, prior, evidence, _of(used, priors.lessons), scouts)


def _try_crosses(
    used: list[Term], evidence: Evidence, priors: Priors
) -> tuple[list[Term], Evidence, Priors]:
    """Leaves out each cross that predicts no better than the other terms would without it."""
    tried = [term for term in used if term.kind == "cross"]
    tastes = priors.lessons.tastes
    if new := [term for term in tried if len(tastes.get(term.name, ())) != len(term.columns)]:
        tastes |= {term.name: crosses.FIRST_VARIANCE * np.eye(len(term.columns)) for term in new}
        shaped = {term.name: tastes[term.name] for term in tried if term not in new}
        for _ in range(TRIAL_ROUNDS):
            priors.learn(evidence, used, shaping=False)
            tastes |= shaped
    for cross in reversed(tried):
        others, where, rival = [t for t in used if t != cross], places(used), priors.afresh()
        without = evidence.take(np.r_[tuple(where[term] for term in others)])
        for _ in range(TRIAL_ROUNDS):
            rival.learn(without, others)
        gain = evidence.log_marginal(priors.prior(used)) - without.log_marginal(rival.prior(others))
        if gain < (crosses.ENTERS if cross in new else crosses.STAYS):
            used, evidence, priors = others, without, rival
    return used, evidence, priors


def _of(used: list[Term], lessons: Lessons) -> Lessons:
    """Terms that are not in use are screened afresh next time."""
    names = {term.name for term in used}
    return Lessons(*({n: x for n, x in kept.items() if n in names} for kept in astuple(lessons)))
