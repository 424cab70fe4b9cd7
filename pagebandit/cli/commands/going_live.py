"""From nothing to a live test: `init`, `preview-link` and `doctor`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pagebandit.cli.app import (
    DATA_DIR,
    DatabaseUrl,
    DataDir,
    Json,
    Many,
    Name,
    app,
    parse_pairs,
    print_json,
    printable,
)
from pagebandit.cli.process.serving import PublicUrl, public_or_local
from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    from pagebandit.store.postgres.database import Database


@app.command()
def init(name: Name = "landing", public_url: PublicUrl = None, json: Json = False) -> None:
    """Write a commented experiment file, NAME.toml, and print its tag."""
    from importlib.resources import files
    from string import Template

    from pagebandit.model.experiment.definition import DEFAULT_SITE, check_experiment_name
    from pagebandit.service.snippet.markup import built, policy_hash, tag

    check_experiment_name(name := name.removesuffix(".toml"), "name")
    html, file = tag(public_or_local(public_url), DEFAULT_SITE), Path(f"{name}.toml")
    if file.exists():
        raise Refusal(f"{file} exists already; give another name")
    starter = Template(files("pagebandit.cli").joinpath("starter.toml").read_text("utf-8"))
    file.write_text(starter.substitute(name=name, file=file), "utf-8")
    if json:
        return print_json({"file": str(file), "tag": html, "hash": policy_hash(built("loader"))})
    option = f" --public-url {public_url}" if public_url else ""
    return print(
        f"Wrote {file}. Put your own paths, selectors and variants in it, then:\n\n"
        f"1. Run    pagebandit up {file}{option}\n"
        f"2. Paste this into the <head> of every page of your site:\n\n   {html}\n\n"
        f"3. Check  pagebandit doctor https://YOUR-PAGE{option}\n"
        "          (in another terminal, in this folder)"
    )


def _check_page_url(page: str) -> None:
    from pagebandit.model.experiment.targeting import is_url

    if not is_url(page):
        raise Refusal("must be a whole URL, such as https://www.example.com/", "page")


@app.command()
def preview_link(
    name: Name,
    page: Annotated[str, typer.Argument(help="A page that has the tag, or a redirect's URL.")],
    variants: Annotated[Many, typer.Argument(help="Such as title=bold.")] = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Print a link that shows these variants on your own page, and counts nothing."""
    from pagebandit.cli.connect import with_database
    from pagebandit.model.web.links import preview_url
    from pagebandit.store.experiments import experiments
    from pagebandit.store.postgres import schema

    _check_page_url(page)
    forced = parse_pairs(variants)

    async def link(database: "Database") -> str:
        entry = await experiments.named(database, name)
        entry.experiment.page(forced, "variants")
        token = entry.preview_token(await schema.installation_secret(database))
        return preview_url(page, name, forced, token)

    url = with_database(data_dir, database_url, link)
    return print_json({"url": url}) if json else print(url)


@app.command()
def doctor(
    page: Annotated[str | None, typer.Argument(help="The URL of a page to check too.")] = None,
    experiment: Annotated[str | None, typer.Option(help="By default, the page's own.")] = None,
    public_url: PublicUrl = None,
    json: Json = False,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Check the database, the trainer, the public URL and a page, and say how to fix each fault."""
    from pagebandit.cli.connect import with_database
    from pagebandit.cli.doctor.checks import Diagnosis
    from pagebandit.cli.doctor.installation import check_service, check_store
    from pagebandit.cli.doctor.page import check_page
    from pagebandit.store.experiments.experiments import unknown

    service = public_or_local(public_url)
    if page:
        _check_page_url(page)
    try:
        checks, known = with_database(data_dir, database_url, check_store)
    except Refusal as refusal:
        fix = "start Postgres, or give the --data-dir or --database-url that the service has"
        checks, known = [Diagnosis("database", False, str(refusal), fix)], {}
    if experiment and known and experiment not in known:
        raise unknown(experiment)
    checks += check_service(service, [examined.definition.site for examined in known.values()])
    if page and known:
        checks += check_page(page, service, known, experiment)
    else:
        for name, examined in known.items():
            if name == experiment or not (experiment or examined.archived):
                checks += examined.faults
    if json:
        print_json(checks)
    else:
        for check in checks:
            print(f"{'ok   ' if check.ok else 'FAULT'} {check.check}: {printable(check.found)}")
            if check.fix:
                print(f"      fix: {check.fix}")
    raise typer.Exit(0 if all(check.ok for check in checks) else 1)
