"""The exploration schedule (a decaying epsilon): the share of visitors who get a random page."""

from typing import Annotated

from msgspec import Meta, Struct

from pagebandit.model.times import parse_duration

Share = Annotated[float, Meta(ge=0, le=1)]

# The share has halved after this many conversions. The policy's posterior draws do the purposeful
# exploring, so a slower decay only costs conversions; a faster one leans on the prior alone.
HALVING_CONVERSIONS = 5.0


class Exploration(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """From `start` to `end`: with the evidence, or in a straight line `over` a time."""

    start: Share = 1.0
    # A floor keeps every page's propensity above zero, which replay and variant effects need.
    end: Share = 0.001
    over: str | None = None

    def share(self, conversions: float, age: float) -> float:
        """The random share after learning from `conversions`, `age` seconds into the schedule."""
        if self.over is None:
            left = 1 / (1 + (conversions / HALVING_CONVERSIONS) ** 2)
        else:
            left = min(1.0, max(0.0, 1 - age / parse_duration(self.over)))
        return self.end + (self.start - self.end) * left
