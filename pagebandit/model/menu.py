"""A policy's candidates, the random share and the minimum shares as one exact distribution."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from pagebandit.model.allowed import Allowed
from pagebandit.model.arrays import Array
from pagebandit.model.context import Context
from pagebandit.model.experiment import Pages

Candidates: TypeAlias = Callable[[Sequence[Context], Allowed], Pages]  # see `Policy.candidates`


class Choice(Struct, frozen=True):
    pages: Pages  # (visits, features)
    probabilities: Array  # (visits,) of the whole page
    variant_probabilities: Array  # (visits, features) of each variant shown


class Menu(Struct, frozen=True):
    """Each visitor gets one of their `pages` by its weight, or else any allowed page."""

    pages: Pages  # (visits, draws, features)
    weights: Array  # (draws,)
    random_share: float  # with the weights, it adds up to 1
    allowed: Allowed

    def choose(self, rng: np.random.Generator) -> Choice:
        visits, draws, features = self.pages.shape
        picks = self.weights.cumsum().searchsorted(rng.random(visits), side="right")
        pages = self.pages[np.arange(visits), np.minimum(picks, draws - 1)]
        if self.random_share and (explorers := np.flatnonzero(picks == draws)).size:
            pages[explorers] = self.allowed.sample(len(explorers), rng)
        same = self.pages == pages[:, None]
        even = self.allowed.shares[np.arange(features), pages]
        return Choice(
            pages,
            same.all(axis=2) @ self.weights + self.random_share / self.allowed.count,
            self.weights @ same + self.random_share * even,
        )

    def probabilities(self, pages: Pages) -> Array:
        """(visits,): the chance that each visitor gets the page in their row."""
        drawn = (self.pages == pages[:, None]).all(axis=2) @ self.weights
        even = self.allowed.holds(pages) * (self.random_share / self.allowed.count)
        return np.asarray(drawn + even)

    def variant_probabilities(self, feature: int) -> Array:
        """(visits, variant slots): the chance of being shown, for each variant of one feature."""
        size = self.allowed.sizes[feature]
        drawn = self.weights @ (self.pages[:, :, feature, None] == np.arange(size))
        return np.asarray(drawn + self.random_share * self.allowed.shares[feature, :size])


def offer(
    candidates: Candidates, contexts: Sequence[Context], allowed: Allowed, random_share: float
) -> Menu:
    """Minimum shares are set aside first; the policy and its random share divide the rest."""
    free = max(0.0, 1.0 - sum(share for share, _ in allowed.reserved))
    pages = candidates(contexts, allowed)
    weights = np.full(pages.shape[1], free * (1 - random_share) / pages.shape[1])
    for share, showing in allowed.reserved:
        more = candidates(contexts, showing)
        pages = np.concatenate([pages, more], axis=1)
        weights = np.r_[weights, np.full(more.shape[1], share / more.shape[1])]
    return Menu(pages, weights, free * random_share, allowed)
