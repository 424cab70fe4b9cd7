"""Rebuilds the whole network from the buffer: encoding, lags, hidden layer, crosses and heads."""

import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.encoding import Encoding, Ranks
from pagebandit.model.policy.network import Body, Heads
from pagebandit.trainer.network import crosses, hidden, terms
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.coding import codes_of, fit_encoding, inputs_of
from pagebandit.trainer.network.design_matrix import LARGEST_LOGIT, DesignMatrix, Pooled, matrix_of
from pagebandit.trainer.network.empirical_bayes import Hyperparameters
from pagebandit.trainer.network.fitting import fit
from pagebandit.trainer.network.forced_exploration import owed_variants
from pagebandit.trainer.network.lags import fit_lags
from pagebandit.trainer.network.order_value import fit_order_value
from pagebandit.trainer.network.spreads import NO_SUPPORT
from pagebandit.trainer.network.state import State
from pagebandit.trainer.network.warm_start import inherited_column


def refit(state: State, experiment: Experiment, rng: np.random.Generator) -> None:
    state.lags = fit_lags(state.buffer, experiment, state.now)
    state.owed = owed_variants(state.buffer, experiment, state.now)
    visits = present_era(state)
    state.rate, state.shown = visits.rate, float(visits.shown.sum())
    state.levels = state.levels.since(state.era)
    encoding = fit_encoding(visits.marks, experiment.fields, state.names)
    contrasts = terms.contrasts(experiment.sizes, inherited_column(state.inherited, experiment))
    body = Body(encoding, np.zeros((encoding.width, 0), np.float32), experiment.sizes, contrasts)
    matrix = matrix_of(visits, body, state.levels, trials(state, visits), visits.won)

    rows = visits.take(matrix.tallies.row_examples)
    old_inputs = inputs_of(rows.marks, state.body.encoding)
    logits, plain = _guess(state, visits, matrix, old_inputs, state.body.shown(rows.pages))
    pooled = matrix.pooled(plain)
    if state.posterior is not None:
        _retrain_hidden(state, visits, old_inputs, encoding, pooled, rng)

    hyperparameters = state.posterior.hyperparameters if state.posterior else Hyperparameters()
    codes = codes_of(rows.marks, encoding)
    encoding = _cross(state, hyperparameters, body, codes, rows, pooled)
    units = state.hidden.weights if state.hidden else body.hidden
    # The hidden layer gives the crosses' input columns no weight.
    units = np.pad(units, [(0, encoding.width - len(units)), (0, 0)])
    body = replace(body, encoding=encoding, hidden=units)
    matrix = replace(matrix, inputs=encoding.expand(codes, len(rows)))

    offered = terms.head_terms(body, bool(state.hidden and state.hidden.earned), state.crossed)
    state.posterior = fit(body, offered, state.levels, matrix, logits, hyperparameters, rng)
    state.body = body
    if state.hidden and state.hidden.earned and state.posterior.plain is None:
        state.hidden = replace(state.hidden, score=0.0)  # other terms have taken its place
    state.order_value = fit_order_value(visits, body, state.levels, state.order_value, rng)


def present_era(state: State) -> Buffer:
    """The visits since the last change point, weighted for fitting, or else one blank row."""
    rows = state.buffer.discounted()
    if state.era > -np.inf:
        rows = rows.take(np.flatnonzero(rows.seen >= state.era))
    return rows if len(rows) else Buffer.blank(1).widened(rows.marks.shape[1], rows.pages.shape[1])


def trials(state: State, rows: Buffer) -> Array:
    """(rows,): the visits, each counted by the share of its chance to convert that it has had."""
    if state.lags is None:
        return rows.shown
    return np.asarray(rows.shown * state.lags.exposure(state.now - rows.seen, rows.pages))


def _guess(
    state: State, visits: Buffer, matrix: DesignMatrix, inputs: Array, shown: Array
) -> tuple[Array, Array]:
    """(tallies,) logits of the network so far, with its hidden units and without them."""
    posterior, tallies = state.posterior, matrix.tallies
    offsets = posterior.offsets(visits.seen[tallies.examples]) if posterior else 0

    def guess(heads: Heads) -> Array:
        logits = heads.logits(state.body, inputs, shown)[tallies.rows] + offsets
        return tallies.levelled(np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT))

    logits = guess(state.heads)
    return logits, guess(posterior.plain) if posterior and posterior.plain else logits


def _retrain_hidden(
    state: State,
    visits: Buffer,
    old_inputs: Array,
    encoding: Encoding,
    pooled: Pooled,
    rng: np.random.Generator,
) -> None:
    last, old = state.hidden, state.body
    fresh = visits.take(np.flatnonzero(visits.seen > state.replayed_until))
    if last is not None and len(fresh):
        matrix = matrix_of(fresh, old, state.levels, trials(state, fresh), fresh.won)
        _, plain = _guess(state, fresh, matrix, matrix.inputs, matrix.shown)
        last = hidden.scored(last, matrix.pooled(plain))
    state.hidden = hidden.retrain(last, old_inputs, encoding, pooled, rng)
    state.replayed_until = float(visits.seen.max())


def _cross(
    state: State,
    hyperparameters: Hyperparameters,
    body: Body,
    codes: list[Array],
    rows: Buffer,
    pooled: Pooled,
) -> Encoding:
    """The body's encoding, with the crosses that have held their place and at most one to try."""
    encoding = body.encoding
    kept = [
        crosses.build(cross.fields, encoding, codes, pooled.trials)
        for cross in state.body.encoding.crosses
        if terms.cross_name(cross.fields) in hyperparameters.cell_covariances
    ]
    encoding = replace(encoding, crosses=tuple(kept))
    names = [terms.cross_name(cross.fields) for cross in kept]
    state.crossed = {
        name: crosses.affordable(cross, state.crossed[name], body.sizes)
        for name, cross in zip(names, kept, strict=True)
    }
    if len(kept) >= crosses.MOST_CROSSES or state.conversions < crosses.FEWEST_CONVERSIONS:
        return encoding

    def strength(field: int) -> float:
        names = (f"field {field} × {feature}" for feature in range(len(body.sizes)))
        return sum(float(hyperparameters.supports.get(name, NO_SUPPORT).max()) for name in names)

    # A cross of numbers would only be a coarser copy of the hidden layer's surface.
    smooth = state.hidden and state.hidden.earned and state.hidden.is_surface
    fields = [
        f
        for f, (span, coder) in enumerate(zip(encoding.spans, encoding.coders, strict=True))
        if span and not (smooth and isinstance(coder, Ranks))
    ]
    fields.sort(key=strength, reverse=True)
    if found := crosses.most_promising(encoding, fields, codes, rows.pages, body.sizes, pooled):
        state.crossed[terms.cross_name(found[0].fields)] = found[1]
        return replace(encoding, crosses=(*kept, found[0]))
    return encoding
