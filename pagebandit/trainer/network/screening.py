"""Variable screening by a score test (Rao, 1948), which decides the terms that are fitted.

The other terms are only tested against the residuals, which keeps a large experiment cheap.
"""

from functools import cache

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import Body, Heads, sigmoid, sources
from pagebandit.trainer.network import spreads, steps
from pagebandit.trainer.network.design_matrix import Pooled
from pagebandit.trainer.network.terms import CONSTANT, OPTIONAL, Span, Term

# These limit the weights of optional terms. The first `FEW_WEIGHTS` go to the likeliest terms even
# without evidence, so that those are explored. A refit's time and a checkpoint's size grow with the
# square of `MOST_WEIGHTS`.
FEW_WEIGHTS, MOST_WEIGHTS = 160, 420
LEAST_CHANCE = 0.3  # Beyond `FEW_WEIGHTS`, a term needs this probability of being real.


def admit(terms: list[Term], beliefs: dict[str, Array]) -> list[Term]:
    """The terms to use, in their given order."""
    optional = [term for term in terms if term.kind in OPTIONAL]
    nil = {term: float(beliefs[term.name][0]) for term in optional}
    used, left_out = 0, set()
    for term in sorted(optional, key=nil.__getitem__):
        if used + term.size <= (MOST_WEIGHTS if 1 - nil[term] > LEAST_CHANCE else FEW_WEIGHTS):
            used += term.size
        else:
            left_out.add(term)
    return [term for term in terms if term not in left_out]


def screen(terms: list[Term], body: Body, matrix: Pooled) -> dict[str, Array]:
    """Approximate supports for terms not in use: a score test on what is left unexplained.

    It takes a term's curvature to be the product of its sources' and its columns' covariances.
    """
    if not terms:
        return {}
    nil = Heads.constant(0).matrix(body)
    _, slopes = steps.gradient(
        body.hidden, nil, matrix.inputs, matrix.shown, matrix.logits, matrix.trials, matrix.won
    )
    rates = sigmoid(matrix.logits)
    bend = matrix.trials * rates * (1 - rates) + 1e-9
    shares = bend / bend.sum()
    every = sources(np, body.hidden, matrix.inputs, matrix.shown)
    means = shares @ every
    means[[0, body.units.stop]] = 0  # the constants stay as they are
    slopes = slopes - np.outer(means, slopes[0])
    slopes -= np.outer(slopes[:, 0], means[body.units.stop :])

    @cache
    def axes(span: Span) -> tuple[Array, Array]:
        centred = every[:, span] - means[list(span)]
        widths, directions = np.linalg.eigh((centred.T * shares) @ centred)
        return np.maximum(widths, 0), directions

    supports, total = {}, float(bend.sum())
    for term in terms:
        as_sources = tuple(body.units.stop + column for column in term.columns)
        ours, theirs = axes(term.sources), axes(as_sources if term.columns[0] else CONSTANT)
        pulls = ours[1].T @ slopes[np.ix_(term.sources, term.columns)] @ theirs[1]
        curvatures = total * np.outer(ours[0], theirs[0])
        supports[term.name] = spreads.support(curvatures.ravel(), pulls.ravel())
    return supports
