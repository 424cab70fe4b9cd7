"""The tag that users paste, and the files that it loads. `scripts/build_tag.sh` makes `built/`."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from html import escape
from importlib.resources import files

from pagebandit.model.experiment.definition import Definition
from pagebandit.model.web.links import redirect_url


@cache
def built(part: str) -> str:
    return files(__package__).joinpath("built", f"{part}.js").read_text("utf-8").strip()


def tag(service: str, site: str) -> str:
    """Its settings are attributes, so the code, and with it the hash, is the same for all."""
    return f'<script data-service="{escape(service)}" data-site="{site}">{built("loader")}</script>'


def policy_hash(code: str) -> str:
    """What a Content-Security-Policy lists to allow an inline script."""
    return f"'sha256-{b64encode(sha256(code.encode()).digest()).decode()}'"


def ways_in(service: str, definitions: list[Definition]) -> list[str]:
    """Lines that tell the user how to bring visitors to these experiments."""
    lines = [
        f"Send visitors of {definition.name} to {redirect_url(service, definition.name)}"
        if definition.redirect
        else f"The tag for the <head> of every page: {tag(service, definition.site)}"
        for definition in definitions
    ]
    return list(dict.fromkeys(lines))
