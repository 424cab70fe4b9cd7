"""Mistakes in a site's or a network's setup, which show only once traffic flows."""

from typing import Literal, TypeAlias

from msgspec import Struct

FaultKind: TypeAlias = Literal["selector", "macro"]


class Fault(Struct, frozen=True):
    kind: FaultKind
    subject: str  # the selector that matched nothing, or the parameter that was left unexpanded
    count: int  # page loads, or postbacks
    last: float

    @property
    def advice(self) -> str:
        if self.kind == "selector":
            return (
                f"The selector {self.subject} matched nothing on {self.count:,} page loads. "
                "Correct it, or list the pages that have it under `paths`."
            )
        return (
            f"{self.count:,} postbacks were refused because `{self.subject}` held a macro that "
            "the network did not expand. Use the network's own name for it in the postback URL."
        )
