"""The interface between the trainer, which learns, and the service, which picks pages.

A policy names a few equally likely pages for each visitor, such as one for each posterior draw.
`menu.py` turns those into a choice and its exact propensity.
"""

from collections.abc import Sequence
from typing import ClassVar, Protocol, Self

from msgspec import Struct

from pagebandit.model.arrays import Array, Arrays
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages


class Prediction(Struct, frozen=True):
    rates: Array  # (visits,) the chance to convert
    spend: Array | None  # (visits,) expected revenue per visit; None until an order had a value


class Policy(Protocol):
    """Immutable, and made of plain arrays."""

    kind: ClassVar[str]

    def candidates(self, contexts: Sequence[Context], allowed: Allowed) -> Pages:
        """(visits, draws, features), all allowed. The same context always gets the same pages."""

    def random_share(self, experiment: Experiment, now: float) -> float:
        """The share of visitors who get an even split over the allowed pages instead."""

    def predict(self, contexts: Sequence[Context], pages: Pages) -> Prediction | None:
        """What these visitors would do on these pages, if the policy has a model of that."""

    def arrays(self) -> Arrays: ...

    @classmethod
    def load(cls, arrays: Arrays, experiment: Experiment) -> Self:
        """`experiment` may be a later version than the policy was made for, with more slots."""
