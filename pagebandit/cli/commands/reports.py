"""`list` and `report`."""

from typing import TYPE_CHECKING

from pagebandit.cli.app import (
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    Name,
    app,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from pagebandit.model.report import Counts, Report
    from pagebandit.store.database import Database


def cells(counts: "Counts") -> list[object]:
    rate = f"{counts.conversions / counts.visits:.2%}" if counts.visits else "-"
    return [counts.visits, counts.conversions, rate]


@app.command("list")
def list_experiments(
    json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the experiments."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store import experiments, reports

    async def read(database: "Database") -> list["Report"]:
        entries = await experiments.read(database)
        return [await reports.report(database, entry.experiment.name) for entry in entries]

    found = with_database(data_dir, database_url, read)
    if json:
        return print_json(found)
    rows = [[report.name, report.state, *cells(report)] for report in found]
    return print_table(["experiment", "state", "visits", "conversions", "rate"], rows, left=2)


@app.command()
def report(
    name: Name, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Show an experiment's results."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store import reports

    found = with_database(data_dir, database_url, lambda database: reports.report(database, name))
    if json:
        return print_json(found)
    print(
        f"{name}: {found.state}, {found.trained:,} visits learned, {found.random_share:.1%} random"
    )
    rows = [[group, *cells(counts)] for group, counts in found.groups.items()]
    rows += [
        [f"{f}.{v.name}", *cells(v)] for f, variants in found.features.items() for v in variants
    ]
    return print_table(["", "visits", "conversions", "raw rate"], rows)
