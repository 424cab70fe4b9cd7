"""The network's terms: groups of weights that share a prior, and come and go together."""

from itertools import combinations, pairwise
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct
from scipy.linalg import block_diag, helmert

from pagebandit.model.arrays import Array
from pagebandit.model.network import Body

Kind: TypeAlias = Literal[
    "intercept", "inherited", "own", "amendment", "base", "context", "hidden", "pair"
]
ALWAYS: tuple[Kind, ...] = ("intercept", "inherited", "own", "amendment")
Span: TypeAlias = tuple[int, int]
CONSTANT: Span = (0, 1)


class Term(Struct, frozen=True):
    """Every product of these sources and these page columns."""

    kind: Kind
    name: str  # the same from one refit to the next, though the spans may move
    sources: Span
    columns: Span

    @property
    def size(self) -> int:
        return len(range(*self.sources)) * len(range(*self.columns))


def contrasts(sizes: tuple[int, ...], inherited: Array) -> Array:
    """Orthonormal contrasts centre each feature's prior. The last column is what was inherited."""
    own = block_diag(*(helmert(size).T for size in sizes))
    return np.asarray(np.c_[np.zeros(len(own)), own, inherited], np.float32)


def feature_columns(body: Body) -> list[Span]:
    return list(pairwise(np.cumsum([1, *(size - 1 for size in body.sizes)]).tolist()))


def all_terms(body: Body, with_hidden: bool) -> list[Term]:
    """The intercept comes first."""
    features, last = feature_columns(body), body.contrasts.shape[1] - 1
    terms = [Term("intercept", "intercept", CONSTANT, CONSTANT)]
    if body.contrasts[:, last].any():
        terms.append(Term("inherited", "inherited", CONSTANT, (last, last + 1)))
    for f, inherited in enumerate(np.split(body.contrasts[:, last], body.starts[1:-1])):
        kind: Kind = "amendment" if inherited.all() else "own"
        terms.append(Term(kind, f"feature {f}", CONSTANT, features[f]))
    for slot, span in enumerate(body.encoding.spans):
        field = (span.start, span.stop)
        terms.append(Term("base", f"field {slot}", field, CONSTANT))
        terms += [Term("context", f"field {slot} × {f}", field, c) for f, c in enumerate(features)]
    if with_hidden:
        units = (body.units.start, body.units.stop)
        terms += [
            Term("hidden", f"hidden × {f}", units, c)
            for f, c in enumerate([CONSTANT, *features], -1)
        ]
    for f, g in combinations(range(len(features)), 2):
        one = (body.units.stop + features[f][0], body.units.stop + features[f][1])
        terms.append(Term("pair", f"pair {f} × {g}", one, features[g]))
    return [term for term in terms if term.size]


def positions(terms: list[Term]) -> tuple[Array, Array]:
    """(weights,) twice: the source and the page column of each of these terms' weights."""
    cells = [(s, c) for term in terms for s in range(*term.sources) for c in range(*term.columns)]
    sources, columns = np.array(cells, np.int32).T
    return sources.copy(), columns.copy()
