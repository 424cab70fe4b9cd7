"""The one error that users are meant to read."""

import re

# msgspec's names for types, in words that hold for both TOML and JSON.
TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a [list]",
    "object": "a {table}",
}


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
        elif types := re.fullmatch(r"Expected `([\w |]+)`(?:, got `(\w+)`|(.*))", message):
            wanted = [TYPES.get(name, name) for name in types[1].split(" | ") if name != "null"]
            ending = f", not {TYPES.get(types[2], types[2])}" if types[2] else types[3]
            message = f"must be {' or '.join(wanted) or 'null'}{ending}"
        elif message == "Invalid RFC3339 encoded date":
            message = "is not a date; write it like 2027-03-31"
        return cls(message[:300], path.lstrip(".") or None)
