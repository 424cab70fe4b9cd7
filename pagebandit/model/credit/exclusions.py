"""Visits that an admin has ruled out, such as those that one client made up."""

from msgspec import Struct


class Exclusion(Struct, frozen=True):
    id: int
    source: int | None
    since: float | None
    until: float | None

    def covers(self, source: int | None, seen: float) -> bool:
        return (
            (self.source is None or self.source == abs(source or 0))
            and (self.since is None or self.since <= seen)
            and (self.until is None or seen < self.until)
        )
