"""The evidence plan as it reaches the workers: the holdout's share, and the probes.

A probe is forced exploration of one variant. It puts the variant into some of a policy's equally
likely pages, beside the policy's own choice for the other features. Those pages go through the menu
like any others, so the logged propensities stay exact.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.allowed import Allowed
from pagebandit.model.experiment.context import Context
from pagebandit.model.experiment.experiment import Experiment, Group, Pages
from pagebandit.model.policy.policy import Policy


class Probe(Struct, frozen=True):
    feature: int
    variant: int
    share: float  # of the visitors whose page the policy chooses


class Plan(Struct, frozen=True, omit_defaults=True):
    holdout: float | None = None  # None where the file fixes the share
    probes: tuple[Probe, ...] = ()
    random_share: float = 0.0  # a floor under the policy's own random share
    seed: int = 0  # decides which pages the probes go into

    def groups(self, experiment: Experiment) -> tuple[Group, ...]:
        """The groups under this plan, whose holdout is ignored if the file has since fixed one."""
        if experiment.sizes_holdout and self.holdout:
            return experiment.groups_with(self.holdout)
        return experiment.groups

    def within(self, view: Experiment) -> "Plan":
        """The plan with only the probes of one step's features."""
        own = [probe for probe in self.probes if not view.features[probe.feature].retired]
        return replace(self, probes=tuple(own))


NO_PLAN = Plan()


class PlannedPolicy:
    """A policy with its evidence plan applied, which is how it is served."""

    def __init__(self, policy: Policy, plan: Plan = NO_PLAN) -> None:
        self.policy, self.plan = policy, plan
        self._places: WeakKeyDictionary[Allowed, tuple[Array, Pages]] = WeakKeyDictionary()

    def random_share(self, experiment: Experiment, now: float) -> float:
        return max(self.policy.random_share(experiment, now), self.plan.random_share)

    def candidates(self, contexts: Sequence[Context], allowed: Allowed) -> Pages:
        pages = self.policy.candidates(contexts, allowed)
        if not self.plan.probes:
            return pages
        if (places := self._places.get(allowed)) is None:
            places = self._places[allowed] = self._place(allowed, pages.shape[1])
        probed, variants = places
        pages = np.where(probed, variants, pages)
        for block in allowed.blocks:
            if len(block.features) > 1 and probed[:, block.features].any():
                _obey(pages, probed, list(block.features), block.options, allowed.sizes)
        return pages

    def _place(self, allowed: Allowed, draws: int) -> tuple[Array, Pages]:
        """Two (draws, features) arrays: where the probes are, and their variants.

        Each feature's draws are picked independently, so one visit can serve several probes.
        """
        features = len(allowed.sizes)
        order = np.random.default_rng(self.plan.seed).random((features, draws)).argsort(axis=1)
        probed, variants = np.zeros((draws, features), bool), np.zeros((draws, features), np.uint8)
        for probe in self.plan.probes:
            if allowed.shares[allowed.starts[probe.feature] + probe.variant]:
                free = order[probe.feature, probed[:, probe.feature].sum() :]
                rows = free[: max(1, round(probe.share * draws))]
                probed[rows, probe.feature], variants[rows, probe.feature] = True, probe.variant
        return probed, variants


def _obey(
    pages: Pages, probed: Array, features: list[int], options: Array, sizes: tuple[int, ...]
) -> None:
    """Where a probe has made a combination that a rule forbids, puts in the allowed one that keeps
    most of the probes, and then most of the policy's choices."""
    shape, own = [sizes[feature] for feature in features], pages[:, :, features]
    codes = np.ravel_multi_index(tuple(np.moveaxis(own, 2, 0)), shape)
    visits, draws = np.nonzero(~np.isin(codes, np.ravel_multi_index(tuple(options.T), shape)))
    if len(visits):
        wanted = np.c_[own[visits, draws], probed[:, features][draws]]
        distinct, places = np.unique(wanted, axis=0, return_inverse=True)
        variants, kept = np.split(distinct[:, None].astype(int), 2, axis=2)
        agreement = ((options == variants) * (1 + len(features) * kept)).sum(axis=2)
        nearest = options[agreement.argmax(axis=1)][places.ravel()]
        pages[visits[:, None], draws[:, None], features] = nearest
