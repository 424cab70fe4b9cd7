"""A learner that keeps a bounded sample of its visits, and fits its scores afresh as that grows."""

from abc import abstractmethod

import numpy as np
from msgspec import field

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.exploration import HALVING_CONVERSIONS
from pagebandit.model.policy.encoding import Encoding
from pagebandit.model.policy.partitions import Partition
from pagebandit.model.policy.scored_policy import ScoredPolicy, Scores
from pagebandit.trainer.baselines.base import BaselineState, Classic
from pagebandit.trainer.baselines.study import Study
from pagebandit.trainer.network import coding
from pagebandit.trainer.network.buffer import Buffer

# A fit is due when the visits have grown by this share, or by this many. Fits take nearly all of
# these strategies' time.
GROWTH, MOST_NEWS = 0.15, 25_000
# These strategies are greedy, so they begin with an even split. Its share has halved after this
# many conversions for each variant of the largest feature.
WARM_UP = 50.0


class SampledState(BaselineState, kw_only=True):
    buffer: Buffer = field(default_factory=Buffer.blank)
    names: coding.Names = []
    scores: Scores | None = None  # None forces a fit at the next `publish`.
    news: float = 0.0  # visits since the last fit
    version: int = 0  # of the experiment, at the last edit
    variants: int = 0  # the number of variant slots at the last edit
    discount: float = 0.0  # conversions that no longer count towards the warm-up


class Sampled(Classic[SampledState]):
    blank = SampledState
    half_life = np.inf  # the seconds in which a visit's weight halves

    @abstractmethod
    def fit(self, study: Study, rng: np.random.Generator) -> tuple[Partition, Array]:
        """Returns a partition and its (parts, slots) scores. `study` has at least two cells."""

    def encoding(self) -> Encoding:
        state = self.state
        return coding.fit_encoding(state.buffer.marks, self.experiment.fields, state.names)

    def edit(self, experiment: Experiment) -> None:
        super().edit(experiment)
        state = self.state
        state.buffer = state.buffer.widened(len(experiment.fields), len(experiment.features))
        state.names += [{} for _ in experiment.fields[len(state.names) :]]
        # A new variant takes the warm-up back to its half-way point.
        if state.variants < sum(experiment.sizes):
            state.discount = max(0.0, super().evidence - self._warm_up)
        if state.version != experiment.version:
            state.scores = None
        state.variants, state.version = sum(experiment.sizes), experiment.version

    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        state = self.state
        marks = coding.mark(visits.contexts, self.experiment.fields, state.names)
        rows = Buffer.of(visits, labels, marks, shown, sign)
        if shown:
            state.buffer += rows
            state.news += len(rows)
        else:
            rows = rows.take(np.flatnonzero(rows.won))
            state.buffer = state.buffer.corrected(rows)
            # A late conversion tells as much as all the visits that it takes to get one.
            state.news += len(rows) / state.buffer.rate
        state.buffer = state.buffer.thinned(state.rng())
        coding.prune(state.names, state.buffer.marks)

    def forget(self, keys: Array) -> None:
        state = self.state
        kept = np.flatnonzero(~np.isin(state.buffer.keys, keys))
        if len(kept) < len(state.buffer):
            # The scores are dropped too, since their landmarks may be a forgotten visitor's
            # context.
            state.buffer, state.scores = state.buffer.take(kept), None
            coding.prune(state.names, state.buffer.marks, most=0)

    def publish(self, now: float) -> ScoredPolicy:
        state = self.state
        if state.scores is None or state.news >= min(GROWTH * state.visits, MOST_NEWS):
            state.scores, state.news = self._scores(), 0.0
        return self.policy(state.scores, floor=self.explore)

    @property
    def evidence(self) -> float:
        counted = max(0.0, super().evidence - self.state.discount)
        return HALVING_CONVERSIONS * counted / self._warm_up

    @property
    def _warm_up(self) -> float:
        return WARM_UP * max(map(len, self.choices))

    def _scores(self) -> Scores:
        sizes, rng, encoding = self.experiment.sizes, self.state.rng(), self.encoding()
        study = Study.of(self.state.buffer, encoding, sizes, self.revenue, self.half_life, rng)
        if study is None:
            return Scores(np.zeros((1, 1, sum(sizes))), sizes)
        if len(study.points) == 1:
            return Scores(study.overall(study.points)[0][None, None], sizes)
        partition, table = self.fit(study, rng)
        return Scores(table[:, None], sizes, encoding, partition)
