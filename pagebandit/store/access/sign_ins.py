"""People's sessions, and the changes of password that end them."""

import msgspec
from msgspec import Struct

from pagebandit.model.refusal import Refusal
from pagebandit.model.times import DAY
from pagebandit.store.access import passwords, people
from pagebandit.store.access.people import Account, Role
from pagebandit.store.access.tokens import new_token, token_hash
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)
SESSION_SECONDS = 7 * DAY
RESET_SECONDS = DAY
WRONG = "the name or the password is wrong"


class Person(Struct, frozen=True):
    id: int
    name: str
    roles: dict[str, Role]  # by site


async def verified(database: Database, name: str, password: str) -> Account:
    account = await people.find(database, name)
    if not await passwords.matches(account.password if account else None, password) or not account:
        raise Refusal(WRONG, None, 401)
    return account


async def begin(source: Database | Connection, account: Account) -> str:
    """Returns the new session's token."""
    token = new_token()
    if not await source.fetch(
        SQL["begin"], token_hash(token), account.id, account.password, SESSION_SECONDS
    ):
        raise Refusal(WRONG, None, 401)
    return token


async def person_of(database: Database, token: str) -> Person | None:
    """Whose session this is. It is read for each request, so any change holds at once."""
    for id, name, roles in await database.fetch(SQL["person_of"], token_hash(token)):
        return Person(id, name, msgspec.json.decode(roles))
    return None


async def end(database: Database, token: str) -> None:
    await database.fetch(SQL["end"], token_hash(token))


async def change_password(database: Database, account: Account, password: str) -> str:
    """Ends all of the person's sessions, and returns the token of a new one."""
    new = await passwords.hashed(password)
    async with database.transaction() as connection:
        if not await connection.fetch(SQL["set_password"], account.id, account.password, new):
            raise Refusal("the password was changed meanwhile", None, 409)
        await connection.execute(SQL["end_all"], account.id)
        return await begin(connection, Account(account.id, account.name, new))


async def allow_reset(database: Database, name: str) -> str:
    """The token of a link by which the person chooses a new password. It replaces any earlier."""
    account, token = await people.named(database, name), new_token()
    await database.fetch(SQL["allow_reset"], token_hash(token), account.id, RESET_SECONDS)
    return token


async def to_reset(database: Database, token: str) -> Account:
    for row in await database.fetch(SQL["to_reset"], token_hash(token)):
        return Account(*row)
    raise Refusal("this link has expired or has been used; ask for a new one", None, 404)
