"""What a worker works out once for an experiment's browsers: origins, contexts and edits."""

from functools import lru_cache, partial
from typing import TypeAlias

from pagebandit.model.experiment.element_edits import Edit, edits_of
from pagebandit.model.experiment.targeting import ORIGIN, allows_origin
from pagebandit.model.refusal import Refusal
from pagebandit.service.decide.live import CACHED_PAGES, Live
from pagebandit.service.visitors.contexts import Contexts

MOST_REFUSED = 10
Edits: TypeAlias = dict[str, tuple[str, list[Edit]]]  # by feature: its selector, and what to do


class Frontend:
    def __init__(self, live: Live) -> None:
        self.experiment, self._steps = live.experiment, live.steps
        self.contexts = Contexts(self.experiment)
        self.origins = self.experiment.definition.origins
        self._allows = lru_cache(256)(partial(allows_origin, self.origins))
        self.edits = lru_cache(CACHED_PAGES)(self._edits)
        self._refused: set[str] = set()

    def check_origin(self, origin: str | None) -> None:
        """Browsers always name the calling page. Other callers could claim any, so need none."""
        if origin and not self._allows(origin[:300]):
            raise Refusal(
                f"{origin[:100]!r} is not among the `origins` of {self.experiment.name}; add it "
                "to the experiment file",
                "Origin",
                403,
            )

    def refused(self, origin: str) -> str:
        """The name under which a refused origin is counted. Any caller can make origins up."""
        if len(self._refused) < MOST_REFUSED and len(origin) < 100 and ORIGIN.fullmatch(origin):
            self._refused.add(origin)
        return origin if origin in self._refused else "another origin"

    def _edits(self, step: int, page: bytes) -> Edits:
        definition, (_, values) = self.experiment.definition, self._steps[step].describe(page)
        redirected = definition.redirect and definition.redirect.feature
        return {
            name: (definition.selector_of(name), edits_of(value))
            for name, value in values.items()
            if name != redirected
        }


_frontends: dict[int, Frontend] = {}


def frontend_of(live: Live) -> Frontend:
    frontend = _frontends.get(live.id)
    if frontend is None or frontend.experiment is not live.experiment:
        frontend = _frontends[live.id] = Frontend(live)
    return frontend
