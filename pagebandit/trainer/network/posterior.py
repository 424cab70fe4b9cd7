"""The Laplace approximation of the posterior over the weights, and its online update.

The log likelihood of each batch is replaced by a quadratic, so the posterior stays Gaussian. See
Bishop, Pattern Recognition and Machine Learning (2006), section 4.5.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.policy.network import Body, Heads, sigmoid, sources
from pagebandit.trainer.network import steps
from pagebandit.trainer.network.design_matrix import LARGEST_LOGIT, DesignMatrix
from pagebandit.trainer.network.empirical_bayes import Hyperparameters
from pagebandit.trainer.network.gaussian import Evidence, Gaussian, Prior
from pagebandit.trainer.network.levels import Levels

# A batch whose conversions are this many standard deviations off is linearised at its own level.
SURPRISING = 3.0


class Posterior(Struct, frozen=True, dict=True, rename={"hyperparameters": "lessons"}):
    """The weights are ordered with the heads' first, and then those of `levels`."""

    sources: Array  # (head weights,) as in `Heads`
    columns: Array
    levels: Levels
    prior: Prior
    evidence: Evidence
    hyperparameters: Hyperparameters
    plain: Heads | None = None  # fitted without the hidden units, if those are in use

    @cached_property
    def belief(self) -> Gaussian:
        return self.evidence.posterior(self.prior)

    @cached_property
    def heads(self) -> Heads:
        """The posterior mean of the heads, with the average visit's level in the intercept."""
        count, mean, bends = len(self.sources), self.belief.mean, self.evidence.curvature[0]
        weights = mean[:count].copy()
        weights[0] += bends[count:] @ mean[count:] / max(bends[0], 1e-9)
        return Heads(self.sources, self.columns, weights)

    @property
    def own(self) -> Array:
        """The positions of the variants' main effects among the weights."""
        return np.flatnonzero((self.sources == 0) & (self.columns > 0))

    @property
    def stretch_variance(self) -> float:
        return float(self.prior.variances[-1])

    @property
    def lasting_level(self) -> float:
        """The logit that the average visit so far would have now, its stretch's level aside."""
        count, mean, bends = len(self.sources), self.belief.mean, self.evidence.curvature[0]
        jumps = mean[count : count + len(self.levels.jumps)].sum()
        return float(bends[:count] @ mean[:count] / max(bends[0], 1e-9) + jumps)

    def offsets(self, seen: Array) -> Array:
        """(visits,): what the level at these times adds to the logits of `heads`."""
        periods, design = self.levels.periods(seen)
        mean = self.belief.mean
        levels = design @ mean[len(self.sources) :] + mean[0] - self.heads.weights[0]
        return np.asarray(levels.astype(np.float32)[periods])

    def news(self, body: Body, matrix: DesignMatrix, levelling: bool) -> Evidence:
        """The evidence in a new batch. With `levelling`, a surprising one is re-levelled first."""
        tallies = matrix.tallies
        logits = logits_of(self.sources, self.columns, self.belief.mean, body, matrix)
        rates = sigmoid(logits)
        misfit = tallies.won.sum() - tallies.trials @ rates
        if levelling and misfit**2 > SURPRISING**2 * (1 + tallies.trials @ (rates * (1 - rates))):
            logits = tallies.levelled(logits)
        return linearise(self.sources, self.columns, body, matrix, logits)

    def as_awaited(self, news: Evidence) -> Evidence:
        """Takes out of late conversions' evidence the part that was to be expected.

        As a stretch ages, all of its pages gain conversions alike, which says nothing about
        variants.
        """
        count = self.levels.stretches
        bends = self.evidence.curvature[-count:]
        awaited = news.pull[-count:] / (bends[:, 0] + 4 / count)
        return replace(news, pull=news.pull - awaited @ bends)

    def stepped(self, news: Evidence) -> "Posterior":
        return replace(self, evidence=self.evidence + news)

    def with_new_stretch(self, levels: Levels) -> "Posterior":
        prior = replace(
            self.prior,
            centre=np.append(self.prior.centre, 0),
            variances=np.append(self.prior.variances, self.stretch_variance),
        )
        evidence = Evidence(
            np.pad(self.evidence.curvature, (0, 1)), np.append(self.evidence.pull, 0)
        )
        return replace(self, levels=levels, prior=prior, evidence=evidence)


def logits_of(
    sources: Array, columns: Array, mean: Array, body: Body, matrix: DesignMatrix
) -> Array:
    """(tallies,): the log-odds under `mean`, which has the heads' and the levels' weights."""
    rows = Heads(sources, columns, mean[: len(sources)]).logits(body, matrix.inputs, matrix.shown)
    levels = (matrix.levels @ mean[len(sources) :]).astype(np.float32)
    return np.asarray(rows[matrix.tallies.rows] + levels[matrix.tallies.periods])


def linearise(
    weight_sources: Array, weight_columns: Array, body: Body, matrix: DesignMatrix, logits: Array
) -> Evidence:
    """The quadratic approximation of the visits' log likelihood around `logits`."""
    tallies = matrix.tallies
    curvature, pull = steps.linearise(
        sources(np, body.hidden, matrix.inputs, matrix.shown),
        matrix.shown,
        matrix.levels,
        weight_sources,
        weight_columns,
        tallies.rows,
        tallies.periods,
        np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT),
        tallies.trials,
        tallies.won,
    )
    return Evidence(curvature.astype(float), pull.astype(float))
