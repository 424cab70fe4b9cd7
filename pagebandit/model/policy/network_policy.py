"""The default policy: Thompson sampling (Thompson, 1933) from stored posterior draws.

The draws, called the *bank*, are fixed when the policy is published. A page's propensity can
therefore be counted exactly, from the draws in which it is the best.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array, Arrays
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.flatten import flatten, unflatten
from pagebandit.model.policy.network import Body, Heads, activations, sigmoid
from pagebandit.model.policy.page_search import Pairs, Search, plan_search
from pagebandit.model.policy.policy import Prediction

PRIOR_LOGIT = -3.0  # a rate of 4.7%, until there are visits
# More draws give finer probabilities; a decision's time grows in step with them.
DRAWS = 32
# This is added to a variant's score in a draw that must show it. It outweighs any log-odds, yet is
# small enough for float32 to keep the other scores apart.
FORCE = 256.0
MOST_SCORES = 1_000_000  # At most this many scores are held at once, to bound memory.


class Network(Struct, frozen=True):
    """What a learner publishes."""

    body: Body
    rate: Heads  # posterior means: the log-odds of converting
    bank: Heads  # posterior draws of the score by which pages are ranked
    evidence: float = 0.0  # conversions learned from
    trained: bool = False
    value: Heads | None = None  # an order is worth `value_scale` times the sigmoid of these
    value_scale: float = 0.0
    # Variants that are shown whatever their score: (draw, feature, variant slot).
    forced: tuple[tuple[int, int, int], ...] = ()


class NetworkPolicy:
    kind: ClassVar[str] = "network"

    def __init__(self, network: Network, sizes: tuple[int, ...]) -> None:
        """`sizes` are the experiment's current ones, which may have grown since training."""
        self.network, self._sizes = network, sizes
        self._starts = np.cumsum([0, *sizes])
        self._searches: WeakKeyDictionary[Allowed, Search] = WeakKeyDictionary()

    @classmethod
    def untrained(cls, experiment: Experiment) -> Self:
        prior = Heads.constant(PRIOR_LOGIT)
        bank = Heads(prior.sources, prior.columns, np.zeros((DRAWS, 1), np.float32))
        return cls(Network(Body.blank(), prior, bank), experiment.sizes)

    def candidates(self, contexts: Sequence[Context], allowed: Allowed) -> Pages:
        if (search := self._searches.get(allowed)) is None:
            search = self._searches[allowed] = plan_search(allowed, self._pairs)
        used, table = self._own
        draws, slots = len(self.network.bank.weights), sum(self._sizes)
        most = max(1, MOST_SCORES // (draws * max(search.width, slots)))
        if len(contexts) > most:
            parts = (contexts[at : at + most] for at in range(0, len(contexts), most))
            return np.concatenate([self.candidates(part, allowed) for part in parts])
        body = self.network.body
        sources = body.encoding.inputs(contexts)
        if used[-1] >= body.units.start:
            sources = np.concatenate([sources, activations(np, body.hidden, sources)], axis=1)
        own = sources.take(used, axis=1) @ table
        return search.best(own.reshape(len(contexts), draws, slots))

    def random_share(self, experiment: Experiment, now: float) -> float:
        if not self.network.trained:
            return 1.0
        schedule = experiment.definition.exploration
        return schedule.share(self.network.evidence, now - experiment.scheduled)

    def predict(self, contexts: Sequence[Context], pages: Pages) -> Prediction:
        network, body = self.network, self.network.body
        inputs, shown = body.encoding.inputs(contexts), body.shown(pages)
        rates = sigmoid(network.rate.logits(body, inputs, shown).astype(float))
        if network.value is None:
            return Prediction(rates, None)
        values = network.value_scale * sigmoid(network.value.logits(body, inputs, shown))
        return Prediction(rates, rates * values)

    def activations(self, contexts: Sequence[Context]) -> Array:
        """(visits, units): what the hidden layer makes of these visitors."""
        body = self.network.body
        return np.asarray(activations(np, body.hidden, body.encoding.inputs(contexts)))

    def arrays(self) -> Arrays:
        return flatten(self.network)

    @classmethod
    def load(cls, arrays: Arrays, experiment: Experiment) -> Self:
        return cls(unflatten(arrays, Network), experiment.sizes)

    @cached_property
    def _contrasts(self) -> Array:
        """(slots, page columns): the body's, with a row of zeros for each slot added since."""
        body = self.network.body
        contrasts = np.zeros((self._starts[-1], body.contrasts.shape[1]), np.float32)
        for start, known, size in zip(self._starts, body.starts, body.sizes, strict=False):
            contrasts[start : start + size] = body.contrasts[known : known + size]
        return contrasts

    @cached_property
    def _own(self) -> tuple[Array, Array]:
        """The sources that the heads use, and (those, draws × slots): what each adds to a score."""
        bank = self.network.bank
        heads = (bank.columns > 0) & (bank.sources < self.network.body.units.stop)
        used = np.union1d(bank.sources[heads], [0])
        table = np.empty((len(used), len(bank.weights), self._starts[-1]), np.float32)
        for row, source in enumerate(used):
            its = heads & (bank.sources == source)
            table[row] = bank.weights[:, its] @ self._contrasts[:, bank.columns[its]].T
        for draw, feature, variant in (*self.network.forced, *self._newcomers()):
            table[0, draw, self._starts[feature] + variant] += FORCE
        return used, table.reshape(len(used), -1)

    def _newcomers(self) -> list[tuple[int, int, int]]:
        """Gives each variant that the network does not know an even share of the draws."""
        draws, forced = len(self.network.bank.weights), []
        for feature, size in enumerate(self._sizes):
            known = sum(self.network.body.sizes[feature : feature + 1])
            if known < size:
                turns = np.random.default_rng(feature).permutation(
                    size - 1 - np.arange(draws) % size
                )
                forced += [(d, feature, v) for d, v in enumerate(turns.tolist()) if v >= known]
        return forced

    @cached_property
    def _pairs(self) -> Pairs:
        bank, first = self.network.bank, self.network.body.units.stop
        paired = np.flatnonzero(bank.sources >= first)
        by_feature = np.split(self._contrasts, self._starts[1:-1])
        ones = [rows[:, bank.sources[paired] - first] for rows in by_feature]
        others = [rows[:, bank.columns[paired]] for rows in by_feature]
        in_one, in_other = ([part.any(axis=0) for part in parts] for parts in (ones, others))
        pairs = {}
        for f, g in combinations(range(len(by_feature)), 2):
            if (its := in_one[f] & in_other[g]).any():
                weighted = ones[f][:, its] * bank.weights[:, None, paired[its]]
                pairs[f, g] = weighted @ others[g][:, its].T
        return pairs
