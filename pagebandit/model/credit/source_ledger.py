"""The counts of an experiment's sources at one step, kept in agreement with their pool."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from pagebandit.model.credit import source_counts
from pagebandit.model.credit.outcomes import Result
from pagebandit.model.credit.source_counts import FEWEST_HITS, SourceCounts
from pagebandit.model.credit.source_evidence import (
    DOUBTED,
    SET_ASIDE,
    SUSPICION_HITS,
    SUSPICION_ODDS,
    SourceFinding,
    Suspect,
)
from pagebandit.model.experiment.definition import DISPLAY, Definition

KEYED, POOL = 0, -1  # in place of a source, whose numbers are above zero
# Whenever the other traffic has grown by this factor, sources that have gone quiet are judged
# again, since there is more to compare them with.
GROWTH = 1.2


class Judgement(NamedTuple):
    source: int
    state: Literal["set_aside", "doubted"]
    finding: SourceFinding


def judged_events(result: Result | None, definition: Definition) -> list[str]:
    """A conversion with a value that a key has vouched for was paid, so it is never evidence."""
    if result is None:
        return []
    paid = result.value > 0 and not definition.trust_browser_values
    guarded = [event for event in result.events if event in definition.guardrails]
    return [DISPLAY, *[definition.goal] * (result.converted and not paid), *guarded]


class SourceLedger:
    def __init__(self, counts: dict[int, SourceCounts]) -> None:
        """`counts` must have `KEYED`, `POOL` and each source that is used, if they are stored."""
        self.counts = counts
        self._pool, self._keyed = counts.setdefault(POOL, {}), counts.setdefault(KEYED, {})

    def add(self, news: Mapping[int, SourceCounts]) -> bool:
        """Returns whether all sources are due to be judged again."""
        before = self._size()
        for source, more in news.items():
            counts = self.remove(source) if source != KEYED else self._keyed
            source_counts.add(counts, more)
            if source != KEYED:
                self.counts[source] = counts
                source_counts.add(self._pool, counts, source_counts.weight(counts))
        return self._size() > before

    def remove(self, source: int) -> SourceCounts:
        if counts := self.counts.pop(source, {}):
            source_counts.add(self._pool, counts, -source_counts.weight(counts))
        return counts

    def _size(self) -> int:
        visits = source_counts.decided(self._pool) + source_counts.decided(self._keyed)
        return int(math.log(max(visits, 1), GROWTH))

    def judge(self, sources: Iterable[int], definition: Definition) -> Iterator[Judgement]:
        events = dict.fromkeys([definition.goal, *definition.guardrails, DISPLAY])
        for source, suspect in self._suspects(sources, FEWEST_HITS):
            if finding := suspect.finding(events, SET_ASIDE):
                yield Judgement(source, "set_aside", finding)
            elif finding := suspect.finding(events, DOUBTED):
                yield Judgement(source, "doubted", finding)

    def suspected(self, sources: Iterable[int], event: str) -> list[SourceCounts]:
        """Those that have begun to look as if they made this event up."""
        return [
            self.counts[source]
            for source, suspect in self._suspects(sources, SUSPICION_HITS)
            if suspect.finding([event], SET_ASIDE, SUSPICION_ODDS, SUSPICION_HITS)
        ]

    def _suspects(self, sources: Iterable[int], fewest_hits: int) -> Iterator[tuple[int, Suspect]]:
        for source in sources:
            if source > KEYED and source_counts.most_hits(self.counts[source]) >= fewest_hits:
                yield source, Suspect(self.counts[source], self._pool, self._keyed)
