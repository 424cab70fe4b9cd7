"""What the simulator needs to know of an audience, and what pages are worth to one."""

from abc import ABC, abstractmethod
from functools import cache

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages

# With more pages than this, the best is found by coordinate ascent from the best `CLIMBERS` of a
# sample of this size.
MOST_LISTED = 5000
CLIMBERS = 16


class Audience(ABC):
    """Simulated visitors. Each has a *persona*, a whole number that determines their taste.

    In a funnel, `pages` hold the variants of every step.
    """

    lag = 0.0  # the mean time to a conversion, in seconds

    @abstractmethod
    def arrive(self, progress: Array, rng: np.random.Generator) -> tuple[list[Context], Array]:
        """A context and a persona for each visitor. `progress` through the run is from 0 to 1."""

    @abstractmethod
    def rates(self, personas: Array, pages: Pages) -> Array:
        """The chance to convert, of a visitor who reaches the last step."""

    def onward(self, step: int, personas: Array, pages: Pages) -> Array:
        """The chance to click through to the next step. Later steps' variants must not matter."""
        return np.ones(len(pages))

    def order_values(self, personas: Array, pages: Pages) -> Array:
        """The mean value of an order."""
        return np.zeros(len(pages))


class Oracle:
    """Gives the true worth of pages, in conversions or revenue per visitor."""

    def __init__(self, experiment: Experiment, audience: Audience) -> None:
        self._experiment, self._audience = experiment, audience
        self.yardsticks = cache(self._yardsticks)

    def chances(self, personas: Array, pages: Pages) -> Array:
        """The chance to convert, from the first step on."""
        chances = self._audience.rates(personas, pages)
        for step in range(self._experiment.step_count - 1):
            chances = chances * self._audience.onward(step, personas, pages)
        return chances

    def worth(self, personas: Array, pages: Pages) -> Array:
        revenue = self._experiment.definition.optimize == "revenue"
        values = self._audience.order_values(personas, pages) if revenue else 1.0
        return self.chances(personas, pages) * values

    def _yardsticks(self, persona: int, allowed: Allowed) -> tuple[float, float]:
        """The worth of the best allowed page, and of an even split over the allowed pages."""
        listed = allowed.count <= MOST_LISTED
        pages = allowed.pages if listed else allowed.sample(MOST_LISTED, np.random.default_rng(0))
        worth = self.worth(np.full(len(pages), persona), pages)
        if listed:
            return float(worth.max()), float(worth.mean())
        return self._climb(persona, allowed, pages[worth.argsort()[-CLIMBERS:]]), worth.mean()

    def _climb(self, persona: int, allowed: Allowed, pages: Pages) -> float:
        """Gives one block at a time its best option, until no page changes."""
        while True:
            before = pages
            for block in allowed.blocks:
                tried = pages[:, None].repeat(len(block.options), axis=1)
                tried[:, :, block.features] = block.options
                flat = tried.reshape(-1, pages.shape[1])
                worth = self.worth(np.full(len(flat), persona), flat).reshape(len(pages), -1)
                pages = tried[np.arange(len(pages)), worth.argmax(axis=1)]
            if (pages == before).all():
                return float(worth.max())
