"""`replay`, `import` and `export`."""

import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pagebandit.cli.app import (
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    Many,
    Name,
    Step,
    app,
    note,
    parse_pairs,
    print_json,
)
from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    from pagebandit.model.experiment.experiment import Experiment
    from pagebandit.store.files.logs import Log
    from pagebandit.store.postgres.database import Database
    from pagebandit.store.traffic.imports import Imported

LogFile = Annotated[Path, Argument(help="A CSV or Parquet file with a row for each visit.")]
Columns = Annotated[Many, Option("--column", help="The log's own heading, as converted=clicked.")]
SkipUnknown = Annotated[
    bool, Option("--skip-unknown", help="Pass over rows with variants that the experiment lacks.")
]


@app.command()
def replay(
    file: Annotated[Path, Argument(help="An experiment file.")],
    log: LogFile,
    strategy: Annotated[Many, Option(help="By default the file's. It may be repeated.")] = None,
    page: Annotated[
        Many, Option(help="A fixed page, as title=bold; repeat it for each feature.")
    ] = None,
    column: Columns = None,
    even: Annotated[
        bool, Option("--even", help="The log has no probabilities: its pages were split evenly.")
    ] = False,
    skip_unknown: SkipUnknown = False,
    step: Step = None,
    seed: Annotated[int, Option(min=0, help="For the strategies' own random choices.")] = 0,
    json: Json = False,
) -> None:
    """Estimate from a log what a strategy or a fixed page would have earned."""
    from pagebandit.trainer.threads import ONE_THREAD

    os.environ.update(ONE_THREAD)
    from pagebandit.cli.files.definitions import naming, read_definition
    from pagebandit.cli.render.chart import progress_bar
    from pagebandit.cli.render.replay import print_replay
    from pagebandit.model.experiment.revision import revise
    from pagebandit.model.experiment.steps import step_index
    from pagebandit.store.files.logs import check_even, with_even_split
    from pagebandit.trainer.offline.replay import replay, with_page
    from pagebandit.trainer.strategies import with_strategy

    definition, now = read_definition(file), time.time()
    with naming(file):
        experiment = revise(None, definition, now)
    index = step_index(experiment, step)
    names = strategy or ([] if page else [group.strategy for group in experiment.groups[1:]])
    entrants = {name: with_strategy(experiment, name) for name in names}
    if page:
        entrants[" ".join(page)] = with_page(experiment, parse_pairs(page))
    read = _read(log, experiment, column, skip_unknown)
    count = int((read.steps == index).sum())
    with naming(log), progress_bar("replay", count, quiet=json) as progress:
        if not read.has_probabilities:
            if not even:
                raise Refusal(
                    "there is no column 'probability'; name it with --column probability=HEADING, "
                    "or give --even if every page was as likely as any other"
                )
            check_even(read, experiment, now)
            read = with_even_split(read, experiment, now)
        if definition.optimize == "revenue" and not read.labels.values.any():
            raise Refusal("no conversion has a `value`; name that with --column value=HEADING")
        result = replay(experiment, read, entrants, now, step=index, seed=seed, progress=progress)
    if json:
        print_json(result)
    else:
        print_replay(result)


def _read(path: Path, experiment: "Experiment", columns: Many, skip_unknown: bool) -> "Log":
    from pagebandit.cli.files.definitions import naming
    from pagebandit.store.files.logs import read_log

    renamed = parse_pairs(columns, "converted=clicked")
    with naming(path):
        log, notes = read_log(path, experiment, renamed, skip_unknown=skip_unknown)
    for text in notes:
        note(f"{path}: {text}")
    return log


@app.command("import")
def import_(
    name: Name,
    log: LogFile,
    column: Columns = None,
    skip_unknown: SkipUnknown = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Teach an experiment from a log. Reports do not count these visits."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.formatting import count_text
    from pagebandit.store.experiments import experiments
    from pagebandit.store.files.logs import with_even_split
    from pagebandit.store.traffic.imports import import_log

    async def work(database: "Database") -> "Imported":
        entry = await experiments.named(database, name)
        read = _read(log, entry.experiment, column, skip_unknown)
        if not read.has_probabilities:
            read = with_even_split(read, entry.experiment, time.time())
        result = await import_log(database, entry, read)
        if result.imported and result.already_known and not read.ids.all():
            note(
                "a row with the time, context, page and outcome of an imported one is taken for "
                "that visit; if these are other visits, give them a column `visit_id`"
            )
        return result

    result = with_database(data_dir, database_url, work)
    if json:
        return print_json(result)
    return print(
        f"{name}: imported {count_text(result.imported, 'visit')} for the trainer to learn from; "
        f"{result.already_known:,} were known already, and {result.skipped:,} show other variants"
    )


@app.command()
def export(
    name: Name,
    log: Annotated[
        Path | None, Argument(help="A .csv, .csv.gz or .parquet file. By default, CSV is printed.")
    ] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Write an experiment's visits as a log, which `replay` and `import` can read."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.formatting import count_text
    from pagebandit.trainer.offline.exporting import export_log

    if json and not log:
        raise Refusal("name a file for the log, since the summary is printed", "--json")
    count = with_database(data_dir, database_url, lambda database: export_log(database, name, log))
    if json:
        print_json({"visits": count})
    elif log:
        print(f"{name}: wrote {count_text(count, 'visit')} to {log}")
