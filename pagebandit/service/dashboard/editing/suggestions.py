"""The fields and values that the form offers for a condition."""

from collections import Counter, defaultdict

from pagebandit.model.web.automatic import AUTOMATIC
from pagebandit.service.dashboard.editing.form import as_listed
from pagebandit.service.dashboard.editing.targeting import CHOICES
from pagebandit.service.state import Service
from pagebandit.store.traffic import contexts

EXPERIMENTS_READ = 6
MOST_OFFERED = 12  # values of one field
LABELS = {
    "utm_source": "Campaign source (utm_source)",
    "utm_medium": "Campaign medium (utm_medium)",
    "utm_campaign": "Campaign name (utm_campaign)",
    "utm_term": "Campaign term (utm_term)",
    "utm_content": "Campaign content (utm_content)",
    "referrer": "Referring site",
    "system": "Operating system",
    "hour": "Hour of their day (0 to 23)",
    "returning": "Has been here before",
    "earlier_visits": "Number of earlier visits",
}


async def values_seen(service: Service, site: str, name: str) -> dict[str, list[str]]:
    """By field, the commonest first: from the named experiment and the site's newest others."""
    lives = [
        live
        for live in service.catalog.by_id.values()
        if live.experiment.definition.site == site and live.entry.state != "draft"
    ]
    lives.sort(key=lambda live: (live.experiment.name != name, -live.id))
    experiments = {live.id: live.experiment for live in lives[:EXPERIMENTS_READ]}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for context in await contexts.latest(service.database, experiments):
        for field, value in context.items():
            if isinstance(value, str):
                counts[field][value] += 1
    return {field: [value for value, _ in seen.most_common()] for field, seen in counts.items()}


def offered(seen: dict[str, list[str]]) -> dict[str, list[dict[str, object]]]:
    """What `editor_conditions.js` needs: the automatic fields, and the values of any field."""
    fields: list[dict[str, object]] = [
        {"name": name, "label": LABELS.get(name, name.capitalize()), "kind": kinds[0]}
        for name, kinds in AUTOMATIC.items()
    ]
    values: list[dict[str, object]] = []
    for field in seen.keys() | CHOICES.keys():
        known = list(dict.fromkeys([*CHOICES.get(field, ()), *seen.get(field, ())]))
        values.append({"field": field, "values": [as_listed(v) for v in known[:MOST_OFFERED]]})
    return {"fields": fields, "values": values}
