"""`people` and `sites`."""

from typing import Annotated, Literal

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
    print_json,
    print_table,
)
from pagebandit.cli.commands.deletion import ask_to_delete
from pagebandit.cli.commands.experiments import operate
from pagebandit.cli.process.serving import PublicUrl, public_or_local

people_app = typer.Typer(help="Invite people, and set their roles.", no_args_is_help=True)
sites_app = typer.Typer(
    help="Make and delete sites, and move experiments between them.", no_args_is_help=True
)
app.add_typer(people_app, name="people")
app.add_typer(sites_app, name="sites")

RoleName = Literal["viewer", "editor", "admin"]
PersonName = Annotated[str, typer.Argument(help="The name that they sign in with.")]
SiteName = Annotated[str, typer.Argument(help="The site's name.")]
OnSite = Annotated[str, typer.Option(help="The site on which they get the role.")]


def _print_link(link: str, advice: str, json: bool) -> None:
    if json:
        print_json({"link": link})
    else:
        print(link, advice, sep="\n")


@people_app.command()
def invite(
    name: PersonName,
    role: Annotated[RoleName, typer.Option(help="What they may do.")] = "viewer",
    site: OnSite = "default",
    public_url: PublicUrl = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a link by which one person can join."""
    from pagebandit.cli.connect import with_database
    from pagebandit.service.auth.sessions import invitation_link
    from pagebandit.store.access.invitations import create

    service = public_or_local(public_url)
    token = with_database(data_dir, database_url, lambda db: create(db, name, site, role))
    advice = f"Send this link to {name}. It works once, for seven days."
    _print_link(invitation_link(service, token), advice, json)


@people_app.command("list")
def list_people(
    site: Annotated[str | None, typer.Option(help="Only those of this site.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """List people and open invitations."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.access import people

    found = with_database(data_dir, database_url, lambda db: people.members(db, site))
    if json:
        return print_json(found)
    rows = [
        [m.name, m.site, m.role, moment(m.invited_until) if m.invited_until else ""] for m in found
    ]
    return print_table(["name", "site", "role", "invited until (UTC)"], rows, left=4)


@people_app.command("role")
def set_role(
    name: PersonName,
    role: Annotated[RoleName, typer.Argument(help="What they may do.")],
    site: OnSite = "default",
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Change a person's role on a site, or give them one there."""
    from pagebandit.store.access import people

    operate(
        data_dir, database_url, json, lambda db: people.set_role(db, name, site, role, add=True)
    )


@people_app.command()
def remove(
    name: PersonName,
    site: Annotated[str | None, typer.Option(help="Only from this site; by default all.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """End a person's access at once, or withdraw their invitation."""
    from pagebandit.store.access import people

    operate(data_dir, database_url, json, lambda database: people.remove(database, name, site))


@people_app.command()
def reset(
    name: PersonName,
    public_url: PublicUrl = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a link by which a person can choose a new password."""
    from pagebandit.cli.connect import with_database
    from pagebandit.service.auth.sessions import reset_link
    from pagebandit.store.access.sign_ins import allow_reset

    service = public_or_local(public_url)
    token = with_database(data_dir, database_url, lambda database: allow_reset(database, name))
    advice = f"Send this link to {name}. It works once, for a day."
    _print_link(reset_link(service, token), advice, json)


@sites_app.command("list")
def list_sites(
    json: Json = False, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """List the sites."""
    from pagebandit.cli.connect import with_database
    from pagebandit.store.access import sites

    names = with_database(data_dir, database_url, sites.names)
    return print_json(names) if json else print(*names, sep="\n")


@sites_app.command()
def create(
    name: SiteName,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Make a site. Applying a file that names a new one does so too."""
    from pagebandit.store.access import sites

    operate(data_dir, database_url, json, lambda database: sites.create_new(database, name))


@sites_app.command()
def move(
    name: Name,
    site: Annotated[str, typer.Argument(help="The site to move it to.")],
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Move an experiment, with its results and history, to another site."""
    from pagebandit.store.experiments import moving

    operate(data_dir, database_url, json, lambda db: moving.move(db, name, site, AUTHOR))


@sites_app.command()
def delete(
    name: SiteName,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Remove a site that has no experiments left, with its keys, roles and settings."""
    from pagebandit.store.access import site_deletion

    if not yes:
        ask_to_delete(f"the site {name}, with its keys, roles and settings")
    operate(data_dir, database_url, json, lambda database: site_deletion.delete(database, name))
