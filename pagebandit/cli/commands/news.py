"""`news add`, `news list`, `news test`, `news remove` and `news smtp`."""

from typing import Annotated, Literal

import typer

from pagebandit.cli.app import (
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    app,
    moment,
    print_change,
    print_json,
    print_table,
)
from pagebandit.cli.process.serving import PublicUrl, public_or_local

news_app = typer.Typer(help="Say where digests, advice and alerts go.", no_args_is_help=True)
app.add_typer(news_app, name="news")
Number = Annotated[int, typer.Argument(help="The destination's id, from `news list`.")]


@news_app.command()
def add(
    address: Annotated[str, typer.Argument(help="A webhook's URL, or an e-mail address.")],
    site: Annotated[str, typer.Option(help="Whose news it gets.")] = "default",
    kind: Annotated[
        Literal["slack", "discord", "teams", "webhook", "email"] | None,
        typer.Option(help="By default it is told from the address."),
    ] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Send a site's news to a chat channel, a webhook or a mailbox."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.news.destinations import NewDestination
    from pagebandit.store.news import destinations

    new = NewDestination(address, kind, site)
    added = with_database(data_dir, database_url, lambda db: destinations.add(db, new))
    if json:
        return print_json(added)
    print(f"News of the site {added.site} now goes to {added.shown} ({added.kind}).")
    return print(f"Try it with: pagebandit news test {added.id}")


@news_app.command("list")
def list_destinations(
    json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the destinations, and whether the latest message reached each."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.news import destinations

    found = with_database(data_dir, database_url, destinations.listed)
    if json:
        return print_json(found)
    rows = [
        [str(d.id), d.site, d.kind, d.shown, moment(d.sent) if d.sent else "", d.error or ""]
        for d in found
    ]
    return print_table(["id", "site", "kind", "to", "last sent (UTC)", "failing"], rows, left=6)


@news_app.command("test")
def try_destination(
    id: Number,
    public_url: PublicUrl = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Send a destination its site's digest now."""
    from pagebandit.cli.connect import with_database
    from pagebandit.service.news.delivery import send_digest

    address = public_url and public_or_local(public_url)
    said = with_database(data_dir, database_url, lambda db: send_digest(db, id, address))
    print_change(said, json)


@news_app.command()
def remove(
    id: Number, json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Stop sending news to a destination."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.news import destinations

    said = with_database(data_dir, database_url, lambda db: destinations.remove(db, id))
    print_change(said, json)


@news_app.command()
def smtp(
    smtp_url: Annotated[
        str,
        typer.Option(
            help="Such as smtp://USER:PASSWORD@mail.example.com:587. It is asked for if left out.",
            prompt="The mail server's URL",
            hide_input=True,
        ),
    ],
    sender: Annotated[str, typer.Option(help="The address that the mail comes from.")],
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Name the mail server that e-mail goes through."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.news.destinations import MailServer
    from pagebandit.store.news.destinations import set_mail_server

    server = MailServer(smtp_url, sender)
    print_change(
        with_database(data_dir, database_url, lambda db: set_mail_server(db, server)), json
    )
