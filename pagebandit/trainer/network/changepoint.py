"""Weighs whether the audience has changed, the level has jumped, or neither.

When tastes change, the page that was best usually converts less; but so it does on a slow day. A
few small Kalman filters, each a *story* of what happened when, predict what the posterior gets
wrong (Bayesian online change-point detection, after Adams and MacKay, 2007). As many draws follow
a change as it is likely, so a false alarm costs some exploring and forgets nothing.

A story's state: the open stretch's level, a lasting jump, the share of the variants' effects that
is gone, and the variants' new effects.
"""

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple, replace

from pagebandit.model.arrays import Array
from pagebandit.trainer.network.gaussian import Evidence
from pagebandit.trainer.network.posterior import Posterior

CALM, JUMP, BREAK, CHANGE = range(4)  # kinds of story; a break is a very large jump
STRETCH, LASTING, GONE, FRESH = range(4)  # places in the state; the new effects come last
# Chances per conversion of a jump, a break and a change. A larger chance of change is quicker to
# follow one, and spends more on exploring while there is none.
HAZARDS = np.array([6e-5, 1e-5, 1.3e-4])
JUMP_SPREADS = np.array([0.5, 3.0, 0.15])
# A looser share gone follows a partial change sooner, and can take an early misfit for one.
GONE_SPREAD, FRESH_SPREAD = 0.1, 0.27
SPACING = 10.0  # conversions between the moments that are considered
MOST_STORIES, NEWEST = 6, 2  # of each kind; the newest few are kept however unlikely
# Forgetting is for good, so it waits for near certainty; a needless jump costs little.
SURE_OF_CHANGE, SURE_OF_JUMP, CALM_REFUTED = 0.998, 0.9, 0.02
TEMPERATURE = 0.6


class Stories(Struct, frozen=True):
    kinds: Array  # (stories,); the calm one comes first
    times: Array
    scores: Array  # log posterior, up to a constant
    means: Array  # (stories, state)
    covariances: Array

    def take(self, rows: Array) -> "Stories":
        return Stories(*(column[rows] for column in astuple(self)))

    @property
    def chances(self) -> Array:
        weights = np.exp(self.scores - self.scores.max())
        return np.asarray(weights / weights.sum())

    def likeliest(self, *kinds: int) -> tuple[int, float]:
        """The best story of these kinds, and the chance of them all."""
        chances = self.chances * (self.kinds[:, None] == kinds).any(axis=1)
        return int(chances.argmax()), float(chances.sum())


class Watch(Struct, frozen=True):
    stories: Stories
    waited: float = 0.0  # conversions since the last moment that was considered

    @classmethod
    def start(cls, posterior: Posterior) -> "Watch":
        size = FRESH + len(posterior.own)
        nil = np.zeros(1)
        calm = Stories(np.array([CALM]), nil, nil, np.zeros((1, size)), np.zeros((1, size, size)))
        return cls(calm).with_new_stretch(posterior.stretch_variance)

    def with_new_stretch(self, variance: float) -> "Watch":
        means, covariances = self.stories.means.copy(), self.stories.covariances.copy()
        means[:, STRETCH] = covariances[:, STRETCH] = covariances[:, :, STRETCH] = 0
        covariances[:, STRETCH, STRETCH] = variance
        return replace(self, stories=replace(self.stories, means=means, covariances=covariances))

    def observed(self, posterior: Posterior, news: Evidence, began: float) -> "Watch":
        """`news` are of visits from `began` on, which `posterior` has not yet learned from."""
        evidence, stories = _in_state(posterior, news), self.stories
        waited = self.waited + max(float(news.curvature[0, 0]), 0)
        if waited >= SPACING:
            stories, waited = _branched(_pruned(stories), began, waited), 0.0
        stories = _updated(stories, evidence)
        return (
            Watch(stories, waited) if np.isfinite(stories.scores).all() else self.start(posterior)
        )

    def changed_at(self) -> float | None:
        best, chance = self.stories.likeliest(CHANGE)
        return float(self.stories.times[best]) if chance > SURE_OF_CHANGE else None

    def jumped_at(self) -> float | None:
        best, chance = self.stories.likeliest(JUMP, BREAK)
        sure = chance > SURE_OF_JUMP and self.stories.chances[0] < CALM_REFUTED
        return float(self.stories.times[best]) if sure else None

    def after_jump(self, moved: float) -> "Watch":
        """The posterior has taken the jump in and `moved` its level. A change stays possible."""
        best, chance = self.stories.likeliest(CALM, JUMP, BREAK)
        rows = np.r_[best, np.flatnonzero(self.stories.kinds == CHANGE)]
        scores = np.log(np.r_[chance, self.stories.chances[rows[1:]]] + 1e-300)
        stories = replace(self.stories.take(rows), scores=scores)
        stories.kinds[0] = CALM
        stories.means[:, LASTING] -= moved
        return replace(self, stories=stories)

    def doubts(self, draws: int, rng: np.random.Generator) -> list[tuple[float, Array]]:
        """For each draw that follows a change: the share of the old effects kept, and new ones."""
        best, chance = self.stories.likeliest(CHANGE)
        if not (count := min(draws, int(draws * chance + rng.random()))):
            return []
        widths, axes = np.linalg.eigh(self.stories.covariances[best, GONE:, GONE:])
        noise = rng.standard_normal((count, len(widths))) * np.sqrt(np.maximum(widths, 0))
        states = self.stories.means[best, GONE:] + TEMPERATURE * noise @ axes.T
        return [(1 - state[0], state[1:]) for state in states]


def _in_state(posterior: Posterior, news: Evidence) -> Evidence:
    """What the news say of a story's state, each part of which moves the weights one way."""
    mean, own = posterior.belief.mean.copy(), posterior.own
    mean[-1] = 0  # each story has its own view of the open stretch
    ranking = np.flatnonzero(posterior.columns)
    moves = np.zeros((FRESH + len(own), len(mean)))
    moves[STRETCH, -1] = moves[LASTING, 0] = moves[FRESH + np.arange(len(own)), own] = 1
    moves[GONE, ranking] = -mean[ranking]
    return Evidence(moves @ news.curvature @ moves.T, moves @ (news.pull - news.curvature @ mean))


def _branched(stories: Stories, time: float, conversions: float) -> Stories:
    """Adds a story of each kind that begins now, and was calm until then."""
    calm = stories.take(np.zeros(3, int))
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
    return Stories(*map(np.concatenate, zip(astuple(stories), astuple(new), strict=True)))


def _pruned(stories: Stories) -> Stories:
    kept = np.ones(len(stories.kinds), bool)
    for kind in (JUMP, BREAK, CHANGE):
        rows = np.flatnonzero(stories.kinds == kind)
        if len(rows) >= MOST_STORIES:
            kept[rows[stories.scores[rows[:-NEWEST]].argmin()]] = False
    return stories.take(kept)


def _updated(stories: Stories, evidence: Evidence) -> Stories:
    means, curvature = stories.means, evidence.curvature
    gain = np.eye(len(curvature)) + stories.covariances @ curvature
    covariances = np.linalg.solve(gain, stories.covariances)
    misfits = evidence.pull - means @ curvature
    steps = (covariances @ misfits[..., None])[..., 0]
    fits = (means * (evidence.pull + misfits) + misfits * steps).sum(axis=1)
    scores = stories.scores + (fits - np.linalg.slogdet(gain)[1]) / 2
    return Stories(stories.kinds, stories.times, scores - scores.max(), means + steps, covariances)
