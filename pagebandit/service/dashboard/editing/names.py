"""Names for the rows in which none was typed."""

import re
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Protocol

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.experiment.section import LONGEST_NAME, check_name
from pagebandit.service.dashboard.editing.form import Row
from pagebandit.service.dashboard.editing.mistakes import Mistakes

MOST_WORDS, LONGEST_SLUG = 4, 30


class Named(Protocol):
    id: str
    name: str


def slug(text: str) -> str:
    """Such as "get-your-fridays-back". Letters of any script are kept."""
    words = re.findall(r"[^\W_]+", re.sub("['’]", "", text[:200].lower()))
    return "-".join(words[:MOST_WORDS])[:LONGEST_SLUG].strip("-")


def names_of(rows: Sequence[Named], ideas: Iterable[str], mistakes: Mistakes) -> list[str]:
    """Each row's own name, or else its idea, with a number if that is taken."""
    # In a file, a variant that is named like a setting is taken for a misplaced setting.
    taken = {row.name.strip() for row in rows} | set(Definition.__struct_fields__)
    names: list[str] = []
    for row, idea in zip(rows, ideas, strict=True):
        name, place = row.name.strip(), Row(id=row.id)
        if not name:
            numbered = (idea if number == 1 else f"{idea}-{number}" for number in count(1))
            taken.add(name := next(free for free in numbered if free not in taken))
        elif name in names:
            mistakes.note(place, "name", f"Another is named “{name[:LONGEST_NAME]}” too.")
        with mistakes.at(place, "name", f"Use at most {LONGEST_NAME} ordinary characters."):
            check_name(name, "name")
        names.append(name)
    return names
