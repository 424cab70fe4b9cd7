"""Events that must not get worse."""

from typing import Literal

from pagebandit.model.experiment.section import Section


class Guardrail(Section, frozen=True):
    worse: Literal["more", "fewer"] = "more"
    pause: bool = False
