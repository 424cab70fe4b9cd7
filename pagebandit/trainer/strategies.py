"""Every strategy by name, and what the daemon, the simulator and replay share in running them."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import get_args

from msgspec.structs import replace

from pagebandit.model.experiment.experiment import Experiment, Group
from pagebandit.model.experiment.group_checks import check_groups
from pagebandit.model.experiment.groups import (
    HOLDOUT,
    IMPORTED,
    LEARNER,
    STRATEGIES,
    GroupSection,
    Method,
)
from pagebandit.model.policy.policy import Policy
from pagebandit.model.refusal import Refusal
from pagebandit.store.learning.policies import Seat
from pagebandit.trainer.baselines.fixed import FixedLearner
from pagebandit.trainer.learner import Learner

# Each is imported when it is first needed, since TensorFlow and scikit-learn take seconds.
LEARNERS = {
    "network": "network.learner:NetworkLearner",
    "fixed": "baselines.fixed:FixedLearner",
    "even": "baselines.even:EvenLearner",
    "ab": "baselines.ab:AbLearner",
    "thompson": "baselines.thompson:ThompsonLearner",
    "genetic": "baselines.genetic:GeneticLearner",
    "clusters": "baselines.clusters:ClustersLearner",
    "svr": "baselines.svr:SvrLearner",
    "svm": "baselines.svm:SvmLearner",
}
# What `--strategy` takes: each strategy, and the forms of some.
PRESETS = {
    **{name: GroupSection(strategy=name) for name in STRATEGIES},
    "thompson:segments": GroupSection(strategy="thompson", per_segment=True),
    "genetic:segments": GroupSection(strategy="genetic", per_segment=True),
    **{f"clusters:{m}": GroupSection(strategy="clusters", method=m) for m in get_args(Method)},
}


def learner_class(strategy: str) -> type[Learner]:
    learner: type[Learner] = resolve_name(f"pagebandit.trainer.{LEARNERS[strategy]}")
    return learner


def with_strategy(experiment: Experiment, name: str) -> Experiment:
    """The experiment with one group, which runs this preset: with the file's options, if any."""
    if name not in PRESETS:
        raise Refusal(f"there is no {name[:64]!r}; there are: {', '.join(PRESETS)}", "strategy")
    own = [g for g in experiment.definition.groups.values() if g.strategy == name and not g.best_of]
    group = replace(own[0], share=None) if own else PRESETS[name]
    alone = replace(experiment, definition=replace(experiment.definition, groups={LEARNER: group}))
    check_groups(alone)
    return alone


def learns_from(group: Group, source: str) -> bool:
    """Whether a group's learner is given the visits of the group named `source`.

    The holdout shows all controls together. The network models whole pages, so to it that is free
    evidence; counting would credit each control with the worth of the others.
    """
    return source in (group.name, IMPORTED) or (source, group.strategy) == (HOLDOUT, "network")


def publish_all(learners: Mapping[Seat, Learner], now: float) -> dict[Seat, Policy]:
    """Each learner's policy. A fixed group is first shown that of the group it is frozen from."""
    fixed = {seat: one for seat, one in learners.items() if isinstance(one, FixedLearner)}
    policies = {seat: one.publish(now) for seat, one in learners.items() if seat not in fixed}
    for (step, group), learner in fixed.items():
        if learner.source:
            learner.follow(policies[step, learner.source], now)
        policies[step, group] = learner.publish(now)
    return policies
