"""`apply`, and the commands that operate an experiment."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pagebandit.cli.app import (
    AUTHOR,
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    Name,
    app,
    moment,
    parse_pairs,
    print_change,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from pagebandit.store.postgres.database import Database

Draft = Annotated[bool, typer.Option("--draft", help="A new one counts nothing until `start`.")]


@app.command()
def apply(
    files: Annotated[list[Path], typer.Argument(help="Experiment files, or folders of them.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would change.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before an edit.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Undo edits made in the dashboard.")
    ] = False,
    draft: Draft = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Create or edit experiments, saying first what will change."""
    from pagebandit.cli.connect import database_at, use
    from pagebandit.cli.files.definitions import apply_all, describe, read_definitions

    definitions = read_definitions(files)
    stale: Literal["overwrite", "refuse"] = "overwrite" if overwrite else "refuse"
    with database_at(data_dir, database_url, create=True) as url:
        result = use(
            url, lambda database: apply_all(database, definitions, stale, dry_run=True, draft=draft)
        )
        if not json:
            print(*map(describe, result), sep="\n", flush=True)
        if not dry_run and any(plan.changes for plan in result):
            edits = any(plan.changes and plan.version > 1 for plan in result)
            if edits and not yes and not json and sys.stdin.isatty() and sys.stdout.isatty():
                typer.confirm("Apply?", abort=True)
            result = use(url, lambda database: apply_all(database, definitions, stale, draft=draft))
            if not json:
                print("Applied.")
    if json:
        print_json(result)


def operate(
    data_dir: Path,
    database_url: str | None,
    json: bool,
    work: Callable[["Database"], Awaitable[str]],
) -> None:
    from pagebandit.cli.connect import with_database

    print_change(with_database(data_dir, database_url, work), json)


@app.command()
def start(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Let visitors into a draft: at once, or at its `starts`."""
    from pagebandit.store.experiments.operations import start

    operate(data_dir, database_url, json, lambda database: start(database, name, AUTHOR))


@app.command()
def pause(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Show everyone the control page, uncounted."""
    from pagebandit.store.experiments.operations import halt

    operate(data_dir, database_url, json, lambda database: halt(database, name, "paused", AUTHOR))


@app.command()
def archive(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Pause an experiment and put it away, keeping its results."""
    from pagebandit.store.experiments.operations import halt

    operate(data_dir, database_url, json, lambda database: halt(database, name, "archived", AUTHOR))


@app.command()
def resume(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Undo a pause, a shipped page, archiving or a rollback."""
    from pagebandit.store.experiments.operations import resume

    operate(data_dir, database_url, json, lambda database: resume(database, name, AUTHOR))


@app.command()
def ship(
    name: Name,
    variants: Annotated[list[str], typer.Argument(help="Such as title=bold; the rest: control.")],
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Show everyone one page, uncounted."""
    from pagebandit.store.experiments.operations import ship

    page = parse_pairs(variants)
    operate(data_dir, database_url, json, lambda database: ship(database, name, page, AUTHOR))


@app.command()
def rollback(
    name: Name,
    policy: Annotated[int, typer.Argument(help="A version that `policies` lists.")],
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Serve an earlier policy until `resume`."""
    from pagebandit.store.experiments.operations import roll_back

    operate(
        data_dir, database_url, json, lambda database: roll_back(database, name, policy, AUTHOR)
    )


@app.command()
def clone(
    name: Name,
    new_name: Annotated[str, typer.Argument(help="The copy's name.")],
    learned: Annotated[bool, typer.Option("--learned", help="Start from what it learned.")] = False,
    draft: Draft = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Make a new experiment with the same definition."""
    from pagebandit.store.experiments.operations import clone

    operate(
        data_dir, database_url, json, lambda db: clone(db, name, new_name, learned, AUTHOR, draft)
    )


@app.command()
def policies(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the policies that can be rolled back to."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.experiments import experiments
    from pagebandit.store.learning import policies

    async def read(database: "Database") -> list[policies.Kept]:
        return await policies.kept(database, (await experiments.named(database, name)).id)

    kept = with_database(data_dir, database_url, read)
    if json:
        return print_json(kept)
    rows = [[moment(k.published), "served" * k.served, str(k.version), k.trained] for k in kept]
    return print_table(["published (UTC)", "", "policy", "visits learned"], rows, left=2)


@app.command()
def history(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the changes made to an experiment, latest first."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.experiments import experiments

    async def read(database: "Database") -> list[experiments.HistoryEntry]:
        return await experiments.history(database, (await experiments.named(database, name)).id)

    changes = with_database(data_dir, database_url, read)
    if json:
        return print_json(changes)
    rows = [[moment(change.at), change.author, change.change] for change in changes]
    return print_table(["when (UTC)", "by", "change"], rows, left=3)
