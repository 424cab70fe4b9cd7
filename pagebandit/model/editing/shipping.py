"""A shipped page is one that everyone can be shown, and it stays so through every edit."""

from collections.abc import Mapping

from pagebandit.model.editing.phrases import rule_text, variant_text
from pagebandit.model.experiment.definition import Rule
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.refusal import Refusal
from pagebandit.model.times import parse_moment


def shipped_names(experiment: Experiment, shipped: bytes) -> dict[str, str]:
    """The stored page's variant names, by feature. A slot keeps its name for life."""
    shown = experiment.variants(experiment.pages([shipped])[0])
    return {feature: variant.name for feature, variant in shown.items()}


def as_worded_now(experiment: Experiment, shipped: bytes) -> bytes:
    """A variant is shipped by name, so the page follows it to the slot of its latest value."""
    page = experiment.control.copy()
    for feature, name in shipped_names(experiment, shipped).items():
        slot = experiment.live_features[feature]
        page[slot] = experiment.features[slot].live.get(name, page[slot])
    return page.tobytes()


def rule_against(experiment: Experiment, names: Mapping[str, str], now: float) -> str | None:
    """In words, a rule that keeps this page from some visitors, now or later."""
    against = (rule for rule in experiment.definition.rules if _bars(rule, names, now))
    return next(map(rule_text, against), None)


def _bars(rule: Rule, names: Mapping[str, str], now: float) -> bool:
    if rule.forbid:
        return all(
            names[feature] in ([listed] if isinstance(listed, str) else listed)
            for feature, listed in rule.forbid.items()
        )
    limited = rule.only or rule.until or (rule.start and parse_moment(rule.start) > now)
    return bool(limited) and any(names[f] == name for f, name in (rule.variant or {}).items())


def check_shippable(experiment: Experiment, page: bytes, now: float) -> None:
    if rule := rule_against(experiment, shipped_names(experiment, page), now):
        raise Refusal(
            f"a shipped page is shown to everyone, but a rule says: {rule}. Choose another "
            "variant, or remove the rule first",
            "variants",
        )


def check_as_seen(seen: Experiment, current: Experiment, page: bytes) -> None:
    """Refuses to ship a variant whose value is not the one that the person had before them."""
    for feature, variant in current.variants(page).items():
        section = seen.definition.features.get(feature)
        if section and section.variants.get(variant.name, variant.value) != variant.value:
            was = section.variants[variant.name]
            raise Refusal(
                f"{feature}.{variant.name} has changed from {variant_text(was, variant.value)} to "
                f"{variant_text(variant.value, was)} since you opened this. Load it again to ship "
                "what it is now",
                "version",
                409,
            )


def edit_of_shipped(old: Experiment, new: Experiment, shipped: bytes, now: float) -> list[str]:
    """Says what an edit changes for the visitors of a shipped page, or refuses it."""
    names = shipped_names(new, shipped)
    for feature, name in names.items():
        if feature in old.live_features and name not in new.definition.features[feature].variants:
            raise Refusal(
                f"{name!r} is on the shipped page, which everyone sees. Ship another page or "
                "resume the experiment before you remove it",
                f"features.{feature}.variants",
                409,
            )
    page = as_worded_now(new, shipped)
    if rule := rule_against(new, shipped_names(new, page), now):
        raise Refusal(
            f"this would keep the shipped page from some visitors: {rule}. Ship another page or "
            "resume the experiment first",
            "rules",
            409,
        )
    before = old.variants(shipped)
    return [
        f"show everyone the new {feature}.{variant.name} at once, as it is on the shipped page"
        for feature, variant in new.variants(page).items()
        if feature in before and variant.value != before[feature].value
    ]
