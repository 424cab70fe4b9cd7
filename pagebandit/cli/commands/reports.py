"""`list` and `report`."""

import sys
from typing import Annotated

import typer

from pagebandit.cli.app import DATA_DIR, DatabaseUrl, DataDir, Json, Name, app, print_json


@app.command("list")
def list_experiments(
    json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the experiments, with their lift and alerts."""
    from pagebandit.cli.connect import with_database
    from pagebandit.cli.render.report import print_overview
    from pagebandit.store.learning import reports

    found = with_database(data_dir, database_url, reports.overview)
    return print_json(found) if json else print_overview(found)


@app.command()
def report(
    name: Name,
    first: Annotated[
        str | None, typer.Option("--from", help="The first UTC day, as in 2027-03-01.")
    ] = None,
    last: Annotated[str | None, typer.Option("--to", help="The last UTC day.")] = None,
    segment: Annotated[str | None, typer.Option(help="A named segment, or FIELD=VALUE.")] = None,
    measure: Annotated[str | None, typer.Option(help="Rank by conversions or revenue.")] = None,
    json: Json = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Show what an experiment has earned, what works, and what to do next."""
    import msgspec

    from pagebandit.cli.connect import with_database
    from pagebandit.cli.render.report import print_report
    from pagebandit.model.refusal import Refusal
    from pagebandit.model.reporting.report_csv import report_csv
    from pagebandit.model.stats.report import Filters
    from pagebandit.store.learning import reports

    if json and csv:
        raise Refusal("give only one of --json and --csv")
    try:
        asked = {"from": first, "to": last, "segment": segment, "measure": measure}
        filters = msgspec.convert(asked, Filters)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Refusal.of_invalid(error) from None
    found = with_database(data_dir, database_url, lambda db: reports.report(db, name, filters))
    if csv:
        sys.stdout.buffer.write(report_csv(found).encode())
    elif json:
        print_json(found)
    else:
        print_report(found)
