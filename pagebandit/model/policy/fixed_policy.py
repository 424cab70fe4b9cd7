"""The two policies that ignore the context: one page for everyone, and the even split."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from pagebandit.model.arrays import Arrays
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages


class FixedPolicy:
    kind: ClassVar[str] = "fixed"

    def __init__(self, page: Pages) -> None:
        self.page = page

    @classmethod
    def named(cls, experiment: Experiment) -> Self:
        """The page in a group's options. Of a funnel's page, each step shows its own part."""
        names = experiment.options.page or {}
        return cls(experiment.page({f: names[f] for f in names.keys() & experiment.live_features}))

    def candidates(self, contexts: Sequence[Context], allowed: Allowed) -> Pages:
        """The page, or where a rule bars it the allowed page that differs least."""
        page = self.page.copy()
        for block in allowed.blocks:
            agreement = (block.options == page[list(block.features)]).sum(axis=1)
            page[list(block.features)] = block.options[agreement.argmax()]
        return np.broadcast_to(page, (len(contexts), 1, len(page)))

    def random_share(self, experiment: Experiment, now: float) -> float:
        return 0.0

    def predict(self, contexts: Sequence[Context], pages: Pages) -> None:
        return None

    def arrays(self) -> Arrays:
        return {"page": self.page}

    @classmethod
    def load(cls, arrays: Arrays, experiment: Experiment) -> Self:
        return cls(experiment.pages([arrays["page"].tobytes()])[0])


class EvenPolicy(FixedPolicy):
    """Gives everyone a random page. Its own `page` only records the best one so far."""

    kind: ClassVar[str] = "even"

    def random_share(self, experiment: Experiment, now: float) -> float:
        return 1.0
