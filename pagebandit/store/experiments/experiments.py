"""Experiments: their versions, their state, and the history of changes to both."""

from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b
from operator import attrgetter
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.editing.changes import changes
from pagebandit.model.editing.shipping import as_worded_now, edit_of_shipped
from pagebandit.model.experiment.definition import EXPERIMENT_NAME, Definition
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.experiment.revision import revise
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.overlap import overlaps
from pagebandit.store.access import sites
from pagebandit.store.learning import queue
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
_decode = msgspec.json.Decoder(Experiment).decode
State: TypeAlias = Literal[
    "draft", "scheduled", "running", "paused", "shipped", "archived", "ended"
]
UNRELEASED = ("draft", "scheduled")  # the states in which no visitor has seen it yet
# Settings on which a stored outcome depends, so that changing one has all events read again.
_credit_settings = attrgetter(
    "goal",
    "optimize",
    "currency",
    "exchange_rates",
    "outcome_window",
    "attribution_window",
    "wait_for_approval",
    "trust_browser_values",
)


class Entry(Struct, frozen=True):
    """An experiment's current version, and how it is being run."""

    id: int
    state: State
    shipped: bytes | None
    currency: str | None
    revision: int
    created: float
    experiment: Experiment
    started: float | None = None  # when it ceased to be a draft
    salt: str = ""  # tells it from an earlier experiment of the same name

    def state_at(self, now: float) -> State:
        """The states `scheduled` and `ended` are not stored, but follow from the dates."""
        if self.state != "running":
            return self.state
        if now >= self.experiment.ends:
            return "ended"
        return "scheduled" if now < self.experiment.begins else "running"

    def preview_token(self, secret: bytes) -> str:
        """Lets a preview show what is not being served, such as a draft or next week's offer."""
        text = self.experiment.name + self.salt
        return blake2b(text.encode(), digest_size=12, key=secret, person=b"preview").hexdigest()


class Applied(Struct, frozen=True):
    name: str
    version: int
    changes: list[str]
    warnings: list[str] = []


class HistoryEntry(Struct, frozen=True):
    at: float
    author: str
    change: str


async def read(
    source: Database | Connection,
    *,
    names: Sequence[str] | None = None,
    ids: Sequence[int] | None = None,
    sites: Collection[str] | None = None,
) -> list[Entry]:
    """Those with the given names, numbers or sites, or else all, in order of name."""
    entries = []
    for id, state, shipped, currency, revision, created, body, started, salt in await source.fetch(
        SQL["read"], names, ids, None if sites is None else list(sites)
    ):
        experiment = _decode(body)
        shipped = shipped and as_worded_now(experiment, shipped)
        entries.append(
            Entry(id, state, shipped, currency, revision, created, experiment, started, salt)
        )
    return entries


async def named(source: Database | Connection, name: str) -> Entry:
    if EXPERIMENT_NAME.fullmatch(name) and (found := await read(source, names=[name])):
        return found[0]
    raise unknown(name)


def unknown(name: str) -> Refusal:
    return Refusal(f"there is no experiment named {name[:64]!r}", "experiment", 404)


async def locked(connection: Connection, name: str) -> Entry:
    """The experiment, which nobody else can change until this transaction ends."""
    if EXPERIMENT_NAME.fullmatch(name):
        await connection.execute(SQL["lock"], name)
    return await named(connection, name)


async def revisions(database: Database) -> dict[int, int]:
    """Each experiment's revision, by number: enough to tell what must be read again."""
    return {row[0]: row[1] for row in await database.fetch(SQL["revisions"])}


async def versions(
    source: Database | Connection, id: int, wanted: Iterable[int]
) -> dict[int, Experiment]:
    rows = await source.fetch(SQL["versions"], id, list(wanted))
    return {version: _decode(body) for version, body in rows}


async def now(source: Database | Connection) -> float:
    """Postgres's clock, which is the one that counts."""
    return float((await source.fetch(SQL["now"]))[0][0])


async def apply(
    connection: Connection,
    definition: Definition,
    author: str,
    expected_version: int | None = None,
    *,
    draft: bool = False,
) -> Applied:
    """Creates or edits an experiment, within a transaction.

    `expected_version` is the one that was edited, or 0 if the experiment is meant to be new.
    `draft` makes a new experiment a draft. An edit never changes whether it is one.
    """
    name = definition.name
    await sites.create(connection, definition.site)
    await connection.execute(SQL["create"], name, draft)
    await connection.execute(SQL["lock"], name)
    entry = next(iter(await read(connection, names=[name])), None)
    old = entry.experiment if entry else None
    if expected_version not in (None, current := old.version if old else 0):
        raise Refusal(
            f"{name} is at version {current}, not {expected_version}: it was changed meanwhile, "
            "so load it again and redo the edit",
            "version",
            409,
        )
    if old and old.definition.site != definition.site:
        raise Refusal(
            f"the name {name} is taken on the site {old.definition.site}; choose another name, or "
            f"move that experiment with `pagebandit sites move {name} {definition.site}`",
            "site",
            409,
        )
    moment = await now(connection)
    new = revise(old, definition, moment)
    await _check_against_store(connection, entry, definition)
    if said := changes(old, new):
        if draft and entry and entry.started:
            raise Refusal(
                f"{name} has been started, so this edit would reach its visitors; save it "
                "without `draft`, or give the draft a new name",
                "draft",
                409,
            )
        if draft and not entry:
            said.append("keep it as a draft, which counts nothing until it is started")
        if entry and entry.shipped:
            said += edit_of_shipped(entry.experiment, new, entry.shipped, moment)
        id = await _add_version(connection, new, amended=False)
        await note(connection, id, author, said)
        if old and _credit_settings(old.definition) != _credit_settings(definition):
            await queue.revisit_events(connection, id)
    return Applied(name, new.version, said, await _overlaps(connection, definition) if said else [])


async def _overlaps(connection: Connection, definition: Definition) -> list[str]:
    entries, moment = await read(connection, sites=[definition.site]), await now(connection)
    over = ("shipped", "archived", "ended")
    others = [
        entry.experiment.definition for entry in entries if entry.state_at(moment) not in over
    ]
    return [overlap.text for overlap in overlaps(definition, others)]


async def amend(connection: Connection, changed: Experiment) -> None:
    """Stores what an operation has changed in a locked experiment, as its next version."""
    await _add_version(connection, replace(changed, version=changed.version + 1), amended=True)


async def _add_version(connection: Connection, new: Experiment, amended: bool) -> int:
    """Returns the experiment's number."""
    body, definition = msgspec.json.encode(new).decode(), new.definition
    arguments = new.name, new.version, body, definition.currency, definition.site, amended
    return int(await connection.fetchval(SQL["add_version"], *arguments))


async def ancestors(source: Database | Connection, entry: Entry) -> list[Entry]:
    """Those that it starts from, unless they have since been deleted or left its site."""
    definition = entry.experiment.definition
    found = await read(source, names=definition.start_from, sites=[definition.site])
    # A higher number means that the name has passed to a newer experiment.
    return [other for other in found if other.id < entry.id]


async def _check_against_store(
    connection: Connection, entry: Entry | None, definition: Definition
) -> None:
    if (
        entry
        and entry.currency
        and definition.currency not in (None, entry.currency)
        and await connection.fetchval(SQL["has_amounts"], entry.id, definition.trust_browser_values)
    ):
        raise Refusal(
            f"the amounts so far are in {entry.currency}; keep that, or start a new experiment",
            "currency",
        )
    if entry and definition.start_from not in ([], entry.experiment.definition.start_from):
        raise Refusal(
            "only a new experiment can start from others; give it a new name", "start_from"
        )
    if not entry:
        others = await read(connection, names=definition.start_from, sites=[definition.site])
        found = {other.experiment.name for other in others}
        if missing := [name for name in definition.start_from if name not in found]:
            raise Refusal(f"there is no experiment named {missing[0]!r} on this site", "start_from")


async def set_state(
    connection: Connection, id: int, state: State, shipped: bytes | None = None
) -> None:
    await connection.execute(SQL["set_state"], id, state, shipped)


async def note(connection: Connection, id: int, author: str, said: Sequence[str]) -> None:
    await connection.execute(SQL["note"], id, author, said)


async def history(database: Database, id: int, most: int = 200) -> list[HistoryEntry]:
    """The latest changes first."""
    return [HistoryEntry(*row) for row in await database.fetch(SQL["history"], id, most)]
