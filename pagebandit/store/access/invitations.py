"""Invitations: links that each give one person a role on one site.

An invitation never touches an existing account. Whoever opens it either chooses a new name and
password or gives those that they have, so one site's admin gains no hold on another site's people.
"""

from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.store.access import passwords, people, sign_ins, sites
from pagebandit.store.access.people import Member, Role
from pagebandit.store.access.tokens import new_token, token_hash
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
LASTS = 7 * DAY


async def create(
    database: Database, name: str, site: str, role: Role, inviter: int | None = None
) -> str:
    """Returns the link's token. An earlier link for this name on this site stops working."""
    people.check_person_name(name)
    await sites.check_exists(database, site)
    token = new_token()
    row = token_hash(token), site, role, name, people.folded(name), inviter, LASTS
    await database.fetch(SQL["create"], *row)
    return token


async def read(source: Database | Connection, token: str) -> Member:
    for row in await source.fetch(SQL["read"], token_hash(token)):
        return Member(*row)
    raise Refusal("this invitation has expired or has been used; ask for a new one", None, 404)


async def accept(database: Database, token: str, name: str, password: str) -> str:
    """Uses the invitation up, and returns the token of the person's new session."""
    await read(database, token)  # without a valid link, nobody may learn which names are taken
    account, new_hash = await people.find(database, name), ""
    if not account:
        new_hash = await passwords.hashed(password)
    elif not await passwords.matches(account.password, password):
        problem = "that name is taken; choose another, or if it is yours, give your password"
        raise Refusal(problem, None, 401)
    async with database.transaction() as connection:
        invited = await read(connection, token)
        await connection.execute(SQL["use"], token_hash(token))
        account = account or await people.create(connection, name, new_hash)
        session = await sign_ins.begin(connection, account)
        await people.grant(connection, account.id, invited.site, invited.role)
    return session
