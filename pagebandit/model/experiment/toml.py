"""TOML as people type it, with errors that show the line."""

import re
import tomllib
from typing import Any

from pagebandit.model.refusal import Refusal

# tomllib's time and memory grow with the square of a key's parts. No valid key has this many.
MOST_KEY_PARTS = 16
KEY_PART = r"""(?:[A-Za-z0-9_-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
LONG_KEY = re.compile(
    rf"(?:^|[{{,])[ \t\[]*+(?:{KEY_PART}[ \t]*+\.[ \t]*+){{{MOST_KEY_PARTS}}}", re.MULTILINE
)


def parse_toml(text: str, where: str | None = None) -> dict[str, Any]:
    if found := LONG_KEY.search(text):
        line = text.count("\n", 0, found.end()) + 1
        raise Refusal(f"line {line}: a key may have at most {MOST_KEY_PARTS} parts", where)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise Refusal("not valid TOML: it is nested too deeply", where) from None
    except ValueError as error:
        raise Refusal(f"not valid TOML: {_explained(str(error)[:200], text)}", where) from None


def _explained(message: str, text: str) -> str:
    if found := re.search(r"\(at line (\d+), column (\d+)\)$", message):
        line = "".join(text.split("\n")[int(found[1]) - 1 : int(found[1])])
        message += f", in {line.strip()[:80]!r}"
        if line[int(found[2]) - 1 :].startswith("\xa0"):
            return message + "; that is a no-break space, so type a plain one in its place"
    if message.startswith("Invalid value"):
        message += '; text needs straight quotation marks, as in "Buy now"'
    return message
