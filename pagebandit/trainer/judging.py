"""Judges the sources of a counting round, before the tallies or the learners take it in."""

from collections import defaultdict

from msgspec import Struct

from pagebandit.model.credit.source_counts import (
    DECIDED,
    IN_HOLDOUT,
    SourceCounts,
    Split,
    cells_of,
    note,
)
from pagebandit.model.credit.source_ledger import KEYED, POOL, Judgement, judged_events
from pagebandit.model.experiment.groups import HOLDOUT
from pagebandit.model.stats import events
from pagebandit.model.stats.tally import Tally
from pagebandit.store.experiments import experiments
from pagebandit.store.experiments.experiments import Entry
from pagebandit.store.learning import sources
from pagebandit.store.learning.queue import StoredVisit
from pagebandit.store.postgres.database import Connection, Database
from pagebandit.trainer.intake import Intake

# A guardrail does not pause while suspected sources have sent over this share of its events. Real
# harm soon outgrows them, since a source is set aside after about ten events, or else cleared.
MOST_SUSPECTED = 0.1


class Hearing(Struct, frozen=True):
    entry: Entry
    counts: dict[int, dict[int, SourceCounts]]  # by step and source: those that the round changed
    judgements: list[Judgement]  # those that are new

    @property
    def set_aside(self) -> set[int]:
        return {found.source for found in self.judgements if found.state == "set_aside"}

    async def commit(self, connection: Connection) -> None:
        for step, counts in self.counts.items():
            await sources.save(connection, self.entry.id, step, counts)
        await self._record(connection)

    async def withdraw(self, database: Database, connection: Connection) -> None:
        """In place of `commit`: takes the sources that are set aside out of the stored counts."""
        id, guilty = self.entry.id, self.set_aside
        for step in range(self.entry.experiment.step_count):
            ledger = await sources.ledger(database, id, step, guilty)
            for source in guilty:
                ledger.remove(source)
            await sources.save(connection, id, step, ledger.counts)
        await sources.remove(connection, id, guilty)
        await self._record(connection)

    async def _record(self, connection: Connection) -> None:
        """Stores the verdicts, and tells the history of each source that is set aside."""
        for source, state, finding in self.judgements:
            evidence = finding.text(self.entry.experiment)
            number = await sources.record(connection, self.entry.id, source, state, evidence)
            if state == "set_aside":
                said = f"exclusion {number}: set source {source} aside. {evidence}"
                await experiments.note(connection, self.entry.id, "trainer", [said])


async def hear(database: Database, intake: Intake) -> Hearing:
    """Reads and judges, and writes nothing."""
    entry, counts, judgements = intake.entry, {}, list[Judgement]()
    for step, news in _news(intake).items():
        ledger = await sources.ledger(database, entry.id, step, news)
        due = ledger.add(news)
        changed = {*news, POOL} if news.keys() - {KEYED} else news.keys()
        counts[step] = {source: ledger.counts[source] for source in changed}
        if due:
            ledger.counts = await sources.notable(database, entry.id, step) | ledger.counts
        judgements += ledger.judge(ledger.counts, entry.experiment.definition)
    known = await sources.verdicts(database, entry.id) if judgements else {}
    # In a funnel a source may have a judgement at each step, of which the gravest comes last.
    gravest = {j.source: j for j in sorted(judgements, key=lambda j: j.state == "set_aside")}
    new = [j for j in gravest.values() if known.get(j.source) not in ("kept", j.state)]
    return Hearing(entry, counts, new)


def _news(intake: Intake) -> dict[int, dict[int, SourceCounts]]:
    """What the round adds to the counts, by step and source."""
    news: dict[int, dict[int, SourceCounts]] = defaultdict(lambda: defaultdict(dict))
    definition, alike = intake.entry.experiment.definition, defaultdict[_Key, int](int)

    def key(visit: StoredVisit, event: str) -> _Key:
        return visit.step, visit.source or KEYED, visit.page, visit.group == HOLDOUT, event

    for visit in intake.arrived:
        if not (visit.alias_of or intake.exclusions.reason(visit.source, visit.seen)):
            alike[key(visit, DECIDED)] += 1
    for change in intake.changes:
        for outcome, sign in (change.before, -1), (change.after, 1):
            for event in judged_events(outcome.visit, definition):
                alike[key(change.visit, event)] += sign
    for (step, source, page, holdout, event), count in alike.items():
        if count:
            note(news[step][source], event, cells_of(page, holdout), count)
    return news


_Key = tuple[int, int, bytes, bool, str]  # step, source, page, whether in the holdout, event


async def in_question(database: Database, entry: Entry, traffic: Tally, event: str) -> bool:
    """Whether a guardrail's breach may be the work of sources that are too new to be judged."""
    experiment, suspected = entry.experiment, 0.0
    in_holdout = experiment.definition.guardrails[event].worse == "fewer"
    known = await sources.verdicts(database, entry.id)
    for step in range(experiment.step_count):
        notable = await sources.notable(database, entry.id, step)
        ledger = await sources.ledger(database, entry.id, step, ())
        ledger.counts |= notable
        untrusted = [source for source in notable if known.get(source) != "kept"]
        for counts in ledger.suspected(untrusted, event):
            suspected += Split(event, IN_HOLDOUT, outside=not in_holdout).rates(counts)[0].hits
    return suspected > MOST_SUSPECTED * events.visitors_with(traffic, event, experiment, in_holdout)
