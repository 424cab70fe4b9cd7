"""The network's terms: groups of weights that share a prior, and come and go together."""

from itertools import accumulate, combinations, pairwise
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct
from scipy.linalg import block_diag, helmert

from pagebandit.model.arrays import Array
from pagebandit.model.policy.encoding import Ranks
from pagebandit.model.policy.network import Body
from pagebandit.trainer.network.levels import Levels

Kind: TypeAlias = Literal[
    "intercept", "inherited", "own", "amendment",
    "base", "context", "base curve", "curve", "hidden", "pair", "cell", "cross",
    "jump", "stretch",
]  # fmt: skip
OWN: tuple[Kind, ...] = ("inherited", "own", "amendment")
OPTIONAL: tuple[Kind, ...] = ("base", "context", "base curve", "curve", "hidden", "pair")
LEVEL: tuple[Kind, ...] = ("jump", "stretch")
Span: TypeAlias = tuple[int, ...]
CONSTANT: Span = (0,)


class Term(Struct, frozen=True, cache_hash=True):
    """One weight for each product of one of these sources and one of these page columns."""

    kind: Kind
    name: str  # the same from one refit to the next, though the spans may move
    sources: Span
    columns: Span

    @property
    def size(self) -> int:
        return len(self.sources) * len(self.columns)


def contrasts(sizes: tuple[int, ...], inherited: Array) -> Array:
    """(variant slots, page columns): Helmert contrasts, and a last column of inherited effects.

    The contrasts are orthonormal and sum to zero, so the prior treats a feature's variants alike.
    """
    own = block_diag(*(helmert(size).T for size in sizes))
    return np.asarray(np.c_[np.zeros(len(own)), own, inherited], np.float32)


def feature_columns(body: Body) -> list[Span]:
    ends = accumulate((size - 1 for size in body.sizes), initial=1)
    return [tuple(range(*bounds)) for bounds in pairwise(ends)]


def cross_name(fields: tuple[int, int]) -> str:
    return "cross {} × {}".format(*fields)


def head_terms(body: Body, with_hidden: bool, crossed: dict[str, list[int]]) -> list[Term]:
    """Lists every term that the heads may use, with the intercept and main effects first.

    `crossed` gives the features of each cross.
    """
    features, last = feature_columns(body), body.contrasts.shape[1] - 1
    terms = [Term("intercept", "intercept", CONSTANT, CONSTANT)]
    if body.contrasts[:, last].any():
        terms.append(Term("inherited", "inherited", CONSTANT, (last,)))
    for f, inherited in enumerate(np.split(body.contrasts[:, last], body.starts[1:-1])):
        kind: Kind = "amendment" if inherited.all() else "own"
        terms.append(Term(kind, f"feature {f}", CONSTANT, features[f]))
    for slot, field in enumerate(map(tuple, body.encoding.spans)):
        # A number's trend takes one weight, so it is found long before the rest of its curve.
        split = 1 if isinstance(body.encoding.coders[slot], Ranks) else len(field)
        own, curve = field[:split], field[split:]
        terms.append(Term("base", f"field {slot}", own, CONSTANT))
        terms += [Term("context", f"field {slot} × {f}", own, c) for f, c in enumerate(features)]
        terms.append(Term("base curve", f"curve {slot}", curve, CONSTANT))
        terms += [Term("curve", f"curve {slot} × {f}", curve, c) for f, c in enumerate(features)]
    if with_hidden:
        terms += [
            Term("hidden", f"hidden × {f}", tuple(body.units), c)
            for f, c in enumerate([CONSTANT, *features], -1)
        ]
    for f, g in combinations(range(len(features)), 2):
        one = tuple(body.units.stop + column for column in features[f])
        terms.append(Term("pair", f"pair {f} × {g}", one, features[g]))
    for cross, cells in zip(body.encoding.crosses, body.encoding.cross_spans, strict=True):
        if (name := cross_name(cross.fields)) in crossed:
            columns = tuple(column for f in crossed[name] for column in features[f])
            terms.append(Term("cell", f"cells of {name}", tuple(cells), CONSTANT))
            terms.append(Term("cross", name, tuple(cells), columns))
    return [term for term in terms if term.size]


def level_terms(levels: Levels) -> list[Term]:
    """The terms of the time effects. They follow the heads' terms, and are not in the policy."""
    jumps = Term("jump", "jumps", tuple(range(len(levels.jumps))), CONSTANT)
    return [jumps, Term("stretch", "stretches", tuple(range(levels.stretches)), CONSTANT)]


def places(terms: list[Term]) -> dict[Term, slice]:
    """Where each term's weights are, among those of them all."""
    ends = accumulate((term.size for term in terms), initial=0)
    return {term: slice(*bounds) for term, bounds in zip(terms, pairwise(ends), strict=True)}


def positions(terms: list[Term]) -> tuple[Array, Array]:
    """Two (head weights,) arrays: each weight's source, and its page column."""
    cells = [(s, c) for t in terms if t.kind not in LEVEL for s in t.sources for c in t.columns]
    sources, columns = np.array(cells, np.int32).T
    return sources.copy(), columns.copy()
