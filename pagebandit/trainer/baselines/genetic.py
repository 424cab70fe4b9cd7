"""A genetic algorithm (Holland, 1975) that evolves a population of pages, or one per segment.

Fitness is a page's yield per visit, shrunk towards its population's. After each generation the
fitter half survives, and breeds the rest by tournament selection, uniform crossover and mutation.
A gene is a block of features that rules tie together, so every child is allowed. A population has
converged once no child has taken the lead for some generations. It then serves its champion alone,
and evolves again if another page overtakes that.
"""

import numpy as np
from msgspec import Struct, field

from pagebandit.model.arrays import Array
from pagebandit.model.credit.visits import Labels, Visits
from pagebandit.model.experiment.experiment import Experiment, Pages
from pagebandit.model.policy.scored_policy import ScoredPolicy, Scores
from pagebandit.trainer.baselines.base import VARIANT_SPREAD, BaselineState, Classic
from pagebandit.trainer.baselines.tally import Tally, Totals, page_keys

POPULATION = 12
# A generation lasts this many conversions per page: longer ones select more surely, and less often.
GENERATION_CONVERSIONS = 6
CONVERGED_AFTER = 8  # generations in which no child took the lead
DRAWS = 128  # Traffic is divided among the pages by rank, in this many equal parts.
RANK_DECAY = 0.005  # the least fit page's traffic, relative to the fittest's
MOST_PAGES = 8192  # Counts are kept for this many pages. Beyond it, the least seen are dropped.


class Generation(Struct):
    pages: Pages  # (pages, features), all different; the survivors first, fittest to least
    conversions: int = 0  # in this generation
    stalled: int = 0  # generations since a child took the lead


class GeneticState(BaselineState, kw_only=True):
    populations: list[Generation] = []  # by part
    variants: list[int] = []  # the slots that might be shown at the last edit, by feature in turn
    tally: Tally = field(default_factory=Tally)


class GeneticLearner(Classic[GeneticState]):
    blank = GeneticState

    def edit(self, experiment: Experiment) -> None:
        super().edit(experiment)
        state, allowed = self.state, self.allowed
        self._size = min(self.options.population or POPULATION, allowed.count)
        named = [f.name for f in experiment.fields if f.segment and self.options.per_segment]
        usual = experiment.definition.optimize
        self._goals = [usual, *((self.options.goals or {}).get(name, usual) for name in named)]
        founder = experiment.control[None]
        state.populations += [Generation(founder) for _ in self._goals[len(state.populations) :]]
        rng, known = state.rng(), set(state.variants)
        state.variants = [256 * f + v for f, vs in enumerate(self.choices) for v in vs.tolist()]
        new = [divmod(variant, 256) for variant in state.variants if known and variant not in known]
        for population in state.populations:
            pages = experiment.pages([page.tobytes() for page in population.pages])
            retired = [feature.retired for feature in experiment.features]
            pages = np.where(retired, experiment.control, pages)
            pages = pages[allowed.holds(pages)]
            if new:  # each new variant enters at once, in a page of its own
                entrants = [allowed.showing(*variant).sample(1, rng) for variant in new]
                half = self._size // 2
                pages, population.stalled = np.vstack([pages[:half], *entrants, pages[half:]]), 0
            population.pages = self._filled(pages, rng)

    def take(self, visits: Visits, labels: Labels, shown: int, sign: int) -> None:
        state, parts = self.state, self.parts(visits)
        usual, labels = labels, self._towards_goals(labels, parts)
        state.conversions += sign * int(labels.converted.sum() - usual.converted.sum())
        state.tally.add(page_keys(visits.pages, parts), labels, shown, sign)
        won = np.bincount(parts[labels.converted], minlength=len(state.populations))
        for population, count in zip(state.populations, won.tolist(), strict=True):
            population.conversions += sign * count
        if len(state.tally.keys) > MOST_PAGES:
            living = [page_keys(p.pages, part) for part, p in enumerate(state.populations)]
            kept = np.isin(state.tally.keys, np.concatenate(living))
            kept[np.argsort(-state.tally.visits, kind="stable")[: MOST_PAGES // 2]] = True
            state.tally.keep(kept)

    def publish(self, now: float) -> ScoredPolicy:
        state, allowed, rng = self.state, self.allowed, self.state.rng()
        table = np.zeros((len(state.populations), DRAWS, sum(allowed.sizes)), np.float32)
        for part, population in enumerate(state.populations):
            if population.conversions >= GENERATION_CONVERSIONS * self._size:
                self._next_generation(part, rng)
            pages = self._ranked(part)
            if population.stalled >= CONVERGED_AFTER:
                pages = pages[:1]
            # Every page gets a draw, and the rest fall away geometrically with the rank.
            weights = (RANK_DECAY ** (np.arange(len(pages)) / len(pages))).cumsum()
            more = weights.searchsorted(np.linspace(0, weights[-1], DRAWS - len(pages)))
            shown = np.vstack([pages, pages[more]]) + allowed.starts
            np.put_along_axis(table[part], shown, 1, axis=1)
        return self.policy(Scores(table, allowed.sizes, self.segments), floor=self.explore)

    def _towards_goals(self, labels: Labels, parts: Array) -> Labels:
        """Where a segment's goal is another event, that event is its conversion."""
        converted, values = labels.converted.copy(), labels.values.copy()
        for part, goal in enumerate(self._goals):
            if goal not in ("conversions", "revenue", self.experiment.definition.goal):
                rows = np.flatnonzero(parts == part).tolist()
                converted[rows] = [bool(labels.events) and goal in labels.events[r] for r in rows]
                values[rows] = 0
        return Labels(converted, values, labels.lags)

    def _totals(self, part: int, pages: Pages) -> Totals:
        return self.state.tally.read(page_keys(pages, part), self._goals[part] == "revenue")

    def _ranked(self, part: int) -> Pages:
        pages = self.state.populations[part].pages
        fitness = self._totals(part, pages).shrunk(VARIANT_SPREAD)
        return np.asarray(pages[np.argsort(-fitness, kind="stable")])

    def _next_generation(self, part: int, rng: np.random.Generator) -> None:
        population, ranked = self.state.populations[part], self._ranked(part)
        half = (len(ranked) + 1) // 2
        elders = population.pages[: 1 if population.stalled >= CONVERGED_AFTER else half]
        held = bool((elders == ranked[0]).all(axis=1).any())
        population.stalled, population.conversions = (population.stalled + 1) * held, 0
        if population.stalled < CONVERGED_AFTER:
            survivors = ranked[:half]
            ranked = self._filled(np.vstack([survivors, self._children(survivors, rng)]), rng)
        population.pages = ranked

    def _children(self, parents: Pages, rng: np.random.Generator) -> Pages:
        """Breeds extra children, since some are duplicates. `parents` has the fittest first."""
        count, genes = 4 * self._size, [b for b in self.allowed.blocks if len(b.options) > 1]
        children, fathers = parents[rng.integers(len(parents), size=(2, 2, count)).min(axis=0)]
        mutants = self.allowed.sample(count, rng)
        mutation = self.options.mutation or 1 / (len(genes) + 1)
        for gene in genes:
            for donors, chance in ((fathers, 0.5), (mutants, mutation)):
                cells = np.flatnonzero(rng.random(count) < chance)[:, None], list(gene.features)
                children[cells] = donors[cells]
        return np.asarray(children)

    def _filled(self, pages: Pages, rng: np.random.Generator) -> Pages:
        """Makes a population of the first distinct pages, topped up with random ones."""
        few = self.allowed.count <= 16 * self._size
        others = rng.permutation(self.allowed.pages) if few else self.allowed.sample(256, rng)
        pages = np.vstack([pages, others])
        firsts = np.sort(np.unique(page_keys(pages), return_index=True)[1])
        return np.asarray(pages[firsts[: self._size]])
