"""`keys create`, `keys list` and `keys revoke`."""

from typing import Annotated, Literal

import typer

from pagebandit.cli.app import (
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    Many,
    app,
    moment,
    parse_pairs,
    print_json,
    print_table,
)
from pagebandit.cli.process.serving import PublicUrl, public_or_local

keys_app = typer.Typer(help="Make, list and revoke keys.", no_args_is_help=True)
app.add_typer(keys_app, name="keys")


@keys_app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who will hold it.")],
    kind: Annotated[
        Literal["server", "postback", "read"],
        typer.Option(help="A postback key only reports sales; a read key only gets reports."),
    ] = "server",
    site: Annotated[str | None, typer.Option(help="Limits it to one site.")] = None,
    network: Annotated[
        str | None,
        typer.Option(
            help="Makes a postback key and its URL: tune, everflow, impact, awin or clickbank."
        ),
    ] = None,
    parameter: Annotated[Many, typer.Option(help="The network's name for one: visit=s1.")] = None,
    status: Annotated[Many, typer.Option(help="The network's word for one: 1=approved.")] = None,
    public_url: PublicUrl = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Make a key. It is shown only this once."""
    from msgspec.structs import asdict

    from pagebandit.cli.connect import with_database
    from pagebandit.model.web.links import postback_url
    from pagebandit.model.web.networks import instructions
    from pagebandit.store.access import keys

    service = public_or_local(public_url)
    names = parse_pairs(parameter, "visit=s1")
    kind = "postback" if network and kind == "server" else kind
    new = keys.NewKey(name, kind, names, parse_pairs(status, "1=approved"), site, network)
    issued = with_database(data_dir, database_url, lambda db: keys.create(db, new), create=True)
    url = postback_url(service, issued.key, names, issued.network) if kind == "postback" else None
    if json:
        return print_json(asdict(issued) | {"url": url})
    print(issued.key)
    if url:
        print(instructions(issued.network), url, sep="\n")
    return None


@keys_app.command("list")
def list_keys(
    json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the keys, without their secrets."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.access import keys

    found = with_database(data_dir, database_url, keys.listed)
    if json:
        return print_json(found)
    rows = [
        [
            str(k.id),
            k.name,
            k.kind,
            k.site or "(all)",
            f"{k.hint}…",
            moment(k.created),
            "revoked" * bool(k.revoked),
        ]
        for k in found
    ]
    return print_table(["id", "name", "kind", "site", "key", "made (UTC)", ""], rows, left=7)


@keys_app.command()
def revoke(
    id: Annotated[int, typer.Argument(help="The key's id, from `keys list`.")],
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """End a key for good."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.access import keys

    key = with_database(data_dir, database_url, lambda database: keys.revoke(database, id))
    return print_json(key) if json else print(f"Revoked the {key.kind} key {key.name}.")
