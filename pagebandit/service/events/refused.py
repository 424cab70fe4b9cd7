"""Finds the experiments whose reports should show a refused sale."""

from pagebandit.model.web.refusals import experiments_named
from pagebandit.service.decide.catalog import Catalog


def concerned(catalog: Catalog, text: str, site: str | None, fallback: str | None) -> list[int]:
    """The experiment whose visit id is in `text`, or else all that are open on the site `fallback`.

    A caller who is limited to a `site` can never put a refusal in another site's reports.
    """
    for number in experiments_named(text):
        live = catalog.by_id.get(number)
        if live and site in (None, live.experiment.definition.site):
            return [number]
    return [
        live.id
        for live in (catalog.by_id.values() if fallback else ())
        if live.experiment.definition.site == fallback
        and live.entry.state not in ("draft", "archived")
    ]
