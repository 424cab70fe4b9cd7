"""Visits that no statistic and no learner takes in.

A stored exclusion has one of four states. An admin's is `excluded`. The others are about one source
each: the trainer has it `set_aside`, or has only `doubted` it, or an admin has `kept` it for good.
Only the first two leave visits out.
"""

from msgspec import Struct


class Exclusion(Struct, frozen=True):
    """An admin's: of one source, of one period, or of both."""

    source: int | None
    since: float | None
    until: float | None

    def covers(self, source: int | None, seen: float) -> bool:
        return (
            (self.source is None or self.source == source)
            and (self.since is None or self.since <= seen)
            and (self.until is None or seen < self.until)
        )


class Exclusions(Struct, frozen=True):
    by_admin: list[Exclusion]
    set_aside: set[int]  # sources

    def reason(self, source: int | None, seen: float) -> str | None:
        """Why such a visit is left out, if it is."""
        for exclusion in self.by_admin:
            if exclusion.covers(source, seen):
                return "excluded"
        return "set_aside" if source in self.set_aside else None
