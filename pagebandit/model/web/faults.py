"""Mistakes in a site's or a network's setup, which show only once traffic flows."""

from collections import Counter
from collections.abc import Iterator

from pagebandit.model.experiment.targeting import allows_origin
from pagebandit.model.formatting import count_text, percent
from pagebandit.model.stats.report import Fault
from pagebandit.model.stats.script_errors import ErrorCounts, far_more_errors
from pagebandit.model.web.sightings import RECENT, SightingKind, Sightings, variant_subjects

# A selector that also matched this shortly before it was last missed is on some pages only.
LATELY = 3600.0


def faults_of(seen: Sightings, now: float) -> list[Fault]:
    """Those of the last week that the experiment, as it is now, still has. The commonest first."""
    since = now - RECENT
    faults = [*_selectors(seen, since), *_variants(seen, since), *_callers(seen, since)]
    return sorted(faults, key=lambda fault: (-fault.count, fault.kind, fault.subject))


def old_tag_fault(seen: Sightings, now: float) -> Fault | None:
    """It harms no result, so the report leaves it to Setup and `doctor`."""
    for _, count, last in _totals(seen, "old_tag", now - RECENT):
        if last > seen.last("tag"):
            advice = (
                f"An old tag, with `?experiment={seen.experiment.name}`, ran on {_loads(count)}. "
                "It blocks the page while it loads, and for as long as the service hangs. Replace "
                "it with the site's tag."
            )
            return Fault("old_tag", seen.experiment.name, count, last, advice)
    return None


def _totals(seen: Sightings, kind: SightingKind, since: float) -> list[tuple[str, int, float]]:
    """Each subject, with its count and its last time."""
    counts: Counter[str] = Counter()
    for row in seen.of(kind, since):
        counts[row.subject] += row.count
    return [(subject, count, seen.last(kind, subject)) for subject, count in counts.items()]


def _loads(count: int) -> str:
    return count_text(count, "page load")


def _selectors(seen: Sightings, since: float) -> Iterator[Fault]:
    definition = seen.experiment.definition
    features = {definition.selector_of(name) for name in definition.features}
    goals = {goal.click or goal.submit for goal in definition.goals}
    for selector, count, last in _totals(seen, "missing", since):
        found = seen.last("found", selector)
        if selector in features and found < last - LATELY:
            advice = (
                f"The selector `{selector}` matched nothing on {_loads(count)}. Correct it, or "
                "list the pages that have it under `paths`."
            )
            yield Fault("selector", selector, count, last, advice)
        elif selector in goals and selector not in features and found < since:
            advice = (
                f"The goal's selector `{selector}` matched nothing on {_loads(count)}, and nobody "
                "has reached it. Correct it, unless it is on a later page."
            )
            yield Fault("goal", selector, count, last, advice)


def _variants(seen: Sightings, since: float) -> Iterator[Fault]:
    names = variant_subjects(seen.experiment)
    for subject, count, last in _totals(seen, "failed", since):
        if subject in names:
            feature, variant = names[subject]
            advice = (
                f"The variant {variant} of {feature} could not be applied on {_loads(count)}, "
                "which were not counted. Check its value in a preview: a style must be valid CSS, "
                "and a page with Trusted Types takes no `html`."
            )
            yield Fault("variant", f"{feature}={variant}", count, last, advice)
    shown, threw = (
        {(row.subject, row.day): row.count for row in seen.of(kind, since)}
        for kind in ("shown", "threw")
    )
    days = {day for _, day in shown}
    for subject, count, last in _totals(seen, "threw", since):
        if subject not in names:
            continue
        feature, variant = names[subject]
        others = [other for other, name in names.items() if name[0] == feature and other != subject]
        counts = [
            ErrorCounts(
                shown.get((subject, day), 0),
                threw.get((subject, day), 0),
                sum(shown.get((other, day), 0) for other in others),
                sum(threw.get((other, day), 0) for other in others),
            )
            for day in days
        ]
        if far_more_errors(counts):
            ours = min(1, count / sum(day.shown for day in counts))
            theirs = sum(d.others_threw for d in counts) / sum(d.others_shown for d in counts)
            advice = (
                f"The page had script errors for {percent(ours)} of the visitors who saw the "
                f"variant {variant} of {feature}, and for {percent(theirs)} of the others. Open "
                "its preview with the browser's console."
            )
            yield Fault("errors", f"{feature}={variant}", count, last, advice)


def _callers(seen: Sightings, since: float) -> Iterator[Fault]:
    for origin, count, last in _totals(seen, "origin", since):
        if not allows_origin(seen.experiment.definition.origins, origin):
            advice = (
                f"The tag was refused on {_loads(count)} from {origin}. If that is your page, add "
                "it to `origins`."
            )
            yield Fault("origin", origin, count, last, advice)
    for other, count, last in _totals(seen, "overlap", since):
        advice = (
            f"{other} changes one of this experiment's elements too. On {_loads(count)} the "
            "visitor was in that one, and so was kept out of this one."
        )
        yield Fault("overlap", other, count, last, advice)
    for parameter, count, last in _totals(seen, "macro", since):
        advice = (
            f"{count:,} postbacks were refused because `{parameter}` held a macro that the network "
            "did not expand. Use the network's own name for it in the postback URL."
        )
        yield Fault("macro", parameter, count, last, advice)
