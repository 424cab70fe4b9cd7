"""Looking after the data: backups, retention, erasure and exclusions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pagebandit.cli.app import AUTHOR, DATA_DIR, DatabaseUrl, DataDir, Json, Name, app
from pagebandit.cli.commands.experiments import operate
from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    from pagebandit.store.postgres.database import Database


@app.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The file to write.", dir_okay=False)],
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Copy the whole database to a file, while all keeps running."""
    from pagebandit.cli.connect import database_at
    from pagebandit.store.postgres.backup import back_up

    if file.is_file() and file.stat().st_size and not _is_backup(file):
        raise Refusal(f"{file} exists and is not a backup; name another file")
    if not file.parent.is_dir():
        raise Refusal(f"{file}: name a file in a folder that exists")
    with database_at(data_dir, database_url) as url:
        back_up(url, file)
    print(f"Wrote {file}")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.", exists=True)],
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Load a backup into an empty database, or into a new data folder."""
    from pagebandit.cli.connect import database_at, use
    from pagebandit.model.formatting import count_text
    from pagebandit.store.experiments import experiments
    from pagebandit.store.postgres import backup

    if not _is_backup(file):
        raise Refusal(f"{file} is not a file that `pagebandit backup` wrote")
    with database_at(data_dir, database_url, create=True) as url:
        backup.restore(url, file)
        print(f"Restored {count_text(len(use(url, experiments.read)), 'experiment')}")


def _is_backup(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(5) == b"PGDMP"


@app.command()
def retention(
    keep: Annotated[str | None, typer.Argument(help='Such as "400d", or "forever".')] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Show or set how long single visits are kept. Totals are always kept."""
    from pagebandit.model.times import format_duration
    from pagebandit.store.traffic import retention

    async def work(database: "Database") -> str:
        if keep is not None:
            await retention.keep_for(database, keep)
        seconds = await retention.read(database)
        return f"visits are kept for {format_duration(seconds) if seconds else 'ever'}"

    operate(data_dir, database_url, json, work)


@app.command()
def forget(
    visitor: Annotated[str, typer.Argument(help="A visitor id, or a customer id.")],
    site: Annotated[str | None, typer.Option(help="Only on this site; by default on all.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Remove a visitor from the database, the learners' buffers and the spool."""
    from pagebandit.service.events.forgetting import forget

    operate(
        data_dir, database_url, json, lambda database: forget(database, data_dir, visitor, site)
    )


@app.command()
def exclude(
    name: Name,
    source: Annotated[int | None, typer.Option(help="The number that an alert gives.")] = None,
    since: Annotated[str | None, typer.Option("--from", help="A UTC date or time.")] = None,
    until: Annotated[str | None, typer.Option(help="A UTC date (included) or time.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Leave a source or a period out of the counts and the model, and retrain."""
    from pagebandit.store.learning.retraining import exclude

    operate(
        data_dir, database_url, json, lambda db: exclude(db, name, source, since, until, AUTHOR)
    )


@app.command()
def include(
    name: Name,
    exclusion: Annotated[int, typer.Argument(help="Its number, which `history` shows.")],
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Take an exclusion back, and retrain."""
    from pagebandit.store.learning.retraining import include

    operate(data_dir, database_url, json, lambda db: include(db, name, exclusion, AUTHOR))


@app.command()
def retrain(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Count and learn again from the stored visits."""
    from pagebandit.store.learning.retraining import retrain

    operate(data_dir, database_url, json, lambda database: retrain(database, name, AUTHOR))
