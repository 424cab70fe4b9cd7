"""For each feature, a sentence to repeat: what won, for whom, or how long it will take to know."""

import re

from pagebandit.model.advice.standing import FeatureStanding, Standing
from pagebandit.model.editing.phrases import LONGEST_QUOTE, quoted
from pagebandit.model.experiment.experiment import Feature
from pagebandit.model.formatting import duration_text, lift, series_text, size
from pagebandit.model.stats.report import Answer, AnswerStatus, Lift
from pagebandit.model.times import DAY, HOUR

CLEAR_LEAD = 0.8  # Below this chance of being best, the runner-up is named too.
# A gain from personalising that only the model's forecast speaks for is mentioned from this size.
# Where nothing depends on the visitor, the forecast seldom gets there.
FORECAST_GAIN = 0.05
MOST_VISITORS = 0.9  # Where favourites cover fewer, the others are mentioned.
LONGEST_WAIT = 183 * DAY  # that is worth a figure
# Words that a visitor reads, as opposed to a colour, an address or a file's name.
WORDS = re.compile(r"(?!#[0-9a-fA-F]{3,8}$|\S*[/.(]\w\S*$)(?=.*\w).+", re.DOTALL)


def variant_words(feature: Feature, slot: int) -> str:
    """A variant as a reader knows it: by its own text if that is only its own, or else by name."""
    if slot == feature.control:
        return "the original"
    values = [variant.value for variant in feature.variants]
    texts = [value.get("text") if isinstance(value, dict) else value for value in values]
    text = texts[slot]
    own = isinstance(text, str) and WORDS.fullmatch(text[:LONGEST_QUOTE]) and texts.count(text) == 1
    return quoted(str(text) if own else feature.variants[slot].name)


def range_text(found: Lift) -> str:
    """Such as "between 7% and 30%". The ends have signs only if they lie on both sides of zero."""
    ends = [found.low or 0.0, found.high or 0.0]
    if ends[0] * ends[1] > 0:
        return "between {} and {}".format(*map(size, sorted(ends, key=abs)))
    return "between {} and {}".format(*(lift(end, 0) for end in ends))


def about(change: float | None) -> str:
    return f"about {size(change)}" if abs(change or 0) >= 0.01 else "less than 1%"


def wait_text(seconds: float) -> str:
    if seconds > LONGEST_WAIT:
        return "over half a year"
    return f"about {duration_text(seconds)}" if seconds >= HOUR else "less than an hour"


def answers(standing: Standing, everyone: Standing | None = None) -> dict[str, Answer]:
    """`everyone` is given where `standing` is of one segment only."""
    found = {}
    for name, own in standing.features.items():
        status, text = _answer(own, " in revenue" * standing.revenue)
        leader = own.estimate.leader
        if leader is not None and status != "depends":
            text += _caveats(own, leader)
        if everyone and leader is not None and status not in ("winner", "original"):
            text += _beside_everyone(own, everyone.features[name])
        found[name] = Answer(
            status=status,
            text=text[0].upper() + text[1:],
            leader=None if leader is None else own.feature.variants[leader].name,
            wait=own.wait if status == "open" else None,
            favourites=own.favourites,
        )
    return found


def _answer(own: FeatureStanding, measure: str) -> tuple[AnswerStatus, str]:
    feature, estimate, leader = own.feature, own.estimate, own.estimate.leader
    if not own.rivals and leader in (None, feature.control):
        return "alike", "Only the original is being shown, so there is nothing to compare."
    if own.favourites:
        return "depends", _dependence(own, measure)
    rival = own.question.rival if leader == feature.control else leader
    effect = None if rival is None else estimate.effects[rival]
    if leader is None or rival is None or effect is None or effect.estimate is None:
        return "early", f"Too early to say: {_missing(own)}."
    words, between = variant_words(feature, rival), range_text(effect)
    gap = about(effect.estimate)
    if own.proven(leader):
        text = f"{words} beats the original{measure} by {gap}, {between}."
        return "winner", text + _runner_up(own, leader)
    if all(estimate.effects[slot].verdict == "lower" for slot in own.rivals):
        behind = f"{words}, is {gap} behind it, {between}"
        return "original", f"The original wins{measure}. Its nearest rival, {behind}."
    if leader == feature.control:
        text = f"The original leads{measure}, with {words} {gap} behind"
    else:
        text = f"{words} leads the original{measure} by {gap}"
    unclear = effect.verdict == "unclear"
    text += f", but the truth may be anywhere {between}." if unclear else f", {between}."
    for verdict, said in ("higher", "better"), ("lower", "worse"):
        slots = [slot for slot in own.rivals if estimate.effects[slot].verdict == verdict]
        if names := [variant_words(feature, slot) for slot in slots if slot != rival]:
            text += f" Proven {said} than the original: {series_text(names)}."
    if own.measured and not (own.hopeful or any(map(own.proven, own.rivals))):
        return "alike", f"No variant is likely to be much better than the original. {text}"
    if own.wait is None:
        return "open", f"{text} It needs more visitors."
    return "open", f"{text} At this traffic, an answer should take {wait_text(own.wait)}."


def _missing(own: FeatureStanding) -> str:
    reasons = [own.estimate.effects[slot].reason for slot in own.rivals]
    return next(filter(None, reasons), "too few conversions so far")


def _runner_up(own: FeatureStanding, leader: int) -> str:
    chances = own.estimate.chances
    others = [slot for slot in own.rivals if slot != leader]
    if not others or chances[leader] >= CLEAR_LEAD:
        return ""
    return f" {variant_words(own.feature, max(others, key=chances.__getitem__))} may be as good."


def _dependence(own: FeatureStanding, measure: str) -> str:
    feature = own.feature
    parts = [
        f"{variant_words(feature, feature.live[one.variant])} "
        f"{'where' if one.conditions else 'for'} {one.who}"
        for one in own.favourites
    ]
    text = f"It depends on the visitor. What does best{measure}: {'; '.join(parts)}."
    if sum(one.share for one in own.favourites) < MOST_VISITORS:
        text += " For the others it is not clear yet."
    text += f" If all had to see one, it would be {variant_words(feature, own.shipped)}"
    return (
        text + f"; choosing for each earns about {size(own.gain)} more." if own.gain else text + "."
    )


def _caveats(own: FeatureStanding, leader: int) -> str:
    text = ""
    if own.shipped != leader:
        kept, instead = (variant_words(own.feature, slot) for slot in (leader, own.shipped))
        text += f" A rule keeps {kept} off a page for everyone, so the best page has {instead}."
    if own.gain >= FORECAST_GAIN:
        text += (
            " It seems to depend on the visitor too: choosing for each is expected to earn about "
            f"{size(own.gain)} more. Explanations can show for whom."
        )
    return text


def _beside_everyone(own: FeatureStanding, everyone: FeatureStanding) -> str:
    """A segment has few visits, so chance alone often gives it another leader."""
    if everyone.favourites or everyone.estimate.leader in (None, own.estimate.leader):
        return ""
    return " These visitors are not shown to differ from the rest, so go by the result for all."
