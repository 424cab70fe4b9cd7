"""`stripe`: the signing secret of a site's Stripe webhook."""

from typing import Annotated

import typer

from pagebandit.cli.app import DATA_DIR, DatabaseUrl, DataDir, app
from pagebandit.cli.process.serving import PublicUrl, public_or_local


@app.command()
def stripe(
    site: Annotated[str, typer.Argument(help="The site whose sales Stripe reports.")] = "default",
    secret: Annotated[
        str | None, typer.Option(help="It begins with whsec_, and is asked for if left out.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Forget the site's secret.")] = False,
    public_url: PublicUrl = None,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Connect a site to Stripe: print the webhook to add there, and keep its signing secret."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.web.links import stripe_url
    from pagebandit.model.web.stripe import KINDS
    from pagebandit.store.traffic.payments import set_secret

    if not remove:
        print(f"In Stripe, add the webhook {stripe_url(public_or_local(public_url), site)} for:")
        print(*(f"  {kind}" for kind in KINDS), sep="\n")
        secret = secret or typer.prompt("Its signing secret", hide_input=True)
    kept = None if remove else secret
    print(with_database(data_dir, database_url, lambda db: set_secret(db, site, kept)))
