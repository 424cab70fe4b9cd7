"""What every page about one experiment has in common."""

import time
from typing import Any

from pagebandit.model.editing.shipping import rule_against, shipped_names
from pagebandit.model.explain.descriptions import describe
from pagebandit.service.dashboard.looks import Looks
from pagebandit.service.dashboard.rendering import View
from pagebandit.service.decide.live import Live
from pagebandit.service.state import Service

EXPERIMENT = "/experiments/<name>"


async def current(service: Service, name: str) -> Live:
    await service.catalog.refresh()  # the change that led here may have been another worker's
    return await service.catalog.named(name)


def view_of(service: Service, live: Live, template: str, **values: Any) -> View:
    entry, experiment = live.entry, live.experiment
    looks = Looks(experiment.definition, service.settings.demo)
    shipped = entry.shipped and experiment.variants(entry.shipped)
    names = entry.shipped and shipped_names(experiment, entry.shipped)
    shared = {
        "tab": template,
        "name": experiment.name,
        "api": f"/v1/experiments/{experiment.name}",
        "base": f"/dashboard/experiments/{experiment.name}",
        "experiment": experiment,
        "definition": experiment.definition,
        "state": entry.state_at(time.time()),
        "shipped": shipped,
        # Release 0.1.0 let a page be shipped that a rule keeps from some visitors.
        "rule_against_shipped": names and rule_against(experiment, names, time.time()),
        "audience": describe(experiment.definition.audience),
        "look": looks.of,
    }
    return View(template, shared | values, image_origins=looks.origins)
