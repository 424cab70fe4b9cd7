"""Visitors' chance to buy and expected spend, and why one gets a page. It records nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from pagebandit.model.arrays import Array
from pagebandit.model.experiment.context import Context, category
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.explain.combinations import combinations
from pagebandit.model.explain.descriptions import why_text
from pagebandit.model.explain.insights import Contribution, Score, Why
from pagebandit.model.explain.parts import own_fields
from pagebandit.model.explain.shapley import shapley
from pagebandit.model.explain.units import hidden_units
from pagebandit.model.policy.network_policy import NetworkPolicy
from pagebandit.model.policy.policy import Policy, Prediction
from pagebandit.model.refusal import Refusal

Sent: TypeAlias = Mapping[str, Any]
MOST_PREDICTIONS = 4000  # for one explanation: more make it finer, and slower
RAREST_CHOICE = 0.05  # A variant that fewer visitors get is not the best one for all.


def predicts(policy: Policy, experiment: Experiment) -> bool:
    if isinstance(policy, NetworkPolicy) and not policy.network.trained:
        return False  # it would give everyone its prior
    return policy.predict([experiment.context({})], experiment.control[None]) is not None


def described_context(experiment: Experiment, sent: Sent) -> Context:
    """Here, unlike in a decision, the caller may say what a funnel's earlier steps showed."""
    return tuple(
        category(sent.get(field.name), f"context.{field.name}") if field.journey else value
        for field, value in zip(experiment.fields, experiment.context(sent), strict=True)
    )


class Scorer:
    def __init__(
        self, experiment: Experiment, policy: Policy, usual: Sequence[Context], now: float
    ) -> None:
        """`experiment` is one step's view, and `usual` are the contexts of recent visitors."""
        self.experiment, self._policy, self._stored, self._now = experiment, policy, usual, now
        self._rules = Rules(experiment)
        self.fields = own_fields(experiment)  # they get the credit for a named segment

    def context(self, sent: Sent) -> Context:
        return described_context(self.experiment, sent)

    def scores(
        self, sent: Sequence[Sent], variants: Mapping[str, str] | None = None
    ) -> list[Score]:
        contexts = []
        for index, one in enumerate(sent):
            try:
                contexts.append(self.context(one))
            except Refusal as refusal:
                field = (refusal.field or "").replace("context", f"contexts[{index}]", 1)
                raise Refusal(refusal.message, field) from None
        return self.score(contexts, variants)

    def score(
        self, contexts: Sequence[Context], variants: Mapping[str, str] | None = None
    ) -> list[Score]:
        """On the page that each is likeliest to get, with any named variants swapped in."""
        pages = self._pages(contexts, variants or {})
        prediction = self._predict(contexts, pages)
        spends = [None] * len(pages) if prediction.spend is None else prediction.spend.tolist()
        shown = list(map(bytes, pages))
        names = {
            page: {name: variant.name for name, variant in self.experiment.variants(page).items()}
            for page in set(shown)
        }
        return list(map(Score, map(names.__getitem__, shown), prediction.rates.tolist(), spends))

    def forecast(self, revenue: bool) -> dict[str, float]:
        """By feature: what recent visitors are expected to bring on their own variants, over what
        they would on the one that is best for all of them together."""
        contexts = self._usual
        pages, gains = self._pages(contexts, {}), {}

        def worth(shown: Pages) -> float:
            found = self._predict(contexts, shown)
            in_money = found.spend if revenue else None
            return float(np.mean(found.rates if in_money is None else in_money))

        own = worth(pages)
        for name, f in self.experiment.live_features.items():
            used = np.flatnonzero(np.bincount(pages[:, f]) >= RAREST_CHOICE * len(pages))
            if len(used) > 1:
                column = np.arange(pages.shape[1]) == f
                best = max(worth(np.where(column, slot, pages).astype(np.uint8)) for slot in used)
                gains[name] = max(0.0, own / best - 1)
        return gains

    def why(self, sent: Sent, variants: Mapping[str, str] | None = None) -> Why:
        experiment, context = self.experiment, self.context(sent)
        (score,) = self.score([context], variants)
        page = experiment.page(score.variants)

        def outputs(contexts: list[Context]) -> Array:
            """(contexts, 2): the page's log-odds, and what it has over the control page's."""
            contexts = list(map(self._segmented, contexts))
            own, control = (self._log_odds(contexts, one) for one in (page, experiment.control))
            return np.column_stack([own, own - control])

        slots = list(self.fields)
        usual = self._usual[: MOST_PREDICTIONS // (2 * len(slots) + 2)]
        means, shares = shapley(outputs, context, usual, slots, np.random.default_rng(0))
        contributions = [
            Contribution(experiment.fields[slot].name, context[slot], *share)
            for slot, share in zip(slots, shares.tolist(), strict=True)
        ]
        output, advantage = outputs([context])[0].tolist()
        crossed, units = [], []
        if isinstance(policy := self._policy, NetworkPolicy):
            crossed = combinations(policy.network, experiment, context, self._usual, page)
            units = hidden_units(policy, experiment, context, self._usual)
        control_rate = float(self._predict([context], experiment.control[None]).rates[0])
        original = score.variants == {
            name: variant.name for name, variant in experiment.variants(experiment.control).items()
        }
        return Why(
            text=why_text(score.rate, None if original else control_rate, contributions),
            score=score,
            control_rate=control_rate,
            output=output,
            usual_output=float(means[0]),
            advantage=advantage,
            usual_advantage=float(means[1]),
            contributions=sorted(
                contributions, key=lambda c: -abs(c.to_output) - abs(c.to_advantage)
            ),
            combinations=crossed,
            units=units,
        )

    @cached_property
    def _usual(self) -> list[Context]:
        """As wide as today's. Without visits, as in a clone, a visitor of whom nothing is known."""
        slots, sent = range(len(self.experiment.fields)), self.fields
        return [
            self._segmented(
                tuple(old[at] if at in sent and at < len(old) else None for at in slots)
            )
            for old in self._stored or [()]
        ]

    def _segmented(self, context: Context) -> Context:
        if not (tests := self.experiment.segments):
            return context
        return tuple([tests[at](context) if at in tests else v for at, v in enumerate(context)])

    def _pages(self, contexts: Sequence[Context], variants: Mapping[str, str]) -> Pages:
        pages = np.empty((len(contexts), len(self.experiment.features)), np.uint8)
        for allowed, rows in self._rules.split(contexts, self._now).items():
            if rows:
                draws = self._policy.candidates([contexts[row] for row in rows], allowed)
                whole = np.ascontiguousarray(draws, np.uint8).view(f"V{pages.shape[1]}")[..., 0]
                likeliest = [Counter(own).most_common(1)[0][0] for own in whole.tolist()]
                pages[rows] = self.experiment.pages(likeliest)
        for feature, variant in variants.items():
            at, slot = self.experiment.slots(feature, variant, "variants")
            pages[:, at] = slot
        return pages

    def _predict(self, contexts: Sequence[Context], pages: Pages) -> Prediction:
        prediction = self._policy.predict(contexts, pages)
        assert prediction, "only a policy that predicts can score"
        return prediction

    def _log_odds(self, contexts: Sequence[Context], page: Pages) -> Array:
        rates = self._predict(contexts, np.tile(page, (len(contexts), 1))).rates
        rates = rates.astype(float).clip(1e-12, 1 - 1e-12)
        return np.asarray(np.log(rates / (1 - rates)))
