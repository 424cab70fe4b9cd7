"""Sites, which keep one client's experiments, keys and people apart from another's."""

from pagebandit.model.experiment.definition import EXPERIMENT_NAME, check_experiment_name
from pagebandit.model.refusal import Refusal
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Connection, Database

SQL = queries.load(__name__)


async def create(source: Database | Connection, name: str) -> bool:
    """Returns whether the site is new."""
    check_experiment_name(name, "site")
    return bool(await source.fetch(SQL["create"], name))


async def create_new(database: Database, name: str) -> str:
    if not await create(database, name):
        raise Refusal("that name is taken", "site", 409)
    return f"created the site {name}"


async def names(source: Database | Connection) -> list[str]:
    return [row["name"] for row in await source.fetch(SQL["names"])]


async def check_exists(source: Database | Connection, name: str) -> None:
    if not (EXPERIMENT_NAME.fullmatch(name) and await source.fetch(SQL["exists"], name)):
        raise unknown(name)


def unknown(name: str) -> Refusal:
    return Refusal(f"there is no site named {name[:64]!r}", "site", 404)
