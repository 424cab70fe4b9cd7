"""`delete`."""

from typing import Annotated

import typer

from pagebandit.cli.app import DATA_DIR, DatabaseUrl, DataDir, Json, Name, app, print_change
from pagebandit.model.refusal import Refusal


@app.command()
def delete(
    name: Name,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Remove an experiment and all of its data for good, saying first what will go."""
    from pagebandit.cli.connect import database_at, use
    from pagebandit.store.experiments import deletion

    with database_at(data_dir, database_url) as url:
        removal = use(url, lambda database: deletion.plan(database, name))
        if dry_run:
            return print_change(f"would delete {removal.text}", json)
        if not yes:
            ask_to_delete(removal.text)
        return print_change(use(url, lambda database: deletion.delete(database, removal)), json)


def ask_to_delete(what: str) -> None:
    try:
        typer.confirm(f"This will delete {what}, for good.\nDelete?", abort=True, err=True)
    except typer.Abort:
        raise Refusal("nothing was deleted; answer y, or give --yes") from None
