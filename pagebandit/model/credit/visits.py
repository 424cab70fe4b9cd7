"""Visits and their labels as columns, the form in which they are counted and learned from."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import LARGEST_NUMBER, Context
from pagebandit.model.experiment.experiment import Pages


class Visits(Struct, frozen=True):
    keys: Array  # (visits,) int64, the same each time a visit is passed, and unique to it
    seen: Array  # (visits,) seconds since 1970
    contexts: Sequence[Context]
    pages: Pages  # (visits, features); they may show variants that are retired by now
    probabilities: Array  # (visits,) of the page, within its group

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Array) -> "Visits":
        """`rows` are positions, not a mask."""
        contexts = [self.contexts[row] for row in rows.tolist()]
        return Visits(
            self.keys[rows], self.seen[rows], contexts, self.pages[rows], self.probabilities[rows]
        )


def bounded(column: Array) -> Array:
    """Labels' values or lags, finite and not negative whatever they hold."""
    return np.asarray(np.fmin(np.fmax(column, 0), LARGEST_NUMBER))


class Labels(Struct, frozen=True):
    """What each visit is known to have done, so far."""

    converted: Array  # (visits,) bool
    values: Array  # (visits,) the sum of its trusted order values, 0 if there is none
    lags: Array  # (visits,) seconds from the visit to its first conversion, 0 if there is none
    events: Sequence[tuple[str, ...]] = ()  # (visits,) its other events; empty if none are known

    @classmethod
    def at_once(cls, converted: Array) -> "Labels":
        """Conversions that have no value and came without delay."""
        return cls(converted.astype(bool), np.zeros(len(converted)), np.zeros(len(converted)))

    def take(self, rows: Array) -> "Labels":
        events = [self.events[row] for row in rows.tolist()] if self.events else ()
        return Labels(self.converted[rows], self.values[rows], self.lags[rows], events)
