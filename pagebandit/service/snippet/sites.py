"""What a worker works out once about each experiment's site: origins, selectors and edits."""

from functools import cached_property, lru_cache, partial
from typing import TypeAlias

import msgspec

from pagebandit.model.experiment.element_edits import Edit, edits_of
from pagebandit.model.experiment.targeting import allows_origin, path_pattern
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.live import CACHED_PAGES, Live
from pagebandit.service.visitors.contexts import Contexts

Edits: TypeAlias = dict[str, tuple[str, list[Edit]]]  # by feature: its selector, and what to do


class Site:
    def __init__(self, live: Live) -> None:
        self.experiment, self._id, self._steps = live.experiment, live.id, live.steps
        self.contexts = Contexts(self.experiment)
        self.origins = self.experiment.definition.origins
        self._allows = lru_cache(256)(partial(allows_origin, self.origins))
        self.edits = lru_cache(CACHED_PAGES)(self._edits)

    def check_origin(self, origin: str | None) -> None:
        """Browsers always name the calling page. Other callers could claim any, so need none."""
        if origin and not self._allows(origin[:300]):
            raise Refusal(
                f"{origin[:100]!r} is not among the `origins` of {self.experiment.name}; add it "
                "to the experiment file",
                "Origin",
                403,
            )

    def _edits(self, step: int, page: bytes) -> Edits:
        definition, (_, values) = self.experiment.definition, self._steps[step].describe(page)
        return {name: (definition.selector_of(name), edits_of(v)) for name, v in values.items()}

    @cached_property
    def setup(self) -> bytes:
        """What the snippet must know before any decision. It holds no variant and no identity."""
        definition = self.experiment.definition
        redirected = definition.redirect and definition.redirect.feature
        steps = []
        for name, step in zip(definition.steps or [""], self._steps, strict=True):
            if redirected not in (features := step.experiment.live_features):
                paths = path_pattern(definition.paths_of(name))
                selectors = [definition.selector_of(feature) for feature in features]
                steps.append({"name": name or None, "paths": paths, "selectors": selectors})
        goals = [
            msgspec.structs.replace(goal, url=path_pattern([goal.url])) if goal.url else goal
            for goal in definition.goals
        ]
        return msgspec.json.encode(
            {
                "name": definition.name,
                "ids": f"^[0-9a-f]{{8}}{self._id:06x}[0-9a-f]{{18}}$",  # see model/ids.py
                "steps": steps,
                "goals": goals,
                "carry": list(definition.carry.items()),
            }
        )


_sites: dict[int, Site] = {}


def site_of(live: Live) -> Site:
    site = _sites.get(live.id)
    if site is None or site.experiment is not live.experiment:
        site = _sites[live.id] = Site(live)
    return site
