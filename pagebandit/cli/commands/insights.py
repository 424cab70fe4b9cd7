"""`explain` and `score`."""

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
    parse_pairs,
    print_json,
)
from pagebandit.model.refusal import Refusal

Variants = Annotated[
    Many,
    typer.Option("--variant", help="FEATURE=VARIANT, in place of the one likeliest to be shown."),
]


@app.command()
def explain(
    name: Name,
    context: Annotated[
        Many,
        typer.Argument(help="FIELD=VALUE: a visitor, for --why, which it implies."),
    ] = None,
    why: Annotated[bool, typer.Option("--why", help="Explain one visitor's page.")] = False,
    variants: Variants = None,
    step: Step = None,
    last: Annotated[bool, typer.Option("--last", help="Show the last analysis again.")] = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Show segments, verdicts, rules and pairs, or why one visitor gets a page."""
    from pagebandit.cli.analysis import analysis
    from pagebandit.cli.connect import with_database
    from pagebandit.cli.render.insights import print_insights, print_why
    from pagebandit.store.learning.scoring import open_scorer

    if not (why or context or variants):
        found = with_database(
            data_dir, database_url, lambda db: analysis(db, name, step, last=last)
        )
        return print_json(found) if json else print_insights(found)
    sent, page = parse_pairs(context, "source=ads"), parse_pairs(variants)
    scorer = with_database(data_dir, database_url, lambda db: open_scorer(db, name, step))
    known = [field.name for field in scorer.fields.values()]
    for field in sent.keys() - known:
        raise Refusal(f"there is no field {field[:64]!r}; there are: {', '.join(known) or 'none'}")
    reasons = scorer.why(sent, page)
    return print_json(reasons) if json else print_why(reasons)


@app.command()
def score(
    name: Name,
    file: Annotated[Path, typer.Argument(help="CSV or Parquet, a column per context field.")],
    output: Annotated[
        Path | None, typer.Option(help="A .csv or .parquet file; by default CSV is printed.")
    ] = None,
    variants: Variants = None,
    step: Step = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Add each visitor's chance to buy and expected spend to a file of visitors."""
    from pagebandit.cli.connect import with_database
    from pagebandit.cli.files.score import ScoredFile
    from pagebandit.store.files.writing import table_writer
    from pagebandit.store.learning.scoring import open_scorer

    if json and output:
        raise Refusal("give --json or --output, not both")
    page = parse_pairs(variants)
    scorer = with_database(data_dir, database_url, lambda db: open_scorer(db, name, step))
    # This refuses a wrong name before anything is printed.
    scorer.experiment.page(page, "--variant")
    scored = ScoredFile(file, scorer, page)
    if json:
        return print_json([row for batch in scored.batches() for row in batch])
    with table_writer(output, scored.columns) as write:
        for batch in scored.batches():
            write([row[column] for column in scored.columns] for row in batch)
    return None
