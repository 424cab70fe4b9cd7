"""Bayesian online change-point detection, after Adams and MacKay (2007).

It weighs whether the audience's preferences have changed, the overall conversion level has jumped,
or neither. When preferences change, the page that was best usually converts less, but it also does
so on a slow day. Each *hypothesis* of what happened and when is a small Kalman filter that
predicts the posterior's errors. The share of posterior draws that assume a change equals the
probability of one, so a false alarm costs some exploration and forgets nothing.

A hypothesis's state has four parts: the level of the open stretch (see `levels.py`), a lasting
jump in the level, the share of the variants' old effects that is gone, and their new effects.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from pagebandit.model.arrays import Array
from pagebandit.trainer.network.gaussian import Evidence
from pagebandit.trainer.network.posterior import Posterior

CALM, JUMP, BREAK, CHANGE = range(4)  # kinds of hypothesis; a break is a very large jump
STRETCH, LASTING, GONE, FRESH = range(4)  # places in the state; the new effects come last
# These are the hazard rates, per conversion, of a jump, a break and a change. A larger hazard of
# change follows a change sooner, and spends more on exploring while there is none.
HAZARDS = np.array([6e-5, 1e-5, 1.3e-4])
JUMP_SPREADS = np.array([0.5, 3.0, 0.15])
# These are prior standard deviations after a change. A larger `GONE_SPREAD` follows a partial
# change sooner, but can mistake an early misfit for one.
GONE_SPREAD, FRESH_SPREAD = 0.1, 0.27
SPACING = 10.0  # conversions between two candidate change points
MOST_HYPOTHESES, NEWEST = 6, 2  # of each kind; the newest few are kept however unlikely
# A change discards the earlier visits for good, so it needs near certainty. A needless jump costs
# little, so its bar is lower.
SURE_OF_CHANGE, SURE_OF_JUMP, CALM_REFUTED = 0.998, 0.9, 0.02
TEMPERATURE = 0.6


class Hypotheses(Struct, frozen=True):
    kinds: Array  # (hypotheses,); the calm one comes first
    times: Array
    scores: Array  # log posterior, up to a constant
    means: Array  # (hypotheses, state)
    covariances: Array

    def take(self, rows: Array) -> "Hypotheses":
        return Hypotheses(*(column[rows] for column in astuple(self)))

    @property
    def chances(self) -> Array:
        weights = np.exp(self.scores - self.scores.max())
        return np.asarray(weights / weights.sum())

    def likeliest(self, *kinds: int) -> tuple[int, float]:
        """The best hypothesis of these kinds, and the chance of them all."""
        chances = self.chances * (self.kinds[:, None] == kinds).any(axis=1)
        return int(chances.argmax()), float(chances.sum())


class Detector(Struct, frozen=True, rename={"hypotheses": "stories"}):
    """The change-point detector's state between batches."""

    hypotheses: Hypotheses
    waited: float = 0.0  # conversions since the last candidate change point

    @classmethod
    def start(cls, posterior: Posterior) -> "Detector":
        size = FRESH + len(posterior.own)
        nil = np.zeros(1)
        calm = Hypotheses(
            np.array([CALM]), nil, nil, np.zeros((1, size)), np.zeros((1, size, size))
        )
        return cls(calm).with_new_stretch(posterior.stretch_variance)

    def with_new_stretch(self, variance: float) -> "Detector":
        means, covariances = self.hypotheses.means.copy(), self.hypotheses.covariances.copy()
        means[:, STRETCH] = covariances[:, STRETCH] = covariances[:, :, STRETCH] = 0
        covariances[:, STRETCH, STRETCH] = variance
        return replace(
            self, hypotheses=replace(self.hypotheses, means=means, covariances=covariances)
        )

    def observed(self, posterior: Posterior, news: Evidence, began: float) -> "Detector":
        """Updates the hypotheses with `news`, the evidence of the visits from `began` on.

        `posterior` must not have learned from those visits yet.
        """
        evidence, hypotheses = _in_state(posterior, news), self.hypotheses
        waited = self.waited + max(float(news.curvature[0, 0]), 0)
        if waited >= SPACING:
            hypotheses, waited = _branched(_pruned(hypotheses), began, waited), 0.0
        hypotheses = _updated(hypotheses, evidence)
        return (
            Detector(hypotheses, waited)
            if np.isfinite(hypotheses.scores).all()
            else self.start(posterior)
        )

    def changed_at(self) -> float | None:
        best, chance = self.hypotheses.likeliest(CHANGE)
        return float(self.hypotheses.times[best]) if chance > SURE_OF_CHANGE else None

    def jumped_at(self) -> float | None:
        best, chance = self.hypotheses.likeliest(JUMP, BREAK)
        sure = chance > SURE_OF_JUMP and self.hypotheses.chances[0] < CALM_REFUTED
        return float(self.hypotheses.times[best]) if sure else None

    def after_jump(self, moved: float) -> "Detector":
        """The posterior has taken the jump in and `moved` its level. A change stays possible."""
        best, chance = self.hypotheses.likeliest(CALM, JUMP, BREAK)
        rows = np.r_[best, np.flatnonzero(self.hypotheses.kinds == CHANGE)]
        scores = np.log(np.r_[chance, self.hypotheses.chances[rows[1:]]] + 1e-300)
        hypotheses = replace(self.hypotheses.take(rows), scores=scores)
        hypotheses.kinds[0] = CALM
        hypotheses.means[:, LASTING] -= moved
        return replace(self, hypotheses=hypotheses)

    def doubts(self, draws: int, rng: np.random.Generator) -> list[tuple[float, Array]]:
        """For each draw that follows a change: the share of the old effects kept, and new ones."""
        best, chance = self.hypotheses.likeliest(CHANGE)
        if not (count := min(draws, int(draws * chance + rng.random()))):
            return []
        widths, axes = np.linalg.eigh(self.hypotheses.covariances[best, GONE:, GONE:])
        noise = rng.standard_normal((count, len(widths))) * np.sqrt(np.maximum(widths, 0))
        states = self.hypotheses.means[best, GONE:] + TEMPERATURE * noise @ axes.T
        return [(1 - state[0], state[1:]) for state in states]


def _in_state(posterior: Posterior, news: Evidence) -> Evidence:
    """Projects evidence about the weights onto a hypothesis's state.

    Each part of the state moves the weights along one fixed direction.
    """
    mean, own = posterior.belief.mean.copy(), posterior.own
    mean[-1] = 0  # each hypothesis has its own view of the open stretch
    ranking = np.flatnonzero(posterior.columns)
    moves = np.zeros((FRESH + len(own), len(mean)))
    moves[STRETCH, -1] = moves[LASTING, 0] = moves[FRESH + np.arange(len(own)), own] = 1
    moves[GONE, ranking] = -mean[ranking]
    return Evidence(moves @ news.curvature @ moves.T, moves @ (news.pull - news.curvature @ mean))


def _branched(hypotheses: Hypotheses, time: float, conversions: float) -> Hypotheses:
    """Adds a hypothesis of each kind that begins now, and was calm until then."""
    calm = hypotheses.take(np.zeros(3, int))
    new = replace(
        calm,
        kinds=np.array([JUMP, BREAK, CHANGE]),
        times=np.full(3, time),
        scores=calm.scores + np.log(np.minimum(HAZARDS * conversions, 100 * HAZARDS)),
    )
    fresh = np.arange(FRESH, new.means.shape[1])
    new.covariances[:, LASTING, LASTING] += JUMP_SPREADS**2
    new.means[-1, GONE], new.covariances[-1, GONE, GONE] = 1, GONE_SPREAD**2
    new.covariances[-1, fresh, fresh] = FRESH_SPREAD**2
    return Hypotheses(*map(np.concatenate, zip(astuple(hypotheses), astuple(new), strict=True)))


def _pruned(hypotheses: Hypotheses) -> Hypotheses:
    kept = np.ones(len(hypotheses.kinds), bool)
    for kind in (JUMP, BREAK, CHANGE):
        rows = np.flatnonzero(hypotheses.kinds == kind)
        if len(rows) >= MOST_HYPOTHESES:
            kept[rows[hypotheses.scores[rows[:-NEWEST]].argmin()]] = False
    return hypotheses.take(kept)


def _updated(hypotheses: Hypotheses, evidence: Evidence) -> Hypotheses:
    """The Kalman update of each hypothesis, whose score gains the log marginal likelihood."""
    means, curvature = hypotheses.means, evidence.curvature
    gain = np.eye(len(curvature)) + hypotheses.covariances @ curvature
    covariances = np.linalg.solve(gain, hypotheses.covariances)
    misfits = evidence.pull - means @ curvature
    steps = (covariances @ misfits[..., None])[..., 0]
    fits = (means * (evidence.pull + misfits) + misfits * steps).sum(axis=1)
    scores = hypotheses.scores + (fits - np.linalg.slogdet(gain)[1]) / 2
    return Hypotheses(
        hypotheses.kinds, hypotheses.times, scores - scores.max(), means + steps, covariances
    )
