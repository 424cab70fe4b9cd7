"""Checks the database, the trainer and the public URL, and reads what the tag has reported."""

from collections.abc import Iterator

from msgspec import Struct

from pagebandit.cli.doctor.checks import Diagnosis, fetch, is_local, verdict
from pagebandit.model.experiment.definition import Definition
from pagebandit.model.web.faults import faults_of, old_tag_fault
from pagebandit.store.experiments import experiments, sightings
from pagebandit.store.postgres import queries
from pagebandit.store.postgres.database import Database

SQL = queries.load(__name__)


class Examined(Struct, frozen=True):
    definition: Definition
    archived: bool
    faults: list[Diagnosis]  # that visitors' browsers have met


async def check_store(database: Database) -> tuple[list[Diagnosis], dict[str, Examined]]:
    found, now = {}, await experiments.now(database)
    for entry in await experiments.read(database):
        name, seen = entry.experiment.name, await sightings.read(database, entry)
        faults = [
            Diagnosis(f"{fault.kind.replace('_', ' ')} in {name}", False, fault.advice)
            for fault in filter(None, [*faults_of(seen, now), old_tag_fault(seen, now)])
        ]
        found[name] = Examined(entry.experiment.definition, entry.state == "archived", faults)
    return [
        verdict(
            "database", found, f"it holds {', '.join(list(found)[:10])}", "it holds no experiment",
            "run `pagebandit init`, then `pagebandit apply` on the file",
        ),
        verdict(
            "trainer", await database.value(SQL["trainers"]), "it is running",
            "none is running, so nothing is counted or learned",
            "run `pagebandit up`, or `pagebandit train` beside `pagebandit serve`",
        ),
    ], found  # fmt: skip


def check_service(service: str, sites: list[str]) -> Iterator[Diagnosis]:
    ready = fetch(f"{service}/readyz")
    if isinstance(ready, str) or b'"ready"' not in ready.body:
        yield Diagnosis(
            "public URL", False, ready if isinstance(ready, str) else f"{service} is another site",
            "start the service, have the proxy pass this URL on to it, or correct --public-url",
        )  # fmt: skip
        return
    yield verdict(
        "public URL", service.startswith("https:") or is_local(service), f"{service} answers",
        f"{service} is not HTTPS, so HTTPS pages cannot call it",
        "put the service behind a proxy with a certificate, as docs/guides/going-live.md shows",
    )  # fmt: skip
    for site in sites[:1]:
        script = fetch(f"{service}/pagebandit.js?site={site}")
        yield verdict(
            "snippet", not isinstance(script, str) and f'"site={site}"'.encode() in script.body,
            "it is served", f"{service} does not serve the script of the site {site}",
            "have the proxy keep query strings",
        )  # fmt: skip
