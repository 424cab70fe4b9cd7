"""What every table of an experiment file has in common."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.inspect import FloatType, LiteralType, type_info

from pagebandit.model.refusal import Refusal

LONGEST_NAME = 64


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A table of the file, in which a misspelt key is an error."""


def convert(value: Any, kind: Any, where: str = "") -> Any:
    """Converts `value` to `kind`, or refuses it, naming the key and any fixed choices."""
    try:
        return msgspec.convert(value, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        refusal = Refusal.of_invalid(error, where)
    wanted = type_info(kind)
    for field in getattr(wanted, "fields", ()):
        if refusal.field == f"{where}.{field.encode_name}".lstrip("."):
            wanted = field.type
    options = getattr(wanted, "types", [wanted])
    for option in options:
        if isinstance(option, LiteralType):
            choices = ", ".join(f'"{choice}"' for choice in option.values)
            if any(isinstance(other, FloatType) for other in options):
                raise Refusal(f"must be {choices}, or a share below 1 such as 0.1", refusal.field)
            raise Refusal(f"must be one of {choices}", refusal.field)
    raise refusal


def check_name(name: str, where: str) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise Refusal(
            f"{name[:LONGEST_NAME]!r} is not a name; use 1 to {LONGEST_NAME} printable "
            "characters, with no space at either end",
            where,
        )
