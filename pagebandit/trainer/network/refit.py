"""Rebuilds the whole network from the buffer: encoding, lags, hidden layer, terms and heads."""

import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment import Experiment
from pagebandit.model.network import Body
from pagebandit.trainer.network import hidden, posterior, terms
from pagebandit.trainer.network.ancestry import inherited_column
from pagebandit.trainer.network.buffer import Buffer
from pagebandit.trainer.network.coding import fit_encoding, inputs_of
from pagebandit.trainer.network.lags import fit_lags
from pagebandit.trainer.network.order_value import fit_order_value
from pagebandit.trainer.network.patience import owed_variants
from pagebandit.trainer.network.replay import LARGEST_LOGIT, Replay, cut
from pagebandit.trainer.network.state import State


def refit(state: State, experiment: Experiment, rng: np.random.Generator) -> None:
    state.lags = fit_lags(state.buffer, experiment, state.now)
    state.owed = owed_variants(state.buffer, experiment, state.now)
    rows = present_era(state)
    state.rate = rows.rate
    encoding = fit_encoding(rows.marks, experiment.fields, state.names)
    contrasts = terms.contrasts(experiment.sizes, inherited_column(state.inherited, experiment))
    body = Body(encoding, np.zeros((encoding.width, 0), np.float32), experiment.sizes, contrasts)
    replay, change = _replay(state, rows, body)

    old, heads = state.body, state.heads
    old_inputs, old_shown = inputs_of(rows.marks, old.encoding), old.shown(rows.pages)
    logits = np.clip(heads.logits(old, old_inputs, old_shown), -LARGEST_LOGIT, LARGEST_LOGIT)
    if state.posterior is not None:
        by_units = np.isin(heads.sources, old.units)
        without = replace(heads, weights=np.where(by_units, 0, heads.weights))
        plain = without.logits(old, old_inputs, old_shown) if by_units.any() else logits
        offsets = plain + replay.spread(replay.levels(plain))
        fresh = np.flatnonzero(rows.seen > state.replayed_until)
        state.hidden = hidden.retrain(state.hidden, old_inputs, replay, offsets, fresh, rng)
        state.replayed_until = float(rows.seen[-1])
    if state.hidden is not None:
        body = replace(body, hidden=state.hidden.weights)

    earned = state.hidden is not None and state.hidden.earned
    state.posterior = posterior.refit(body, replay, logits, state.posterior, earned, change)
    state.body = body
    state.order_value = fit_order_value(rows, body, state.order_value)


def present_era(state: State) -> Buffer:
    """The visits of the present audience, in order of time. There is always a row."""
    order = np.argsort(state.buffer.seen, kind="stable")
    rows = state.buffer.take(order[state.buffer.seen[order] >= state.watch.era])
    return rows if len(rows) else Buffer.blank(1).widened(rows.marks.shape[1], rows.pages.shape[1])


def trials(state: State, rows: Buffer) -> Array:
    if state.lags is None:
        return rows.shown
    return np.asarray(rows.shown * state.lags.exposure(state.now - rows.seen, rows.pages))


def _replay(state: State, rows: Buffer, body: Body) -> tuple[Replay, int]:
    """With the first stretch after a suspected change, or 0."""
    inputs, shown = inputs_of(rows.marks, body.encoding), body.shown(rows.pages)
    cuts, change = cut(len(rows), rows.shown.sum() * min(state.rate, 1 - state.rate)), 0
    if state.watch.doubt is not None:
        first = rows.seen.searchsorted(state.watch.since)
        if 0 < first < len(rows):
            cuts = np.union1d(cuts, [first])
            change = int(cuts.searchsorted(first))
    return Replay(inputs, shown, trials(state, rows), rows.won, cuts), change
