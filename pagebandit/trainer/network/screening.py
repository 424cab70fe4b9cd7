"""Which terms are in use. The rest are only screened, which keeps a large experiment cheap."""

from functools import cache

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.network import Body, Heads, sigmoid, sources
from pagebandit.trainer.network import priors, steps
from pagebandit.trainer.network.replay import Replay
from pagebandit.trainer.network.terms import ALWAYS, CONSTANT, Span, Term

# Weights beyond the variants' own. The first few go to the likeliest terms even without evidence,
# so that those get explored; a refit's time and a checkpoint grow with the square of the most.
FEW_WEIGHTS, MOST_WEIGHTS = 160, 420
LEAST_LOG_ODDS = -0.5  # for a place beyond the first few


def admit(terms: list[Term], supports: dict[str, Array]) -> list[Term]:
    """The terms to use, in their given order."""
    optional = [term for term in terms if term.kind not in ALWAYS]
    odds = {term: priors.log_odds(term, supports[term.name]) for term in optional}
    used, left_out = 0, set()
    for term in sorted(optional, key=lambda term: -odds[term]):
        if used + term.size <= (MOST_WEIGHTS if odds[term] > LEAST_LOG_ODDS else FEW_WEIGHTS):
            used += term.size
        else:
            left_out.add(term)
    return [term for term in terms if term not in left_out]


def screen(terms: list[Term], body: Body, replay: Replay, logits: Array) -> dict[str, Array]:
    """Approximate supports for terms not in use: a score test on what `logits` leave unexplained.

    It takes a term's curvature to be the product of its sources' and its columns' covariances.
    """
    if not terms:
        return {}
    nil = Heads.constant(0).matrix(body)
    _, slopes = steps.gradient(
        body.hidden, nil, replay.inputs, replay.shown, logits, replay.trials, replay.won
    )
    rates = sigmoid(logits)
    bend = replay.trials * rates * (1 - rates) + 1e-9
    shares = bend / bend.sum()
    every = sources(np, body.hidden, replay.inputs, replay.shown)
    means = shares @ every
    means[[0, body.units.stop]] = 0  # the constants stay as they are
    slopes = slopes - np.outer(means, slopes[0])
    slopes -= np.outer(slopes[:, 0], means[body.units.stop :])

    @cache
    def axes(span: Span) -> tuple[Array, Array]:
        centred = every[:, slice(*span)] - means[slice(*span)]
        spreads, directions = np.linalg.eigh((centred.T * shares) @ centred)
        return np.maximum(spreads, 0), directions

    supports, total = {}, float(bend.sum())
    for term in terms:
        start, stop = (body.units.stop + column for column in term.columns)
        ours, theirs = (
            axes(term.sources),
            axes(CONSTANT if start == body.units.stop else (start, stop)),
        )
        pulls = ours[1].T @ slopes[slice(*term.sources), slice(*term.columns)] @ theirs[1]
        supports[term.name] = priors.support(total * np.outer(ours[0], theirs[0]), pulls)
    return supports
