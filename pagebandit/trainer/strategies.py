"""Every strategy's learner, by name. Each is imported when it is first needed."""

from pkgutil import resolve_name

from pagebandit.trainer.learner import Learner

LEARNERS = {"network": "pagebandit.trainer.network.learner:NetworkLearner"}


def learner_class(strategy: str) -> type[Learner]:
    learner: type[Learner] = resolve_name(LEARNERS[strategy])
    return learner
