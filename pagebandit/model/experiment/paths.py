"""Which addresses a path such as `/blog/*` stands for.

A path is matched against a page's path and hash, by a regular expression that Python and
JavaScript read alike, ignoring case.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote, unquote

# Sites differ on the final slash and on naming the folder's index file, and an anchor is ignored.
ENDING = r"(/index\.html?)?/?(#.*)?$"


def path_pattern(paths: Sequence[str]) -> str:
    """The regular expression for these paths. An empty list matches every path."""
    return "|".join(map(_pattern, paths))


def tested_pattern(paths: Sequence[str], goals: Sequence[str]) -> str:
    """Where an experiment shows its variants, given the paths of its `url` goals.

    A goal's page is left out where nothing names it: if there are no `paths`, or if it is a hash
    route, which every path before the `#` would take in.
    """
    if left_out := [goal for goal in goals if not paths or ("#" in goal and goal not in paths)]:
        return f"^(?!{path_pattern(left_out)})({path_pattern(paths)})"
    return path_pattern(paths)


def matches(pattern: str, path: str) -> bool:
    return bool(re.match(pattern, path, re.IGNORECASE))


def on_paths(paths: Sequence[str], path: str) -> bool:
    return matches(path_pattern(paths), path)


def paths_meet(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    """Whether any page is on both lists."""
    return not (ours and theirs) or any(_meet(_parts(a), _parts(b)) for a in ours for b in theirs)


@lru_cache(4096)
def _parts(path: str) -> list[str]:
    """Normalises a path, and splits it at each `*`."""
    page, mark, route = path.partition("#")
    page = re.sub(r"/index\.html?$|/+$", "", page, flags=re.IGNORECASE)
    # A hash router's first page has no hash until the router has started.
    plain = page + mark + route.rstrip("/") if route.strip("/!") else page
    return [unquote(part, errors="surrogateescape").lower() for part in plain.split("*")]


def _pattern(path: str) -> str:
    first, *others = ["".join(map(_spellings, part)) for part in _parts(path)]
    # Stopping at the first occurrence of each middle part keeps the time of a match linear.
    middle = "".join(f"((?!{part}).)*{part}" for part in others[:-1] if part)
    rest = f"{middle}.*{others[-1]}" if others else ""
    if "#" in path and "#" not in first + rest:
        return f"^{first}{rest}{ENDING.replace('#.*', '#!?/?')}"
    # A hash router at the site's root writes `/thanks` as `/#/thanks`.
    return f"^{'(/#!?)?' if first else ''}{first}{rest}{ENDING}"


def _spellings(character: str) -> str:
    """A pattern for one character, which a browser or a link may have percent-encoded."""
    if character == "#":
        return ENDING.partition("(#")[0] + "#"
    if character.isascii() and (character.isalnum() or character in "/-_"):
        return character
    if character.isascii():
        return f"({re.escape(character) if character.isprintable() else ''}|%{ord(character):02x})"
    cases = sorted({character, character.upper()})
    return f"({'|'.join(quote(case, errors='surrogateescape') for case in cases)})"


def _meet(a: list[str], b: list[str]) -> bool:
    if len(a) > 1 and len(b) > 1:
        starts = a[0].startswith(b[0]) or b[0].startswith(a[0])
        return starts and (a[-1].endswith(b[-1]) or b[-1].endswith(a[-1]))
    plain, starred = sorted([a, b], key=len)
    if len(starred) == 1:
        return plain == starred
    return on_paths(["*".join(starred)], quote(plain[0], "/#", errors="surrogateescape") + "/")
