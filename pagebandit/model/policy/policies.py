"""Every kind of policy, and its stored form."""

import numpy as np

from pagebandit.model.arrays import from_array, pack, to_array, unpack
from pagebandit.model.experiment.experiment import Experiment
from pagebandit.model.policy.fixed_policy import EvenPolicy, FixedPolicy
from pagebandit.model.policy.network_policy import NetworkPolicy
from pagebandit.model.policy.policy import Policy
from pagebandit.model.policy.probes import Plan, PlannedPolicy
from pagebandit.model.policy.scored_policy import ScoredPolicy

KINDS: dict[str, type[Policy]] = {
    policy.kind: policy for policy in (FixedPolicy, EvenPolicy, NetworkPolicy, ScoredPolicy)
}


def first_policy(strategy: str, experiment: Experiment) -> Policy:
    """What a group is served until its learner has published."""
    if strategy == "control":
        return FixedPolicy(experiment.control)
    if strategy == "fixed":
        return FixedPolicy.named(experiment)
    if strategy == "network":
        return NetworkPolicy.untrained(experiment)
    return EvenPolicy(experiment.control)


def encode_policy(policy: Policy, identity: str = "", plan: Plan | None = None) -> bytes:
    """The stored form. A policy that is to be served needs its `GroupSection.identity`."""
    arrays = policy.arrays()
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise FloatingPointError(f"the policy's {name} is not finite")
    if plan:
        arrays = arrays | {"plan": to_array(plan)}
    return pack(arrays | {"kind": to_array(policy.kind), "identity": to_array(identity)})


def decode_policy(data: bytes, experiment: Experiment) -> Policy:
    return decode_planned(data, experiment).policy


def decode_planned(data: bytes, experiment: Experiment) -> PlannedPolicy:
    """Reads a policy and its plan.

    If the group's strategy has changed since, it returns the new strategy's first policy instead.
    """
    arrays = unpack(data)
    identity = from_array(arrays.pop("identity"), str)
    plan = from_array(arrays.pop("plan"), Plan) if "plan" in arrays else Plan()
    if identity and experiment.group and identity != experiment.options.identity:
        return PlannedPolicy(first_policy(experiment.options.strategy, experiment))
    kind = KINDS[from_array(arrays.pop("kind"), str)]
    return PlannedPolicy(kind.load(arrays, experiment), plan.within(experiment))
