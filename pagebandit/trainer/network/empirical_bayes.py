"""Empirical Bayes: learns the prior variance of each term from the data.

It alternates between computing the posterior and updating the variances. Whether a term is zero or
real is never decided; its variance is averaged over both cases. `spreads.py` defines a term's
*support* and the hyperpriors.
"""

from collections import defaultdict

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network_policy import PRIOR_LOGIT
from pagebandit.trainer.network import spreads
from pagebandit.trainer.network.gaussian import Evidence, Gaussian, Prior, PriorBlock
from pagebandit.trainer.network.spreads import FAMILIES, NO_SUPPORT, VARIANCES
from pagebandit.trainer.network.terms import Kind, Term, places

# These are the mean and variance of the weights whose prior is not learned. A higher mean for
# "inherited" gains more from an earlier experiment that still holds, and takes longer to overrule a
# misleading one.
FIXED: dict[Kind, tuple[float, float]] = {
    "intercept": (PRIOR_LOGIT, 9.0),
    "inherited": (0.7, 0.3),
    "jump": (0.0, 4.0),
}
# If a support falls by more than `COLLAPSE` nats in one round, it keeps the share `KEPT` of its old
# value. `_damped` explains why.
COLLAPSE, KEPT = 2.0, 0.85


class Hyperparameters(Struct, rename={"cell_covariances": "kinships"}):
    """What one refit passes to the next, by the term's name."""

    supports: dict[str, Array] = {}
    cell_covariances: dict[str, Array] = {}  # of a cross: the covariance between its cells


class Priors:
    """The learned priors. `terms` includes the unused ones, since each informs its kind's prior."""

    def __init__(self, terms: list[Term], hyperparameters: Hyperparameters) -> None:
        self.hyperparameters = hyperparameters
        self._terms = terms
        self._families: dict[Kind, list[str]] = defaultdict(list)
        for term in terms:
            if term.kind in FAMILIES:
                self._families[term.kind].append(term.name)
        self.beliefs = self._weigh()

    def copy(self) -> "Priors":
        return Priors(self._terms, Hyperparameters(*map(dict, astuple(self.hyperparameters))))

    def prior(self, used: list[Term]) -> Prior:
        moments, blocks = [], []
        for term, place in places(used).items():
            if term.kind == "cross":
                between = self.hyperparameters.cell_covariances[term.name]
                blocks.append(PriorBlock(place.start, len(term.columns), between))
            moments.append(FIXED.get(term.kind, (0, self._variance(term))))
        centre, variances = np.repeat(np.array(moments).T, [term.size for term in used], axis=1)
        return Prior(centre, variances, tuple(blocks))

    def learn(self, evidence: Evidence, used: list[Term]) -> None:
        """Updates the priors once."""
        found = evidence.posterior(self.prior(used))
        self._measure(found, found.covariance(), places(used))
        self.beliefs = self._weigh()

    def _variance(self, term: Term) -> float:
        return float(self.beliefs[term.name] @ VARIANCES) if term.kind in FAMILIES else 1.0

    def _measure(self, found: Gaussian, covariance: Array, where: dict[Term, slice]) -> None:
        """Finds each term's likelihood by dividing its prior out of its marginal posterior.

        Terms of the same size are handled in one batch, for speed.
        """
        by_size = defaultdict(list)
        for term in where:
            if term.kind in FAMILIES:
                by_size[term.size].append(term)
        for size, alike in by_size.items():
            at = np.array([where[term].start for term in alike])[:, None] + np.arange(size)
            variances = np.array([self._variance(term) for term in alike])
            widths, axes = np.linalg.eigh(covariance[at[:, :, None], at[:, None]])
            widths = np.maximum(widths, 1e-12)
            curvatures = np.maximum(1 / widths - 1 / variances[:, None], 1e-6)
            pulls = (found.mean[at][:, None] @ axes)[:, 0] / widths
            supports = spreads.support(curvatures, pulls)
            for i, term in enumerate(alike):
                last = self.hyperparameters.supports.get(term.name, NO_SUPPORT)
                self.hyperparameters.supports[term.name] = _damped(last, supports[i])

    def _weigh(self) -> dict[str, Array]:
        beliefs: dict[str, Array] = {}
        for kind, names in self._families.items():
            supports = np.array(
                [self.hyperparameters.supports.get(name, NO_SUPPORT) for name in names]
            )
            beliefs |= zip(names, FAMILIES[kind].beliefs(supports), strict=True)
        return beliefs


def _damped(last: Array, support: Array) -> Array:
    """Slows a sudden fall in a term's support.

    Fields that carry the same information each look needless beside the others. All terms are
    updated at once, so without damping such fields would be dropped and restored together for ever.
    """
    collapsed = last.max() - support.max() > max(COLLAPSE, last.max() / 2)
    return KEPT * last + (1 - KEPT) * support if collapsed else support
