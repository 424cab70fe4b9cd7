"""Fits the Laplace approximation to the buffer's visits, by Newton's method.

Each pass linearises the likelihood, chooses the terms, and learns their prior by empirical Bayes.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import Body, Heads, sigmoid
from pagebandit.trainer.network import cluster_prior, crosses, screening
from pagebandit.trainer.network.design_matrix import DesignMatrix
from pagebandit.trainer.network.empirical_bayes import Hyperparameters, Priors
from pagebandit.trainer.network.gaussian import Evidence
from pagebandit.trainer.network.levels import Levels
from pagebandit.trainer.network.posterior import Posterior, linearise, logits_of
from pagebandit.trainer.network.terms import OPTIONAL, Term, level_terms, places, positions

# It linearises again until the logits move less than this, as a root mean square. A lower bar is
# more exact, at one more pass over the buffer each time that it is missed.
SETTLED = 0.2
MOST_PASSES = 8
# A logit moves at most this far in one pass, because a Newton step overshoots from far away.
LONGEST_MOVE = 2.0
# The prior is updated this many times in each pass. More rounds let terms that explain the same
# thing settle which of them is needed.
ROUNDS = 2


class Model(Struct, frozen=True):
    """One choice of terms, with the evidence about their weights and their priors."""

    terms: list[Term]
    evidence: Evidence
    priors: Priors

    def without(self, left_out: list[Term]) -> "Model":
        others, where = [term for term in self.terms if term not in left_out], places(self.terms)
        evidence = self.evidence.take(np.r_[tuple(where[term] for term in others)])
        return Model(others, evidence, self.priors.copy())

    def learn(self) -> None:
        """Improves the priors."""
        for _ in range(ROUNDS):
            self.priors.learn(self.evidence, self.terms)

    def mean(self) -> Array:
        return self.evidence.posterior(self.priors.prior(self.terms)).mean

    def sort_cells(self, cross: Term, rng: np.random.Generator) -> None:
        evidence = self.evidence.about(places(self.terms)[cross], self.priors.prior(self.terms))
        found = cluster_prior.covariance(evidence, len(cross.sources), rng)
        self.priors.hyperparameters.cell_covariances[cross.name] = found

    def score(self) -> float:
        return self.evidence.log_marginal(self.priors.prior(self.terms))


def fit(
    body: Body,
    terms: list[Term],
    levels: Levels,
    matrix: DesignMatrix,
    logits: Array,
    last: Hyperparameters,
    rng: np.random.Generator,
) -> Posterior:
    """Fits the posterior, starting from `logits`, which is a guess for each tally."""
    terms, tallies = terms + level_terms(levels), matrix.tallies
    hyperparameters = _of(terms, last)
    if unused := [
        t for t in terms if t.kind in OPTIONAL and t.name not in hyperparameters.supports
    ]:
        hyperparameters.supports |= screening.screen(unused, body, matrix.pooled(logits))
    priors = Priors(terms, hyperparameters)
    used = screening.admit(terms, priors.beliefs)
    for _ in range(MOST_PASSES):
        evidence = linearise(*positions(used), body, matrix, logits)
        model, plain = _choose(Model(used, evidence, priors), rng)
        used, priors = model.terms, model.priors
        model.learn()
        sources, columns = positions(used)
        moves = logits_of(sources, columns, model.mean(), body, matrix) - logits
        moves, rates = np.clip(moves, -LONGEST_MOVE, LONGEST_MOVE), sigmoid(logits)
        logits = logits + moves
        weights = np.abs(tallies.trials * rates * (1 - rates)) + np.abs(tallies.won) * (1 - rates)
        if weights @ moves**2 <= SETTLED**2 * weights.sum():
            break
    prior, hyperparameters = priors.prior(used), _of(used, priors.hyperparameters)
    return Posterior(sources, columns, levels, prior, model.evidence, hyperparameters, plain)


def _choose(model: Model, rng: np.random.Generator) -> tuple[Model, Heads | None]:
    """Returns the model with the crosses that pass, and its heads without any hidden units.

    The heads are None if no hidden units are in use. The units were trained on these very visits,
    so they would win any comparison here. Crosses are therefore judged without them, and a new
    cross that passes replaces them.
    """
    by_units = [term for term in model.terms if term.kind == "hidden"]
    if not by_units:
        return _try_crosses(model, rng), None
    plain = _try_crosses(model.without(by_units), rng)
    cell_covariances = model.priors.hyperparameters.cell_covariances
    if any(term.kind == "cross" and term.name not in cell_covariances for term in plain.terms):
        return plain, None
    cell_covariances |= plain.priors.hyperparameters.cell_covariances
    plain.learn()
    sources, columns = positions(plain.terms)
    failed = [term for term in model.terms if term not in (*plain.terms, *by_units)]
    return model.without(failed), Heads(sources, columns, plain.mean()[: len(sources)])


def _try_crosses(model: Model, rng: np.random.Generator) -> Model:
    """Leaves out each cross that predicts no better than the other terms would without it."""
    tried = [term for term in model.terms if term.kind == "cross"]
    if not tried:
        return model
    cell_covariances = model.priors.hyperparameters.cell_covariances
    held = [cross for cross in tried if cross.name in cell_covariances]
    # The cells may have changed since the last refit.
    cell_covariances |= {t.name: crosses.FIRST_VARIANCE * np.eye(len(t.sources)) for t in tried}
    for cross in held:
        model.sort_cells(cross, rng)
    model.learn()
    for cross in reversed(tried):
        rival = model.without([term for term in model.terms if term.sources == cross.sources])
        rival.learn()
        if model.score() - rival.score() < (crosses.STAYS if cross in held else crosses.ENTERS):
            model = rival
        elif cross not in held:
            model.sort_cells(cross, rng)
    return model


def _of(used: list[Term], hyperparameters: Hyperparameters) -> Hyperparameters:
    """Keeps those of these terms only, so that the others are screened afresh next time."""
    names = {term.name for term in used}
    return Hyperparameters(
        *({n: x for n, x in kept.items() if n in names} for kept in astuple(hyperparameters))
    )
