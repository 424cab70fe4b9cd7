"""Which event names and segments are tallied, and which others have become too common to omit."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from pagebandit.model.credit.outcomes import ABSENT, QUIET
from pagebandit.model.stats import events, lift, segments
from pagebandit.model.stats.heavy_hitters import HeavyHitters
from pagebandit.model.stats.segments import EVERYONE
from pagebandit.model.stats.tally import VISITS
from pagebandit.model.stats.tallying import ALL_TIME, Part, Place
from pagebandit.store.learning import tallies
from pagebandit.store.postgres.database import Database
from pagebandit.trainer.intake import Change, Intake, contexts_of


class Tallied(Struct, frozen=True):
    segments: set[str]  # their keys
    events: set[str]


class Latecomers:
    """One experiment's untallied names and values. A restart forgets their counts, which only
    delays a place."""

    def __init__(self, database: Database, experiment: int) -> None:
        self._database, self._id = database, experiment
        self._names = HeavyHitters(events.MOST_NAMES)
        self._values = defaultdict[int, HeavyHitters](lambda: HeavyHitters(segments.MOST_VALUES))

    async def choose(self, intake: Intake, settled: bool) -> tuple[Tallied, Tallied]:
        """What is tallied as usual in this round, and what gets a place and needs its past too."""
        known = await tallies.segments(self._database, self._id)
        usual, late = await self._event_names(intake, settled)
        values = set() if settled else await self._segments(intake, known)
        return Tallied(known, usual), Tallied(values, late)

    async def _event_names(self, intake: Intake, settled: bool) -> tuple[set[str], set[str]]:
        eventful = [c for c in intake.changes if c.before is not ABSENT or c.after is not QUIET]
        gained = [name for change in eventful for name in _new_names(change)]
        if not gained and not any(c.before.visitor and c.before.visitor.events for c in eventful):
            return set(), set()
        sizes = await self._event_sizes()
        if settled:
            return set(sizes), set()
        guarded = intake.entry.experiment.definition.guardrails.keys()
        room = max(0, events.MOST_NAMES - len(sizes.keys() - guarded))
        fresh = {name: n for name, n in Counter(gained).most_common() if name not in sizes}
        first = [name for name in fresh if name not in guarded][:room]
        sizes |= {name: fresh[name] for name in first}
        # A guardrail always gets a place, but its event may have been refused one before.
        late = fresh.keys() & guarded
        if self._names.add(name for name in gained if name not in sizes and name not in late):
            late |= set(self._names.winners(sizes.values())) - sizes.keys()
        return set(sizes), late

    async def _event_sizes(self) -> dict[str, float]:
        whole = Place(Part.TRAFFIC, EVERYONE, ALL_TIME)
        return events.sizes((await tallies.at(self._database, self._id, [whole])).get(whole, {}))

    async def _segments(self, intake: Intake, known: set[str]) -> set[str]:
        _, slots = segments.slots(intake.entry.experiment)
        holders = {slot: segments.of_field(slot, known) for slot in slots}
        full = [slot for slot in slots if len(holders[slot]) >= segments.MOST_VALUES]
        if not full:
            return set()
        new = [c.visit for c in intake.changes if c.after.visit and not c.before.visit]
        contexts, late = contexts_of(new), set[str]()
        for slot in full:
            values = [c[slot] for c in contexts if slot < len(c) and c[slot] is not None]
            keys = (segments.value_key(slot, value) for value in values)
            if self._values[slot].add(key for key in keys if key not in known):
                late.update(self._values[slot].winners(await self._segment_sizes(holders[slot])))
        return late - known

    async def _segment_sizes(self, keys: Sequence[str]) -> list[float]:
        places = [Place(Part.TRAFFIC, key, ALL_TIME) for key in keys]
        found = await tallies.at(self._database, self._id, places)
        return [sum(sums[VISITS] for sums in lift.arms(t).values()) for t in found.values()]


def _new_names(change: Change) -> set[str]:
    before, after = change.before.visitor, change.after.visitor
    return set(after.events if after else ()).difference(before.events if before else ())
