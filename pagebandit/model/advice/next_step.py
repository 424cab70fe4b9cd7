"""What to do now: wait, ship, keep, rethink or stop, and why.

`benchmarks/advice.py` measures how often each is right, and is where these limits were set.
"""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from pagebandit.model.advice.answers import (
    FORECAST_GAIN,
    about,
    range_text,
    variant_words,
    wait_text,
)
from pagebandit.model.advice.standing import WORTHWHILE, FeatureStanding, Standing
from pagebandit.model.formatting import count_text, lift, series_text, size
from pagebandit.model.stats.events import GUARDRAIL
from pagebandit.model.stats.report import Action, Check, Lift, Next

SMALL = 0.03  # A gain below this is not worth keeping an experiment running for.
# Shipping ends the search. It is advised once the search is expected to add less than `SMALL`, or
# than this share of what the page already gains. Less would ship later, and a better page.
TOLERATED_REGRET = 0.2
SUSPICION = 0.5  # the probability of a taste, above which shipping waits for it to be settled
# While one of these checks fails, the figures may be wrong, and nothing should be decided on them.
DISTRUSTED = ("sample_ratio", "conversions_stopped")
HEADLINES: dict[Action, str] = {
    "wait": "Let it run.",
    "ship": "Ship the best page.",
    "keep": "Keep it running.",
    "rethink": "Try bolder variants.",
    "stop": "Stop it.",
}


def next_step(standing: Standing, earned: Lift, health: Sequence[Check], cost: float) -> Next:
    """`earned` is the lift over the holdout, and `cost` the conversions spent on evidence."""
    features = list(standing.features.values())
    gain = math.prod(1 + own.gain for own in features) - 1
    facts = Next(
        page_lift=standing.page_lift,
        gives_up=None if standing.page is None else gain / (1 + gain),
        retire={own.feature.name: names for own in features if (names := _beaten(own))},
    )
    found = _alarm(facts, health) or _by_evidence(facts, standing, earned)
    spent = f"Measuring has cost about {count_text(cost, 'conversion')} so far." * (cost >= 0.5)
    return replace(found, text=" ".join(filter(None, [found.text, spent])))


def for_a_segment(found: Next, segment: str) -> Next:
    """What is shipped or retired is so for everyone, so one segment's figures advise nothing."""
    text = (
        f"{HEADLINES[found.action]} That is the advice for all visitors, since the figures for "
        f"{segment} alone cannot say what is best for the rest. Clear the filter to see why."
    )
    return replace(found, text=text, retire={}, rework=[])


def _alarm(facts: Next, health: Sequence[Check]) -> Next | None:
    failed = [check for check in health if not check.ok]
    if breached := [check for check in failed if check.name.startswith(GUARDRAIL)]:
        return _advise(facts, "stop", breached[0].message)
    if distrusted := [check for check in failed if check.name in DISTRUSTED]:
        text = f"Decide nothing until this is mended. {distrusted[0].message}"
        return replace(facts, text=text, retire={})
    return None


def _by_evidence(facts: Next, standing: Standing, earned: Lift) -> Next:
    features, page = list(standing.features.values()), standing.page_lift
    winner = any(own.proven(own.shipped) for own in features)
    if earned.verdict == "lower" and not winner:
        return _stop(facts, standing, earned)

    shown = any(own.favourites for own in features) and (facts.gives_up or 0.0) >= SMALL
    # A forecast is no proof, so it counts only once something is known to beat the original.
    foreseen = any(own.gain >= FORECAST_GAIN for own in features)
    ahead = winner or earned.verdict == "higher"
    if shown or (foreseen and ahead) or any(own.restricted for own in features):
        return _keep(facts, standing)

    suspected = any(own.estimate.may_depend > SUSPICION and not own.favourites for own in features)
    measured = all(own.measured for own in features)
    if foreseen or suspected or not measured or page is None or page.estimate is None:
        return _wait(facts, standing, earned)
    if winner and page.estimate > SMALL:
        tolerated = max(SMALL, TOLERATED_REGRET * math.log1p(page.estimate))
        if sum(own.regret for own in features) <= tolerated:
            return _ship(facts, standing)
    elif not any(own.hopeful for own in features) and (earned.low or 0.0) <= SMALL:
        return _rethink(facts, standing, page)
    return _wait(facts, standing, earned)


def _advise(facts: Next, action: Action, *sentences: str) -> Next:
    text = " ".join(filter(None, [HEADLINES[action], *sentences]))
    return replace(facts, action=action, text=text)


def _ship(facts: Next, standing: Standing) -> Next:
    little = f"only about {size(facts.gives_up)}" if (facts.gives_up or 0) >= 0.01 else "nothing"
    return _advise(
        facts,
        "ship",
        _page_text(standing),
        "More traffic is unlikely to find a much better one, and as far as is known, shipping "
        f"gives up {little} against personalising.",
    )


def _keep(facts: Next, standing: Standing) -> Next:
    features = standing.features.values()
    personal = [own.feature.name for own in features if own.favourites or own.gain >= FORECAST_GAIN]
    reasons = [
        f"Shipping would give up {variant_words(own.feature, own.estimate.leader or 0)}, which a "
        "rule keeps for some visitors."
        for own in features
        if own.restricted
    ]
    if personal:
        shown = all(standing.features[name].favourites for name in personal)
        verb = "depends" if shown else "seems to depend"
        reasons.append(
            f"The best choice of {series_text(personal)} {verb} on the visitor, so shipping one "
            f"page would give up about {size(facts.gives_up or 0)} of the {_measure(standing)} "
            "that personalising earns."
        )
    return _advise(facts, "keep", *reasons, _page_text(standing), _retire_text(facts, standing))


def _rethink(facts: Next, standing: Standing, page: Lift) -> Next:
    tested = list(standing.features.values())
    retire = {own.feature.name: names for own in tested if (names := _spent(own))}
    # Visitors who tell a feature's variants apart, for better or worse, would notice a good one.
    tested.sort(key=lambda own: -np.ptp(own.estimate.posterior.mean[own.servable]))
    rework = [own.feature.name for own in tested[: max(1, len(tested) // 2)]]
    facts = replace(facts, retire=retire, rework=rework)
    return _advise(
        facts,
        "rethink",
        f"None of these is likely to beat the original by {size(WORTHWHILE)} or more.",
        f"The best single page's lift is {range_text(page)}." * (page.low != page.high),
        _retire_text(facts, standing),
        f"A new idea is likely to matter most in {series_text(rework)}"
        + ", where the variants differ most." * (len(tested) > 1)
        + "." * (len(tested) == 1),
    )


def _stop(facts: Next, standing: Standing, earned: Lift) -> Next:
    optimize, measure = standing.experiment.definition.optimize, _measure(standing)
    loss = "" if earned.estimate is None else f" ({lift(earned.estimate, 0)})"
    return _advise(
        facts,
        "stop",
        f"It does worse in {measure} than your original page{loss}, and no variant is proven to "
        "beat that. Pause it, and replace the variants that lose.",
        _retire_text(facts, standing),
        f"It is set to optimize {optimize}; set `optimize` to {measure} if that matters more."
        * (optimize != measure),
    )


def _wait(facts: Next, standing: Standing, earned: Lift) -> Next:
    features = standing.features.values()
    if any(own.proven(own.shipped) for own in features):
        reason = "There is a winner, but more traffic may well find a better page."
    elif earned.verdict == "higher":
        reason = "It already earns more than your original page, but no one variant is proven yet."
    else:
        reason = "No variant is proven to beat the original yet."
    waits = {own.feature.name: own.wait for own in features if own.wait and own.hopeful}
    if waits:
        wait: float | None = waits[first := min(waits, key=waits.__getitem__)]
        when = f"At this traffic, an answer for {first} should take {wait_text(waits[first])}."
    else:
        # With no question to time, half as many visitors again make a difference that shows.
        wait = standing.time_for(0.5) if standing.page is not None else None
        when = "" if wait is None else f"Look again in {wait_text(wait)}."
    return _advise(replace(facts, wait=wait, retire={}), "wait", reason, when, _page_text(standing))


def _measure(standing: Standing) -> str:
    return "revenue" if standing.revenue else "conversions"


def _page_text(standing: Standing) -> str:
    if (found := standing.page_lift) is None or found.estimate is None:
        return ""
    changes = [
        f"{variant_words(own.feature, own.shipped)} as the {name}"
        for name, own in standing.features.items()
        if own.shipped != own.feature.control
    ]
    if not changes:
        return "The best single page so far is your original."
    return (
        f"The best single page, with {series_text(changes)}, would bring {about(found.estimate)} "
        f"more {_measure(standing)} than your original, {range_text(found)}."
    )


def _retire_text(facts: Next, standing: Standing) -> str:
    named = []
    for name, variants in facts.retire.items():
        feature = standing.features[name].feature
        named += [f"{variant_words(feature, feature.live[v])} ({name})" for v in variants]
    return f"Retire {series_text(named, most=8)}." if named else ""


def _beaten(own: FeatureStanding) -> list[str]:
    """The variants that are proven worse than the original, unless some visitors may like them."""
    if own.favourites or own.estimate.may_depend > SUSPICION or own.gain >= FORECAST_GAIN:
        return []
    worse = [slot for slot in own.rivals if own.estimate.effects[slot].verdict == "lower"]
    return [own.feature.variants[slot].name for slot in worse]


def _spent(own: FeatureStanding) -> list[str]:
    """Where none is worthwhile: all but the original, the leader and anyone's favourite."""
    kept = {one.variant for one in own.favourites}
    names = [own.feature.variants[slot].name for slot in own.rivals if slot != own.estimate.leader]
    return [name for name in names if name not in kept]
