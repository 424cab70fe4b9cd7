"""Deletes a site, so that a later one of the same name inherits nothing."""

from pagebandit.model.experiment.definition import DEFAULT_SITE
from pagebandit.model.formatting import count_text
from pagebandit.model.refusal import Refusal
from pagebandit.store.access import people, sites
from pagebandit.store.postgres import columns, queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


async def delete(database: Database, name: str) -> str:
    if name == DEFAULT_SITE:
        raise Refusal("the default site cannot be deleted", "site", 409)
    async with database.transaction() as connection:
        await sites.check_exists(connection, name)
        await connection.execute(SQL["lock"], name)
        if left := await connection.fetchval(SQL["experiments"], name):
            problem = f"{name} still has {count_text(left, 'experiment')}; delete or move them"
            raise Refusal(problem, "site", 409)
        for table in await columns.tables_with(connection, "site"):
            await connection.execute(SQL["remove_rows"].format(table=table), name)
        await connection.execute(SQL["remove_site"], name)
        await people.delete_those_without_a_site(connection)
    return f"deleted the site {name}, with its keys, roles and settings"
