"""Where each site's news goes, and through which mail server."""

from msgspec import Struct

from pagebandit.model.news.destinations import (
    Destination,
    Kind,
    MailServer,
    NewDestination,
    kind_of,
    mail_account,
    shown,
)
from pagebandit.model.news.stories import next_digest
from pagebandit.model.refusal import Refusal
from pagebandit.store.access import sites
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


class Receiver(Struct, frozen=True):
    """All that it takes to send something to a destination."""

    kind: Kind
    address: str
    mail: MailServer | None = None


async def add(database: Database, new: NewDestination) -> Destination:
    kind = kind_of(address := new.address.strip(), new.kind)
    await sites.check_exists(database, new.site)
    if kind == "email" and not await mail_server(database):
        problem = "e-mail needs a mail server; name yours first, with `pagebandit news smtp`"
        raise Refusal(problem, "address")
    due = next_digest(await experiments.now(database))
    return await numbered(database, await database.value(SQL["add"], new.site, kind, address, due))


async def listed(database: Database, id: int | None = None) -> list[Destination]:
    return [
        Destination(id, site, kind, shown(address), sent, error)
        for id, site, kind, address, sent, error in await database.fetch(SQL["read"], id)
    ]


async def numbered(database: Database, id: int) -> Destination:
    if 0 < id < 2**31 and (found := await listed(database, id)):
        return found[0]
    raise unknown()


def unknown() -> Refusal:
    return Refusal("no destination has this number; see `pagebandit news list`", "id", 404)


async def receiver(database: Database, id: int) -> Receiver | None:
    for row in await database.fetch(SQL["read"], id):
        mail = await mail_server(database) if row["kind"] == "email" else None
        return Receiver(row["kind"], row["address"], mail)
    return None


async def remove(database: Database, id: int) -> str:
    found = await numbered(database, id)
    await database.fetch(SQL["remove"], id)
    return f"news of the site {found.site} no longer goes to {found.shown}"


async def note(database: Database, id: int, error: str | None) -> None:
    """Records how the latest attempt ended."""
    await database.fetch(SQL["note"], id, error)


async def mail_server(database: Database) -> MailServer | None:
    rows = await database.fetch(SQL["mail_server"])
    return MailServer(*rows[0]) if rows else None


async def set_mail_server(database: Database, server: MailServer) -> str:
    account = mail_account(server)
    await database.fetch(SQL["set_mail_server"], server.url, server.sender)
    return f"mail goes through {account.host}:{account.port}, from {server.sender}"
