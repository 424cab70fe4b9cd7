"""An analysis as a process of its own: an `Extract` on standard input, JSON on standard output."""

import gc
import os
import sys
import threading
from collections.abc import Mapping
from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.credit.outcomes import MISS, Outcome, Result
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.groups import IMPORTED
from pagebandit.model.explain.insights import Insights
from pagebandit.model.explain.scoring import predicts
from pagebandit.model.policy.policies import decode_policy
from pagebandit.model.times import parse_duration
from pagebandit.store.learning.samples import Extract, SampledVisit
from pagebandit.trainer.insights.analysis import analyse
from pagebandit.trainer.insights.calibration import DatedPolicy
from pagebandit.trainer.insights.sample import Sample
from pagebandit.trainer.intake import as_labels

HEAVIEST = 100.0  # weight of an imported visit, as a multiple of the mean
_decode_outcome = msgspec.msgpack.Decoder(Outcome).decode


def compute(extract: Extract) -> Insights:
    decoded = [msgspec.json.decode(body, type=Experiment) for body in extract.definitions]
    versions = {experiment.version: experiment for experiment in decoded}
    experiment, step = versions[extract.version], extract.step
    policies = _scoring_policies(extract, experiment)
    insights = analyse(_sample(extract, versions), step, policies, extract.reported)
    steps = experiment.definition.steps
    return replace(
        insights,
        step=steps[step] if steps else None,
        sampled=extract.sampled,
        version=extract.version,
        trained=extract.trained,
    )


def _sample(extract: Extract, versions: Mapping[int, Experiment]) -> Sample:
    experiment = versions[extract.version]
    read = [
        row
        for data in extract.reads
        for row in msgspec.msgpack.decode(data, type=list[SampledVisit])
    ]
    read.sort(key=lambda row: row.seen)
    # A visit may be of a version that was applied after the job began.
    known = [
        (r, result) for r in read if r.definition <= extract.version and (result := _result(r))
    ]
    rows = [row for row, _ in known]
    given = experiment.definition.outcome_window
    window = parse_duration(given) if given else extract.usual_window
    seen = np.array([row.seen for row in rows])
    return Sample(
        experiment=experiment.view(extract.step),
        seen=seen,
        contexts=msgspec.json.decode(
            f"[{','.join([r.context for r in rows])}]", type=list[Context]
        ),
        pages=experiment.pages([row.page for row in rows]),
        chances=_chances(rows, versions, experiment),
        labels=as_labels([result for _, result in known]),
        groups=np.array([row.group for row in rows], str),
        holdout_shares=_holdout_shares(rows, versions),
        checking=np.array([row.checking for row in rows], bool),
        window=window,
        settled=seen <= extract.now - window,
    )


def _holdout_shares(rows: list[SampledVisit], versions: Mapping[int, Experiment]) -> Array:
    @cache
    def share(version: int, group: str, probability: float) -> float:
        # Imported visits are in no group, and were never in line for the holdout.
        return 0.0 if group == IMPORTED else versions[version].holdout_when(group, probability)

    return np.array([share(row.definition, row.group, row.group_probability) for row in rows])


def _result(row: SampledVisit) -> Result | None:
    """None for a visit that does not count."""
    if row.outcome:
        return _decode_outcome(row.outcome).visit
    return None if row.awaits_display else MISS


def _chances(
    rows: list[SampledVisit], versions: Mapping[int, Experiment], today: Experiment
) -> Array:
    """In today's slots. A feature that a visit predates was certain to show its first control."""
    starts = np.cumsum([0, *today.sizes])
    shown = np.zeros((len(rows), starts[-1]), np.float32)
    np.put_along_axis(shown, today.pages([row.page for row in rows]) + starts[:-1], 1, axis=1)
    chances, numbers = shown.copy(), np.array([row.definition for row in rows])
    for version in np.unique(numbers).tolist():
        its, sizes = np.flatnonzero(numbers == version), versions[version].sizes
        slots = [starts[at] + slot for at, size in enumerate(sizes) for slot in range(size)]
        logged = np.frombuffer(b"".join([rows[at].variant_probabilities for at in its]), "<f4")
        chances[np.ix_(its, slots)] = logged.reshape(len(its), -1)
    # A log tells only its page's probability, and is stored with the chances of an even split.
    # Weighting it to that split gives the centred treatment a mean of 0 again.
    if imported := [at for at, row in enumerate(rows) if row.group == IMPORTED]:
        weights = 1 / np.array([[rows[at].probability] for at in imported])
        centred = (shown - chances)[imported] * np.minimum(weights / weights.mean(), HEAVIEST)
        chances[imported] = shown[imported] - centred
    return chances


def _scoring_policies(extract: Extract, experiment: Experiment) -> list[DatedPolicy]:
    """Those of the first group whose strategy predicts, which is also the one that scores."""
    for group, kept in extract.policies.items():
        view = experiment.view(extract.step, group)
        found = [DatedPolicy(at, group, decode_policy(data, view)) for at, data in kept]
        if found := [published for published in found if predicts(published.policy, view)]:
            return found
    return []


def _end_with_parent() -> None:
    """The trainer keeps standard input open for as long as it lives."""
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    gc.disable()  # The process is short-lived, and collecting would scan every visit many times.
    message = sys.stdin.buffer.read(int(sys.stdin.buffer.readline()))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    found = compute(msgspec.msgpack.decode(message, type=Extract))
    sys.stdout.buffer.write(msgspec.json.encode(found))
    sys.stdout.buffer.flush()
    os._exit(0)  # Freeing the visits one by one would only delay the result.
