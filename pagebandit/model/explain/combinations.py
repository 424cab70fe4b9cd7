"""The network's crosses: which combination of two fields a visitor is in, and what that adds."""

from collections.abc import Sequence

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.conditions import Range
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.explain.descriptions import describe
from pagebandit.model.explain.insights import Combination
from pagebandit.model.explain.parts import MOST_LISTED
from pagebandit.model.policy.encoding import Ranks, Vocabulary
from pagebandit.model.policy.network_policy import Network


def combinations(
    network: Network,
    experiment: Experiment,
    context: Context,
    usual: Sequence[Context],
    page: Pages,
) -> list[Combination]:
    """One for each cross that the output depends on, the weightiest first."""
    body, encoding = network.body, network.body.encoding
    codes = encoding.codes([context, *usual])
    own, control = body.shown(np.stack([page, experiment.control]))
    # (sources, 2): what each adds to the page's log-odds, and to its lead over the control.
    weights = network.rate.matrix(body) @ np.column_stack([own, own - control])
    found = []
    for cross, span in zip(encoding.crosses, encoding.cross_spans, strict=True):
        if not np.isin(span, network.rate.sources).any():
            continue
        one, other = (codes[field] for field in cross.fields)
        cells = cross.cells[one, other]
        added = (cross.table @ weights[span])[cells].astype(float)
        inside = cross.cells == cells[0]
        clauses = [
            _clause(experiment.fields[at].name, encoding.coders[at], codes[at][0], alike)
            for at, alike in zip(cross.fields, (inside.any(1), inside.any(0)), strict=True)
        ]
        share = float((cells[1:] == cells[0]).mean())
        output, advantage = (added[0] - added[1:].mean(axis=0)).tolist()
        found.append(Combination(" and ".join(clauses), share, output, advantage))
    return sorted(found, key=lambda one: -abs(one.to_advantage))


def _clause(field: str, coder: Vocabulary | Ranks, own: int, alike: Array) -> str:
    """`alike` is (codes,) bool: those that the cross does not tell from the visitor's `own`."""
    if not own:
        return f"{field} is missing" + " or rare" * isinstance(coder, Vocabulary)
    known = np.flatnonzero(alike[1:])
    if isinstance(coder, Ranks):
        # A float32's shortest spelling is the number that it stands for.
        edges = [Range().at_least, *[float(str(at)) for at in coder.starts[1:]], Range().below]
        if len(known) == len(coder.starts):
            return f"{field} is known"
        return describe({field: Range(edges[known[0]], edges[known[-1] + 1])})
    if len(known) > MOST_LISTED:
        return f"{field} is one of its rarer values"
    return describe({field: [coder.values[at] for at in known]})
