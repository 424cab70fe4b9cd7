"""The one error that users are meant to read."""

import re


class Refusal(Exception):
    """Says what was wrong, where, and what to do. It becomes a 4xx answer or a one-line error."""

    def __init__(self, message: str, field: str | None = None, status: int = 400) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message, self.field, self.status = message, field, status

    @classmethod
    def of_invalid(cls, error: Exception, within: str = "") -> "Refusal":
        """Rewords one of msgspec's errors, which end in "- at `$.path`"."""
        message, _, path = str(error).partition(" - at `$")
        path = within + path.rstrip("`")
        if key := re.search(r"(unknown|missing required) field `(.*)`", message, re.DOTALL):
            path += f".{key[2][:80]}"
            message = "unknown key; check its spelling" if key[1] == "unknown" else "is required"
        return cls(message[:300], path.lstrip(".") or None)
