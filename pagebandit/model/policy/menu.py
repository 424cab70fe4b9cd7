"""The exact distribution over pages, from which a page and its propensity are drawn.

A *menu* mixes a policy's candidates, the random share and the minimum shares. A page's propensity
is its probability under that mixture, which the estimators weight by.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Pages

Candidates: TypeAlias = Callable[[Sequence[Context], Allowed], Pages]  # see `Policy.candidates`


class Choice(Struct, frozen=True):
    pages: Pages  # (visits, features)
    probabilities: Array  # (visits,) the propensity of the whole page


class Menu(Struct, frozen=True):
    """Each visitor gets one of their `pages` by its weight, or else any allowed page."""

    pages: Pages  # (visits, draws, features)
    weights: Array  # (draws,)
    random_share: float  # with the weights, it adds up to 1
    allowed: Allowed

    def choose(self, rng: np.random.Generator) -> Choice:
        visits, draws, _ = self.pages.shape
        picks = self.weights.cumsum().searchsorted(rng.random(visits), side="right")
        pages = self.pages[np.arange(visits), np.minimum(picks, draws - 1)]
        if self.random_share and (explorers := (picks == draws).nonzero()[0]).size:
            pages[explorers] = self.allowed.sample(len(explorers), rng)
        return Choice(pages, self._drawn(pages) + self.random_share / self.allowed.count)

    def repeat(self, visits: list[int], times: int) -> "Menu":
        """The menu of each of these visitors, several times over."""
        return replace(self, pages=self.pages[visits].repeat(times, axis=0))

    def probabilities(self, pages: Pages) -> Array:
        """(visits,): the chance that each visitor gets the page in their row."""
        even = self.allowed.holds(pages) * (self.random_share / self.allowed.count)
        return np.asarray(self._drawn(pages) + even)

    def variant_probabilities(self) -> Array:
        """(visits, variant slots of all features in turn): each one's chance of being shown."""
        visits, shares = len(self.pages), self.allowed.shares
        rows = np.arange(0, visits * len(shares), len(shares))[:, None, None]
        cells = self.pages.transpose(0, 2, 1) + (rows + self.allowed.starts[:, None])
        weights = np.empty(cells.shape)
        weights[:] = self.weights
        drawn = np.bincount(cells.ravel(), weights.ravel(), visits * len(shares))
        return np.asarray(drawn.reshape(visits, -1) + self.random_share * shares)

    def _drawn(self, pages: Pages) -> Array:
        # Each page's bytes are compared as one value, which is fastest if that is an integer type.
        width = pages.shape[1]
        whole = f"u{width}" if width in (1, 2, 4, 8) else f"V{width}"
        drawn = np.ascontiguousarray(self.pages, np.uint8).view(whole)[..., 0]
        same = drawn == np.ascontiguousarray(pages, np.uint8).view(whole)
        return np.asarray(same @ self.weights)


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
