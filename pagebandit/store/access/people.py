"""People, and the role that each has on each of their sites."""

import unicodedata
from typing import Literal, TypeAlias

from msgspec import Struct

from pagebandit.model.experiment.section import check_name
from pagebandit.model.refusal import Refusal
from pagebandit.store.access import sites
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
Role: TypeAlias = Literal["viewer", "editor", "admin"]
# The history gives these as the authors of changes that no person made.
RESERVED = ("dashboard", "admin api", "command line", "trainer", "guardrail")


class Account(Struct, frozen=True):
    id: int
    name: str
    password: str  # its hash


class Member(Struct, frozen=True):
    """Someone who has a role on a site, or has been invited to one."""

    name: str
    site: str
    role: Role
    invited_until: float | None  # when their link expires; null once they have joined


def folded(name: str) -> str:
    """Names that differ only in case or in how their letters are encoded are one name."""
    return unicodedata.normalize("NFKC", "".join(filter(str.isprintable, name))).casefold().strip()


def check_person_name(name: str) -> None:
    check_name(name, "name")
    if folded(name) in RESERVED:
        raise Refusal("that name is taken", "name", 409)


async def find(source: Database | Connection, name: str) -> Account | None:
    return next((Account(*row) for row in await source.fetch(SQL["find"], folded(name))), None)


async def named(source: Database | Connection, name: str) -> Account:
    if account := await find(source, name):
        return account
    raise _unknown(name)


def _unknown(name: str) -> Refusal:
    return Refusal(f"there is nobody named {name[:64]!r} who has joined", "name", 404)


async def exist(database: Database) -> bool:
    return bool(await database.value(SQL["exist"]))


async def members(database: Database, site: str | None) -> list[Member]:
    """Those of one site, or else of all."""
    if site is not None:
        await sites.check_exists(database, site)
    return [Member(*row) for row in await database.fetch(SQL["members"], site)]


async def create(connection: Connection, name: str, password_hash: str) -> Account:
    check_person_name(name)
    if not (id := await connection.fetchval(SQL["create"], name, folded(name), password_hash)):
        raise Refusal("that name is taken", "name", 409)
    return Account(id, name, password_hash)


async def grant(connection: Connection, person: int, site: str, role: Role) -> None:
    await connection.execute(SQL["grant"], person, site, role)
    await _tidy(connection)


async def set_role(database: Database, name: str, site: str, role: Role, *, add: bool) -> str:
    """Only with `add` may the person come from another site."""
    async with database.transaction() as connection:
        await sites.check_exists(connection, site)
        account = await named(connection, name)
        if not (await connection.fetch(SQL["lock_membership"], account.id, site) or add):
            raise _unknown(name)
        await grant(connection, account.id, site, role)
    return f"{account.name} is now {'a' if role == 'viewer' else 'an'} {role} of {site}"


async def remove(database: Database, name: str, site: str | None) -> str:
    """Takes a person and their invitation off one site, or else off all."""
    async with database.transaction() as connection:
        if not (left := await connection.fetch(SQL["remove"], folded(name), site)):
            raise _unknown(name)
        await _tidy(connection)
    return f"removed {name} from {', '.join(row['site'] for row in left)}"


async def _tidy(connection: Connection) -> None:
    await connection.execute(SQL["withdraw_invitations"])
    await delete_those_without_a_site(connection)


async def delete_those_without_a_site(connection: Connection) -> None:
    """Their sessions end with them, and their names can be used again."""
    await connection.execute(SQL["delete_those_without_a_site"])
