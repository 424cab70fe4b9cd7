"""Server, postback and read keys. Only their hashes are kept, so a key is shown once."""

import asyncio
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from pagebandit.model.experiment.section import check_name
from pagebandit.model.refusal import Refusal
from pagebandit.model.web.networks import network_of
from pagebandit.model.web.postbacks import check_mapping
from pagebandit.store.access import sites
from pagebandit.store.access.tokens import new_token, token_hash
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
POLL_SECONDS = 0.25  # how often workers look for changed keys
HINT = 8  # characters of a key that are kept, by which its holder can recognise it


class NewKey(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(description="Who holds it, such as the network's name.")]
    kind: Literal["server", "postback", "read"] = "server"
    parameters: Annotated[dict[str, str], Meta(description='As in {"visit": "s1"}.')] = {}
    statuses: Annotated[dict[str, str], Meta(description='As in {"1": "approved"}.')] = {}
    site: Annotated[str | None, Meta(description="Limits it to one site.")] = None
    network: Annotated[str | None, Meta(description="A preset, such as tune or awin.")] = None


class Key(NewKey, frozen=True, kw_only=True):
    id: int
    hint: str  # its first characters
    created: float
    revoked: float | None


class Issued(Key, frozen=True, kw_only=True):
    key: str


async def create(database: Database, new: NewKey) -> Issued:
    check_name(new.name, "name")
    for word in new.statuses:
        check_name(word, "statuses")
    check_mapping(new.parameters, new.statuses)
    if new.kind != "postback" and (new.parameters or new.statuses or new.network):
        raise Refusal("only a postback key has a network, parameters and statuses", "kind")
    if new.site is not None:
        await sites.check_exists(database, new.site)
    network = network_of(new.network, new.name) if new.kind == "postback" else None
    key = f"pb{new.kind[0]}_{new_token()}"
    maps = [msgspec.json.encode(names).decode() for names in (new.parameters, new.statuses)]
    id = await database.value(
        SQL["create"], token_hash(key), new.name, new.kind, key[:HINT], *maps, new.site, network
    )
    return Issued(**asdict(await _once_in_force(database, id)), key=key)


async def revoke(database: Database, id: int) -> Key:
    id = id if 0 < id < 2**31 else 0
    await database.fetch(SQL["revoke"], id)
    return await _once_in_force(database, id)


async def listed(database: Database) -> list[Key]:
    return list((await by_hash(database)).values())


async def by_hash(database: Database, id: int | None = None) -> dict[bytes, Key]:
    rows = await database.fetch(SQL["read"], id)
    return {hash: msgspec.json.decode(body, type=Key) for hash, body in rows}


async def changes(database: Database) -> int:
    """A number that differs whenever a key has been made, revoked or deleted."""
    return hash(tuple((await database.fetch(SQL["changes"]))[0]))


async def _once_in_force(database: Database, id: int) -> Key:
    """Waits until every worker has seen the change, so that the caller can rely on it."""
    for key in (await by_hash(database, id)).values():
        await asyncio.sleep(2 * POLL_SECONDS)
        return key
    raise unknown()


def unknown() -> Refusal:
    return Refusal("no key has this number; see `pagebandit keys list`", "id", 404)
