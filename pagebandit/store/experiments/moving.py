"""Moves an experiment to another site.

An edit cannot do this, or a file for one client that happened to reuse another client's name would
hand over that client's results.
"""

from msgspec.structs import replace

from pagebandit.model.refusal import Refusal
from pagebandit.store.access import sites
from pagebandit.store.experiments import experiments
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


async def move(database: Database, name: str, site: str, author: str) -> str:
    async with database.transaction() as connection:
        await sites.check_exists(connection, site)
        entry = await experiments.locked(connection, name)
        experiment = entry.experiment
        if experiment.definition.site == site:
            raise Refusal(f"{name} is on {site} already", "site", 409)
        if await connection.fetchval(SQL["has_site_sales"], entry.id):
            problem = (
                f"{name} has sales that came from its site's Stripe or named its site's customers, "
                "and their refunds could not follow it; make a new experiment on the other site"
            )
            raise Refusal(problem, None, 409)
        moved = replace(experiment, definition=replace(experiment.definition, site=site))
        await experiments.amend(connection, moved)
        await experiments.note(connection, entry.id, author, [said := f"moved to the site {site}"])
    return said
