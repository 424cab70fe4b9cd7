"""`assign` and `upload`: a file of recipients, and a file of conversions."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from pagebandit.cli.app import (
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    Many,
    Name,
    Step,
    app,
    parse_list,
    parse_pairs,
    print_json,
    print_table,
)
from pagebandit.model.refusal import Refusal


@app.command()
def assign(
    name: Name,
    file: Annotated[Path, typer.Argument(help="CSV or Parquet: ids and context fields.")],
    out: Annotated[
        Path | None, typer.Option("--out", "--output", help="By default, CSV on standard output.")
    ] = None,
    id_column: Annotated[str, typer.Option(help="The column of the recipients' ids.")] = "visitor",
    balance: Annotated[Many, typer.Option(help="Columns to balance the groups on: a,b.")] = None,
    step: Step = None,
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Count each only after a `display` event.")
    ] = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Give each recipient of an e-mail, or of any other batch, a page."""
    from pagebandit.cli.connect import with_database
    from pagebandit.cli.files.assign import assign_file, write_batch
    from pagebandit.store.files.writing import check_target

    if out and out.exists() and out.samefile(file):
        raise Refusal("would overwrite the recipients; name another file", "--out")
    if out:
        check_target(out)  # A wrong name must be refused before any page is stored.
    fields = parse_list(balance)
    batch = with_database(
        data_dir,
        database_url,
        lambda database: assign_file(database, name, file, id_column, fields, step, confirm),
    )
    if out or not json:
        write_batch(batch, out, id_column)
    if json:
        return print_json(batch)
    with redirect_stdout(sys.stdout if out else sys.stderr):
        print(", ".join(f"{count:,} in {group}" for group, count in batch.groups.items()))
        rows = [
            [row.field, row.level, row.recipients, *(f"{row.shares[g]:.2%}" for g in batch.groups)]
            for row in batch.balance
        ]
        if rows:
            print_table(["field", "level", "recipients", *batch.groups], rows, left=2)
    return None


@app.command()
def upload(
    file: Annotated[
        Path,
        typer.Argument(
            help="CSV or Parquet: visit or visitor, and any of event, value, currency, id, status "
            "and time."
        ),
    ],
    experiment: Annotated[
        str | None, typer.Option(help="By default, all that they are in.")
    ] = None,
    site: Annotated[
        str | None, typer.Option(help="The visitors' site, if there are several.")
    ] = None,
    column: Annotated[Many, typer.Option(help="The file's name for one: visitor=Email.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Add conversions that happened offline. A file may be uploaded twice."""
    from pagebandit.cli.connect import with_database
    from pagebandit.cli.files.upload import upload_file

    renamed = parse_pairs(column, "visitor=Email")
    result = with_database(
        data_dir,
        database_url,
        lambda database: upload_file(database, experiment, site, file, renamed),
    )
    if json:
        print_json(result)
    else:
        print(
            f"{result.stored:,} stored, {result.unknown:,} of visitors in no experiment, "
            f"{result.refused:,} refused"
        )
        for error in result.errors:
            print(f"{file}: line {error.row}: {error.error}", file=sys.stderr)
    raise typer.Exit(1 if result.refused else 0)
