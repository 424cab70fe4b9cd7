"""`dashboard`, and the commands for what is otherwise done there: `download` and `preview`."""

from typing import TYPE_CHECKING, Annotated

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
    note,
    parse_pairs,
    print_json,
    print_table,
    printable,
)
from pagebandit.cli.process.serving import PORT, Port, PublicUrl, public_or_local
from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    from pagebandit.store.postgres.database import Database


@app.command()
def dashboard(
    port: Port = PORT, public_url: PublicUrl = None, data_dir: DataDir = DATA_DIR
) -> None:
    """Print a link that signs in to the dashboard, valid for 15 minutes."""
    from pagebandit.cli.admin_token import admin_token, token_file
    from pagebandit.service.auth.sessions import sign_in_link
    from pagebandit.service.settings import Settings

    if (file := token_file(data_dir)) and not file.exists():
        raise Refusal(
            f"there is no admin token in {data_dir}; run `pagebandit up` first, give --data-dir, "
            "or set PAGEBANDIT_ADMIN_TOKEN"
        )
    token = admin_token(data_dir)
    settings = Settings(database_url="", data_dir=str(data_dir), rate_limit=0, admin_token=token)
    print(sign_in_link(settings, public_or_local(public_url, port)))


@app.command()
def download(name: Name, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None) -> None:
    """Print an experiment's current definition as a file."""
    import sys

    from pagebandit.cli.connect import with_database
    from pagebandit.model.experiment.download import download
    from pagebandit.store.experiments.experiments import named

    entry = with_database(data_dir, database_url, lambda database: named(database, name))
    sys.stdout.buffer.write(download(entry.experiment).encode())


@app.command()
def preview(
    name: Name,
    context: Annotated[Many, typer.Argument(help="Such as source=ads.")] = None,
    visitor: Annotated[str, typer.Option(help="A real visitor's id.")] = "",
    variant: Annotated[Many, typer.Option(help="Swap one in, such as title=bold.")] = None,
    step: Step = None,
    group: Annotated[str | None, typer.Option(help="By default theirs, or the first.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Show the page that a visitor would most likely get, counting nothing."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.formatting import percent
    from pagebandit.service.decide.live import Live
    from pagebandit.service.decide.preview import Preview, PreviewCall, preview
    from pagebandit.store.experiments import experiments
    from pagebandit.store.learning import policies
    from pagebandit.store.postgres import schema

    fields, swapped = parse_pairs(context, "source=ads"), parse_pairs(variant)
    call = PreviewCall(visitor=visitor, context=fields, step=step, group=group, variants=swapped)

    async def work(database: "Database") -> Preview:
        # Policies are read before the definition, because a policy works with a definition that is
        # newer than itself, but not with an older one.
        served = await policies.served(database, [(await experiments.named(database, name)).id])
        live = Live(await experiments.named(database, name), served)
        for field in fields.keys() - live.experiment.definition.context.keys():
            raise Refusal("is not declared under [context]", field)
        secret = await schema.installation_secret(database)
        return await preview(database, live, secret, call, await experiments.now(database))

    found = with_database(data_dir, database_url, work)
    if json:
        return print_json(found)
    print(f"group: {found.group}" + ", returning" * found.returning)
    print(found.text)
    for warning in found.warnings:
        note(printable(warning))
    if not found.allowed:
        print("A rule keeps this page from this visitor.")
    rows = [
        [
            feature,
            variant,
            "shown" * (found.variants[feature] == variant),
            percent(chance),
            percent(found.rates[feature][variant], 2) if found.rates else "",
        ]
        for feature, chances in found.probabilities.items()
        for variant, chance in chances.items()
    ]
    return print_table(["feature", "variant", "", "chance", "predicted rate"], rows, left=3)
