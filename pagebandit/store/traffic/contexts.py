"""The contexts of the latest visits, which tell what kinds of visitor a site gets."""

from collections.abc import Mapping

import msgspec

from pagebandit.model.experiment.context import Value
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)
VISITS_READ = 1000  # of each experiment


async def latest(
    database: Database, experiments: Mapping[int, Experiment]
) -> list[dict[str, Value]]:
    """Each visit's values by field name. `experiments` is by number."""
    names = {id: [field.name for field in each.fields] for id, each in experiments.items()}
    return [
        dict(zip(names[id], msgspec.json.decode(context), strict=False))
        for id, context in await database.fetch(SQL["latest"], list(experiments), VISITS_READ)
    ]
