"""The default learner: online Bayesian logistic regression with Thompson sampling.

Each batch updates a Laplace approximation of the posterior by one Newton step. As the evidence
grows, the whole network is refitted from the replay buffer.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Array, Arrays
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.flatten import flatten, unflatten
from pagebandit.model.policy.network import Heads
from pagebandit.model.policy.network_policy import DRAWS, Network, NetworkPolicy
from pagebandit.trainer.network import coding, forced_exploration, warm_start
from pagebandit.trainer.network.bank import draw_bank, revenue_bank
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.changepoint import Detector
from pagebandit.trainer.network.design_matrix import Tallies, matrix_of
from pagebandit.trainer.network.empirical_bayes import Hyperparameters
from pagebandit.trainer.network.levels import MOST_STRETCHES
from pagebandit.trainer.network.order_value import fit_order_value
from pagebandit.trainer.network.posterior import Posterior
from pagebandit.trainer.network.refit import present_era, refit, trials
from pagebandit.trainer.network.state import State

# A refit is due when the visits have grown by this share, within these bounds. Refitting more
# often finds new terms and values sooner, and takes most of the trainer's time.
GROWTH, FEWEST_NEWS, MOST_NEWS = 0.25, 20, 250_000
# If an online step moves any weight further than this, the linearisation is no longer trusted and a
# refit follows.
LONGEST_STEP = 1.5
# Change-point detection starts at this many conversions, as the network is too unsure before.
YOUNG = 300
LOSS_MEMORY = 2000  # The reported loss is a moving average over about this many visits.
THINNING, REFITTING, DRAWING, VALUING = range(4)  # random streams


class NetworkLearner:
    def __init__(self, experiment: Experiment, seed: int) -> None:
        self._state = State(seed % 2**63)
        self.loss: float | None = None
        self.edit(experiment)

    def inherit(self, ancestors: Sequence[tuple[Experiment, Arrays]]) -> None:
        networks = [(old, self.restore(old, arrays)._network()) for old, arrays in ancestors]
        self._state.inherited = warm_start.pool(networks)
        if warm_start.inherited_column(self._state.inherited, self._experiment).any():
            self._refit()

    def edit(self, experiment: Experiment) -> None:
        state, self._experiment = self._state, experiment
        state.buffer = state.buffer.widened(len(experiment.fields), len(experiment.features))
        state.names += [{} for _ in experiment.fields[len(state.names) :]]
        known = state.body.sizes, len(state.body.encoding.coders)
        if state.posterior and known != (experiment.sizes, len(experiment.fields)):
            self._unsettle()
            self._refit()

    def learn(self, visits: Visits, labels: Labels, now: float) -> None:
        if not len(visits):
            return
        state = self._state
        rows = self._rows(visits, labels, shown=1, sign=1)
        state.buffer += rows
        self._follow_time(rows.seen)
        self._take_in(rows, len(rows), now, past=False)

    def correct(self, visits: Visits, before: Labels, after: Labels, now: float) -> None:
        state = self._state
        differ = (before.converted != after.converted) | (before.values != after.values)
        differ = np.flatnonzero(differ | (before.lags != after.lags))
        visits, before, after = visits.take(differ), before.take(differ), after.take(differ)
        rows = self._rows(visits, before, shown=0, sign=-1) + self._rows(visits, after, 0, 1)
        rows = rows.take(np.flatnonzero(rows.won))
        if not len(rows):
            return
        state.buffer = state.buffer.corrected(rows)
        # A late conversion tells as much as all the visits that it takes to get one.
        current = rows.take(np.flatnonzero(rows.seen >= state.era))
        self._take_in(current, len(visits) / state.rate, now, past=True)

    def forget(self, keys: Array) -> None:
        """Removes these visits from the buffer. The weights lose them at the next refit."""
        state = self._state
        kept = np.flatnonzero(~np.isin(state.buffer.keys, keys))
        if len(kept) < len(state.buffer):
            state.news += len(state.buffer) - len(kept)
            state.buffer = state.buffer.take(kept)
            coding.prune(state.names, state.buffer.marks, most=0)

    def publish(self, now: float) -> NetworkPolicy:
        return NetworkPolicy(self._network(), self._experiment.sizes)

    def save(self) -> Arrays:
        return flatten(self._state)

    @classmethod
    def restore(cls, experiment: Experiment, arrays: Arrays) -> Self:
        learner = cls(experiment, 0)
        learner._state = unflatten(arrays, State)
        learner.loss = learner._state.loss
        learner.edit(experiment)
        return learner

    def _rows(self, visits: Visits, labels: Labels, shown: int, sign: int) -> Buffer:
        fields, features = self._experiment.fields, self._experiment.features
        marks = coding.mark(visits.contexts, fields, self._state.names)
        return Buffer.of(visits, labels, marks, shown, sign).widened(len(fields), len(features))

    def _take_in(self, rows: Buffer, news: float, now: float, past: bool) -> None:
        """Learns from `rows`, which are already in the buffer, and refits if that is due.

        They count as `news` visits towards the next refit. `past` says that they are corrections.
        """
        state = self._state
        state.rounds, state.now, state.news = state.rounds + 1, now, state.news + news
        state.buffer = state.buffer.thinned(state.rng(THINNING))
        coding.prune(state.names, state.buffer.marks)
        stale = self._step(rows, past)
        # When the data have more than doubled, the old fit is a poor guide to which terms matter,
        # so a second refit starts from the first.
        if state.news > state.settled:
            self._refit()
            self._refit()
        elif stale or state.news >= np.clip(GROWTH * state.settled, FEWEST_NEWS, MOST_NEWS):
            self._refit()
        elif rows.values[rows.won < 0].any() or (rows.values.any() and not state.order_value):
            state.order_value = fit_order_value(
                present_era(state), state.body, state.levels, state.order_value, state.rng(VALUING)
            )

    def _follow_time(self, seen: Array) -> None:
        state = self._state
        if state.posterior is not None:
            conversions = state.stretch * min(state.rate, 1 - state.rate)
            levels = state.levels.following(seen, state.last_seen, conversions)
            if levels != state.levels:
                state.levels, state.stretch = levels, 0
                state.posterior = state.posterior.with_new_stretch(levels)
                if state.detector is not None:
                    state.detector = state.detector.with_new_stretch(
                        state.posterior.stretch_variance
                    )
        state.stretch, state.shown = state.stretch + len(seen), state.shown + len(seen)
        state.last_seen = max(state.last_seen, float(seen.max()))

    def _step(self, rows: Buffer, past: bool) -> bool:
        """Takes one online Newton step. Returns True if a refit is needed ahead of the schedule."""
        state, body, before = self._state, self._state.body, self._state.posterior
        if not len(rows):
            return False
        matrix = matrix_of(rows, body, state.levels, trials(state, rows), rows.won)
        if not past:
            self._score(matrix.tallies, state.heads.logits(body, matrix.inputs, matrix.shown))
        if before is None or state.news > state.settled:
            state.detector = None
            return True
        news = before.news(body, matrix, levelling=not past)
        if past and state.lags is not None:
            news = before.as_awaited(news)
        state.posterior = after = before.stepped(news)
        stale = bool(np.abs(after.heads.weights - before.heads.weights).max() > LONGEST_STEP)
        if not past and state.conversions > YOUNG:
            detector = state.detector or Detector.start(before)
            state.detector = detector.observed(before, news, float(rows.seen.min()))
            stale |= self._heed(state.detector, after)
        return stale or state.levels.stretches > 2 * MOST_STRETCHES

    def _heed(self, detector: Detector, before: Posterior) -> bool:
        """Acts on a change or a jump that has become certain. True if a refit should follow."""
        state = self._state
        if (changed := detector.changed_at()) is not None:
            state.era, state.detector, state.hidden, state.crossed = changed, None, None, {}
            state.posterior = replace(before, hyperparameters=Hyperparameters())
            state.settled, state.news = 0.0, float(len(present_era(state)))
            return True
        if (jumped := detector.jumped_at()) is not None:
            state.levels = state.levels.with_jump(jumped)
            self._refit()
            assert state.posterior is not None
            state.detector = detector.after_jump(
                state.posterior.lasting_level - before.lasting_level
            )
        return False

    def _score(self, tallies: Tallies, logits: Array) -> None:
        state = self._state
        logits, visits = logits[tallies.rows], max(float(tallies.trials.sum()), 1.0)
        loss = float(tallies.trials @ np.logaddexp(0, logits) - tallies.won @ logits) / visits
        share = visits / max(visits, min(state.settled + state.news, LOSS_MEMORY))
        last = loss if state.loss is None else state.loss
        self.loss = state.loss = last + share * (loss - last)

    def _unsettle(self) -> None:
        """Something new is to be learned, so refits come as often as in a young experiment."""
        state = self._state
        state.settled = min(state.settled, YOUNG / state.rate)
        state.detector = None

    def _refit(self) -> None:
        state = self._state
        refit(state, self._experiment, state.rng(REFITTING))
        state.settled, state.news = state.settled + state.news, 0.0

    def _network(self) -> Network:
        state = self._state
        if state.posterior is None:
            return NetworkPolicy.untrained(self._experiment).network
        rng, value = state.rng(DRAWING), state.order_value
        inherited = warm_start.HEAD_START if state.body.contrasts[:, -1].any() else 0.0
        known = state.conversions + inherited
        bank = draw_bank(state.posterior, known, state.detector, rng)
        if value and self._experiment.definition.optimize == "revenue":
            values = draw_bank(value.posterior, known, None, rng)
            bank = revenue_bank(bank, values, state.rate)
        return Network(
            state.body,
            _compact(state.heads),
            bank,
            evidence=max(0.0, float(state.buffer.won.sum())) + inherited,
            trained=True,
            value=_compact(value.posterior.heads) if value else None,
            value_scale=value.scale if value else 0.0,
            forced=forced_exploration.force(state.owed, DRAWS, rng),
        )


def _compact(heads: Heads) -> Heads:
    return replace(heads, weights=heads.weights.astype(np.float32))
