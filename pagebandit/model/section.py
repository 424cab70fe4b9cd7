"""What every table of an experiment file has in common."""

from msgspec import Struct

from pagebandit.model.refusal import Refusal

LONGEST_NAME = 64


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A table of the file, in which a misspelt key is an error."""


def check_name(name: str, where: str) -> None:
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable() and name == name.strip()):
        raise Refusal(
            f"{name[:LONGEST_NAME]!r} is not a name; use 1 to {LONGEST_NAME} printable "
            "characters, with no space at either end",
            where,
        )
