"""Checks that the numbers can be trusted.

To add one, write a function with the check's name and list it in `CHECKS`. The report, the metrics
and the webhook follow from that.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from msgspec import Struct

from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.formatting import count_text, duration_text
from pagebandit.model.stats import dropped, events, lags, lift
from pagebandit.model.stats.dropped import RECENT_DAYS, Dropped
from pagebandit.model.stats.report import Check, SourceVerdict
from pagebandit.model.stats.tally import PULSE, VISITORS, Tally
from pagebandit.model.times import DAY, format_duration

# At these odds, at most one sound experiment in this many ever gets a sample ratio alert.
RATIO_ODDS = 1000
# This is the concentration of the Dirichlet prior on a faulty split, around the planned shares. A
# larger one finds small faults sooner, and gross ones later.
RATIO_CONCENTRATION = 200
# Conversions have stopped if the latest visits should have brought this many, and brought at most
# this share of them. Traffic that converts half as well as usual does so about once in 200,000
# times.
EXPECTED_CONVERSIONS, STOPPED_SHARE = 30, 0.05
COUNTING_SECONDS = 3  # A conversion may take this long to reach the tallies.
FEWEST_UNMATCHED, MOST_UNMATCHED = 10, 0.1
STALLED_SECONDS, ABANDONED_SECONDS = 60, 10  # with a trainer running, and with none
MOST_AFTER_DELAY = 0.25
MOST_VERDICTS = 10  # Only this many verdicts on sources are written out in sentences.
STALLED = "trainer_stalled"


class Vitals(Struct, frozen=True, kw_only=True):
    experiment: Experiment
    traffic: Tally  # of everyone, for all time
    now: float
    running: bool
    unmatched: int
    uncounted: float  # seconds by which the tallies are behind
    overdue: float  # seconds for which the trainer's oldest work has been due
    trainers: int
    dropped: list[Dropped] = []
    sources: list[SourceVerdict] = []  # the latest first


def ratio_log_odds(counts: Sequence[float], shares: Sequence[float]) -> float:
    """The log Bayes factor for a sample ratio mismatch (Lindon and Malek, 2022).

    It compares any other shares with the planned `shares`, and may be checked after every visit.
    """
    odds = math.lgamma(RATIO_CONCENTRATION) - math.lgamma(RATIO_CONCENTRATION + sum(counts))
    for count, share in zip(counts, shares, strict=True):
        prior = RATIO_CONCENTRATION * share
        odds += math.lgamma(prior + count) - math.lgamma(prior) - count * math.log(share)
    return odds


def sample_ratio(vitals: Vitals) -> Check:
    splits: dict[str, dict[str, float]] = defaultdict(dict)
    for name, sums in lift.arms(vitals.traffic).items():
        splits[name.split][name.group] = max(0.0, float(sums[VISITORS]))
    odds, seen, due = 0.0, defaultdict[str, float](float), defaultdict[str, float](float)
    for split, counts in splits.items():
        shares: Mapping[str, float] = lift.shares_of(split)
        own = [counts.get(group, 0.0) for group in shares]
        odds += ratio_log_odds(own, list(shares.values()))
        for (group, share), count in zip(shares.items(), own, strict=True):
            seen[group] += count
            due[group] += share * sum(own)
    ok, message = odds < math.log(RATIO_ODDS), "Each group has its share of the visitors."
    if not ok:
        group = min(due, key=lambda group: seen[group] / due[group] if due[group] else 1)
        message = (
            f"The group {group} has {count_text(seen[group], 'visitor')} where about "
            f"{due[group]:,.0f} were due, so the lift cannot be trusted. Look for a cache, a "
            "redirect or a script error that loses one group's visits."
        )
    return Check("sample_ratio", "Sample ratio", ok, message)


def conversions_stopped(vitals: Vitals) -> Check:
    name, title = "conversions_stopped", "Conversions arriving"
    fine = Check(name, title, True, "No sign that conversions have stopped.")
    pulse, histogram = vitals.traffic.get(PULSE), lags.counts(vitals.traffic)
    if not (vitals.running and pulse and histogram.sum() >= lags.FEWEST_CONVERSIONS):
        return fine
    visits, conversions = pulse.sums.T
    ends = np.minimum(np.r_[pulse.keys[1:], np.inf], pulse.keys[-1] + 1)
    ages = vitals.now - vitals.uncounted - COUNTING_SECONDS - ends
    ripe = visits * lags.arrived(histogram, ages)
    # For each period, this compares the conversions from then on with the number that the earlier
    # periods' rate predicts.
    earlier, before = conversions.cumsum() - conversions, ripe.cumsum() - ripe
    brought = conversions.sum() - earlier
    expected = (ripe.sum() - before) * earlier / np.maximum(before, 1)
    enough = (expected >= EXPECTED_CONVERSIONS) & (earlier >= lags.FEWEST_CONVERSIONS)
    failing = np.flatnonzero(enough & (brought <= STOPPED_SHARE * expected))
    if not len(failing) or failing[-1] != np.flatnonzero(enough)[-1]:
        return fine
    start = failing[np.argmax(expected[failing] - brought[failing] / STOPPED_SHARE)]
    return Check(
        name,
        title,
        False,
        f"The last {count_text(visits[start:].sum(), 'visit')}, over "
        f"{duration_text(vitals.now - pulse.keys[start])}, brought "
        f"{count_text(brought[start], 'conversion')} where about {expected[start]:,.0f} were "
        "expected. Check that the conversion tag or postback still fires.",
    )


def unmatched_events(vitals: Vitals) -> Check:
    count, matched = vitals.unmatched, lags.counts(vitals.traffic).sum()
    ok = count < FEWEST_UNMATCHED or count <= MOST_UNMATCHED * (count + matched)
    message = f"{count_text(count, 'event')} named a visit that is not known."
    if not ok:
        message += " Check that the visit id reaches the conversion whole, and for this experiment."
    return Check("unmatched_events", "Events matched to visits", bool(ok), message)


def keeping_up(overdue: float, trainers: int) -> Check:
    ok = overdue < (STALLED_SECONDS if trainers else ABANDONED_SECONDS)
    message = "No visits are overdue."
    if not ok:
        message = f"Visits have waited {duration_text(overdue)} for the trainer, so results and "
        message += "pages are out of date. Decisions go on, and nothing is lost. "
        message += "See the trainer's log." if trainers else "Start `pagebandit train`."
    return Check(STALLED, "Trainer keeping up", ok, message)


def trainer_stalled(vitals: Vitals) -> Check:
    return keeping_up(vitals.overdue, vitals.trainers)


def delay_too_short(vitals: Vitals) -> Check:
    name, title = "delay_too_short", "Delay fits the lags"
    histogram, delay = lags.counts(vitals.traffic), vitals.experiment.delay
    if histogram.sum() < lags.FEWEST_CONVERSIONS:
        return Check(name, title, True, "Too few conversions to tell yet.")
    late = 1 - float(lags.arrived(histogram, delay))
    message = f"{late:.0%} of conversions came after the delay of {duration_text(delay)}."
    if late > MOST_AFTER_DELAY:
        better = format_duration(lags.quantile(histogram, 0.9))
        message += f' They are learned as misses first, and corrected. Set delay = "{better}".'
    return Check(name, title, late <= MOST_AFTER_DELAY, message)


def one_source(vitals: Vitals) -> Check:
    lately = [found for found in vitals.sources if vitals.now - found.at < RECENT_DAYS * DAY]
    message = "No address has lately been set aside or doubted."
    if lately:
        message = verdict_text(lately[0], vitals.experiment.name)
        if len(lately) > 1:
            message = f"The report lists {len(lately):,} such addresses. {message}"
    return Check("one_source", "No made-up traffic", not lately, message)


def verdict_text(found: SourceVerdict, name: str) -> str:
    trust = f"`pagebandit include {name} {found.exclusion}`"
    if found.state == "set_aside":
        return (
            f"One address (source {found.source}) was set aside, so none of its visits count. "
            f"{found.evidence} If it is honest, {trust} brings it back for good."
        )
    return (
        f"One address (source {found.source}) answers the pages unlike the others, and still "
        f"counts. {found.evidence} If that is made up, run `pagebandit exclude {name} --source "
        f"{found.source}`; if it is honest, {trust}."
    )


def left_out(vitals: Vitals) -> Check:
    return dropped.check("left_out", vitals.dropped, vitals.traffic, vitals.now)


def refused(vitals: Vitals) -> Check:
    return dropped.check("refused", vitals.dropped, vitals.traffic, vitals.now)


def no_rate(vitals: Vitals) -> Check:
    return dropped.check("no_rate", vitals.dropped, vitals.traffic, vitals.now)


def losses(vitals: Vitals) -> list[str]:
    """A sentence for each thing that the report's figures do not hold."""
    sentences = [dropped.sentence(row.kind, row.reason, row.count) for row in vitals.dropped]
    name, sources = vitals.experiment.name, vitals.sources
    sentences += [verdict_text(found, name) for found in sources[:MOST_VERDICTS]]
    if (more := len(sources) - MOST_VERDICTS) > 0:
        sentences.append(f"The JSON report lists {more:,} more such addresses, under `sources`.")
    return sentences


CHECKS: list[Callable[[Vitals], Check]] = [
    sample_ratio,
    conversions_stopped,
    unmatched_events,
    trainer_stalled,
    delay_too_short,
    one_source,
    left_out,
    refused,
    no_rate,
]


def checks(vitals: Vitals) -> list[Check]:
    guardrails = events.guardrail_checks(vitals.traffic, vitals.experiment)
    return [check(vitals) for check in CHECKS] + guardrails


def names(experiment: Experiment) -> list[str]:
    """The names of all the experiment's checks."""
    return [check.__name__ for check in CHECKS] + [
        events.GUARDRAIL + name for name in experiment.definition.guardrails
    ]
