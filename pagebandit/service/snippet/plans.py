"""What the tag must know of a site's experiments before any decision: paths, selectors and goals.

It is the same for every visitor, and holds no variant.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.experiment.element_edits import edits_of
from pagebandit.model.experiment.paths import path_pattern, tested_pattern
from pagebandit.model.experiment.targeting import Goal
from pagebandit.model.web.overlap import Places, places_of, selectors_at, shared
from pagebandit.service.decide.catalog import Catalog
from pagebandit.service.decide.live import Live
from pagebandit.store.experiments.experiments import UNRELEASED, State

FRESH_SECONDS = 0.1  # for this long, calls share one look through the catalog
TagKind: TypeAlias = Literal["site", "experiment"]


class StepPlan(Struct, frozen=True, omit_defaults=True):
    name: str  # empty unless it is a funnel's
    paths: str  # a regular expression
    selectors: list[str]
    redirected: bool = False  # its visits begin at /go/NAME, and come in the address


class TagPlan(Struct, frozen=True, omit_defaults=True):
    name: str
    stamp: str  # a page that was stored under another stamp is out of date
    ids: str  # a regular expression that finds its visits' ids
    steps: list[StepPlan]
    goals: list[Goal]
    carry: list[tuple[str, str]]
    rivals: list[str]  # running experiments that share a selector and a page with it
    watched: list[str]  # the selectors of its features and goals
    coded: bool = False  # the page's own code may show it, so `pagebandit.ready` displays it
    structural: bool = False  # some variant adds or moves nodes


class Planned:
    """An experiment in one state, with its plan ready to send and to match."""

    def __init__(self, live: Live, state: State, rivals: list[str], kind: TagKind) -> None:
        self.live, self.state, self.name = live, state, live.experiment.name
        self.plan = _plan(live, state, rivals, kind)
        self.encoded = msgspec.Raw(msgspec.json.encode(self.plan))
        self._steps = [(re.compile(step.paths, re.I).match, step) for step in self.plan.steps]
        self._goals = [re.compile(goal.url, re.I).match for goal in self.plan.goals if goal.url]

    def step_at(self, path: str, named: str | None) -> StepPlan | None:
        """As `stepAt` in runs.js: the step that the tag names, or else the first with this path."""
        if named and (found := [step for step in self.plan.steps if step.name == named]):
            return found[0]
        return next((step for match, step in self._steps if match(path)), None)

    def has_goal_at(self, path: str) -> bool:
        return any(match(path) for match in self._goals)


def _plan(live: Live, state: State, rivals: list[str], kind: TagKind) -> TagPlan:
    definition = live.experiment.definition
    features, urls = definition.features, [goal.url for goal in definition.goals if goal.url]
    names = definition.steps or [""]
    redirected = definition.redirect and (features[definition.redirect.feature].step or names[0])
    steps = [
        StepPlan(
            name,
            tested_pattern(definition.paths_of(name), urls),
            selectors_at(definition, name),
            name == redirected,
        )
        for name in names
    ]
    watched = [selector for step in steps for selector in step.selectors]
    watched += filter(None, (goal.click or goal.submit for goal in definition.goals))
    values = [value for feature in features.values() for value in feature.variants.values()]
    stamped = repr((live.id, live.experiment.version, state, live.entry.shipped))
    # An experiment without paths or selectors may be a server's or an e-mail's, so a site's tag
    # must not count it just because the page listens for another.
    own_code = bool(definition.paths) and not all(f.selector for f in features.values())
    return TagPlan(
        name=definition.name,
        stamp=blake2b(stamped.encode(), digest_size=4).hexdigest(),
        ids=rf"\b[0-9a-f]{{8}}{live.id:06x}[0-9a-f]{{18}}\b",  # see model/ids.py
        steps=steps,
        goals=[replace(g, url=path_pattern([g.url])) if g.url else g for g in definition.goals],
        carry=list(definition.carry.items()),
        rivals=rivals,
        watched=list(dict.fromkeys(watched)),
        coded=kind == "experiment" or own_code,
        structural=any(edit[0] in ("html", "order") for v in values for edit in edits_of(v)),
    )


class SitePlans:
    """One site's experiments, as they are at one time."""

    def __init__(self, states: Iterable[tuple[Live, State]]) -> None:
        self._states = {live.experiment.name: (live, state) for live, state in states}
        self._planned: dict[tuple[str, TagKind], Planned] = {}

    def planned(self, name: str, kind: TagKind) -> Planned | None:
        if (name, kind) not in self._planned and name in self._states:
            self._planned[name, kind] = Planned(*self._states[name], self._rivals(name), kind)
        return self._planned.get((name, kind))

    @cached_property
    def served(self) -> list[Planned]:
        """Shipped pages come first, so that an experiment on the same element starts from them."""
        unserved = (*UNRELEASED, "archived")
        names = [name for name, (_, state) in self._states.items() if state not in unserved]
        found = filter(None, (self.planned(name, "site") for name in sorted(names)))
        return sorted(found, key=lambda planned: planned.state != "shipped")

    @cached_property
    def _running(self) -> dict[str, dict[str, Places]]:
        """By selector, and then by experiment."""
        found = defaultdict[str, dict[str, Places]](dict)
        for name, (live, state) in self._states.items():
            if state == "running":
                places = places_of(live.experiment.definition)
                for selector in places.paths:
                    found[selector][name] = places
        return found

    def _rivals(self, name: str) -> list[str]:
        ours = places_of(self._states[name][0].experiment.definition)
        others = {n: p for key in ours.paths for n, p in self._running.get(key, {}).items()}
        return sorted(n for n, theirs in others.items() if n != name and shared(ours, theirs))


class TagPlans:
    """Every site's, kept in step with the catalog and the clock."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._looked = catalog, 0.0
        self._sites: dict[str, tuple[object, SitePlans]] = {}

    def of_site(self, site: str, now: float) -> SitePlans:
        if abs(now - self._looked) > FRESH_SECONDS:
            self._look(now)
        return self._sites[site][1] if site in self._sites else SitePlans([])

    def of_experiment(self, live: Live, now: float, kind: TagKind) -> Planned:
        site, name = live.experiment.definition.site, live.experiment.name
        planned = self.of_site(site, now).planned(name, kind)
        if not planned or planned.live.experiment is not live.experiment:
            self._look(now)  # it has been applied or edited since the last look
            planned = self.of_site(site, now).planned(name, kind)
        return planned or Planned(live, live.entry.state_at(now), [], kind)

    def _look(self, now: float) -> None:
        by_site = defaultdict[str, list[tuple[Live, State]]](list)
        for live in self._catalog.by_id.values():
            state = live.entry.state_at(now)
            # One attribution window after the end, no visit can earn any more, so the tag may treat
            # the experiment as archived.
            over = now > live.experiment.ends + live.experiment.attribution_window
            by_site[live.experiment.definition.site].append(
                (live, "archived" if state == "ended" and over else state)
            )
        old, self._sites, self._looked = self._sites, {}, now
        for site, states in by_site.items():
            mark = [(id(live.experiment), state, live.entry.shipped) for live, state in states]
            same = site in old and old[site][0] == mark
            self._sites[site] = old[site] if same else (mark, SitePlans(states))
