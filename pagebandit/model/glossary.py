"""The terms that results cannot do without, each explained for someone who has never met it."""

import re

TERMS = {
    "holdout": "Visitors, picked at random, who always see your original page, so that there is "
    "something to compare with.",
    "control": "The original: the variant that all others of its feature are compared with.",
    "lift": "How much more something brings per visitor than what it is compared with. A rate "
    "that goes from 5% to 6% is a lift of +20%.",
    "interval": "The range in which the true figure very likely lies, however often you look.",
    "effect": "How much more a variant brings than the original would, if everyone saw it. It is "
    "corrected for who was shown what, and when.",
    "chance best": "How likely a variant is to be the best of its feature, if everyone had to see "
    "the same one.",
    "raw rate": "Conversions over visits, as counted. Variants were shown to different visitors "
    "at different times, so compare them by their effect.",
    "outcome window": "How long after their visit a visitor's conversion still counts towards a "
    "comparison. They are compared once it has passed.",
    "guardrail": "An event that must not get worse, such as unsubscribing.",
    "segment": "The visitors who have something in common, such as where they came from.",
    "personalising": "Showing each kind of visitor the page that works best for them.",
    "exploration": "Showing some visitors a random page, so that no variant is given up too soon.",
    "log-odds": "The scale on which the model adds things up. For rare conversions, +0.1 is about "
    "10% more.",
}
_TERM = re.compile(rf"\b({'|'.join(TERMS)})\b", re.IGNORECASE)


def pieces(text: str) -> list[tuple[str, str | None]]:
    """Splits text into (piece, explanation) pairs. Only a term's first mention is explained."""
    unexplained = dict(TERMS)
    return [(piece, unexplained.pop(piece.lower(), None)) for piece in _TERM.split(text)]
