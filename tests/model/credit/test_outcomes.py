"""The rule of credit, on histories that are held in memory."""

import random

import pytest
from msgspec.structs import replace

from pagebandit.model.credit.events import Event, Status
from pagebandit.model.credit.exposures import Exposures, FamilyVisit
from pagebandit.model.credit.outcomes import outcomes
from pagebandit.model.times import DAY
from tests import credit_model
from tests.credit_model import ATTRIBUTION, OUTCOME, STEPS
from tests.experiments import experiment

START = 1_800_000_000
EXPERIMENT = experiment()


def member(number, seen, *, step=0, confirm=False, origin=None, alias_of=None):
    id = int(seen).to_bytes(4) + number.to_bytes(12)
    return FamilyVisit(id, origin, alias_of, step, seen, confirm, None)


def event(visit, after, name="conversion", *, keyed=False, id="", value=None, dated=None):
    happened = None if dated is None else START + dated
    return Event(visit.id, keyed, name, id, value, Status.approved, START + after, happened)


class Memory:
    """Keeps one visitor's rows as Postgres would. Each call takes a moment."""

    def __init__(self, rng):
        self.family, self.events, self.variants = [], {}, {}
        self.rng, self.now, self.running, self.offered = rng, START, True, "b0"

    def wait(self, days):
        self.now += days * DAY

    def run(self, running):
        self.running = running

    def offer(self, variant):
        self.offered = variant

    def turn(self, place, parity):
        turns = self.family[place].interruptions or []
        if len(turns) % 2 == parity:
            self.family[place] = replace(self.family[place], interruptions=[*turns, self.now])

    def decide(self, visitor, step, confirm):
        self.now += 0.001
        current = {STEPS[visit.step]: place for place, visit in enumerate(self.family)}
        if not self.running:
            for place in current.values():
                self.turn(place, 0)
            return "uncounted", "paused", "a"
        exposures = Exposures(self.family, self.events.values(), ATTRIBUTION * DAY)
        visit = self.family[current[step]] if step in current else None
        if (
            visit
            and not exposures.has_ended(visit.id, self.now)
            and self.variants[visit.id] in ("a", self.offered)
        ):
            self.turn(current[step], 1)
            if not confirm:
                self.send({"visit": visit.id.hex(), "event": "display"}, keyed=False)
        else:
            origin, index = self.family[0].id if self.family else None, STEPS.index(step)
            visit = member(len(self.family), self.now, step=index, confirm=confirm, origin=origin)
            self.family.append(visit)
            self.variants[visit.id] = self.rng.choice(["a", self.offered])
        return visit.id.hex(), "learner", self.variants[visit.id]

    def send(self, call, keyed, ago=0):
        self.now += 0.001
        key = bytes.fromhex(call["visit"]), keyed, call["event"], call.get("id", "")
        status = Status[call.get("status", "approved")]
        new = Event(
            *key, call.get("value"), status, self.now, self.now - ago * DAY if ago else None
        )
        known = self.events.get(key, new)
        self.events[key] = replace(known, status=max(status, known.status))


@pytest.mark.parametrize("window", [ATTRIBUTION, OUTCOME])
def test_random_histories_come_to_what_the_documented_rule_says(window):
    seen = set()
    for seed in range(1000):
        rng = random.Random(seed)
        (visitor,) = credit_model.play(memory := Memory(rng), rng, ["u"])
        events = list(memory.events.values())
        rng.shuffle(events)
        found = outcomes(memory.family, events, EXPERIMENT, window * DAY)
        by_id = {v.id.hex(): outcome for v, outcome in zip(memory.family, found, strict=True)}
        credit_model.check(visitor, by_id, window)
        seen |= {outcome.visit and outcome.visit.converted for outcome in found}
    assert seen == {None, False, True}


def test_a_conversion_that_overtakes_its_display_counts_and_one_long_before_it_does_not():
    visit = member(0, START, confirm=True)
    for gap, converted in [(2, True), (600, False)]:
        events = [event(visit, 1000 - gap), event(visit, 1000, "display")]
        assert outcomes([visit], events, EXPERIMENT)[0].visit.converted == converted


def test_a_payment_that_confirms_a_sign_up_keeps_its_time_unless_revenue_is_optimized():
    visit = member(0, START)
    events = [event(visit, 60), event(visit, 3 * DAY, keyed=True, id="o1", value=9)]
    for settings, lag in [({}, 60), ({"optimize": "revenue", "currency": "EUR"}, 3 * DAY)]:
        (outcome,) = outcomes([visit], events, experiment(**settings))
        assert (outcome.visit.lag, outcome.visit.value) == (lag, 9)


def test_a_trial_is_as_late_as_its_first_charge_where_revenue_is_optimized():
    visit = member(0, START)
    trial = event(visit, 60, keyed=True, id="trial", value=0)
    charge = event(visit, 14 * DAY, keyed=True, id="charge", value=9)
    revenue = experiment(optimize="revenue", currency="EUR")
    assert outcomes([visit], [trial], revenue)[0].visit.lag == 60
    assert outcomes([visit], [trial, charge], revenue)[0].visit.lag == 14 * DAY
    assert outcomes([visit], [trial, charge], EXPERIMENT)[0].visit.lag == 60


def test_an_id_is_one_order_on_two_steps_and_a_new_one_in_the_next_attribution_window():
    first = member(0, START)
    second = member(1, START + 10, step=1, origin=first.id)
    again = member(2, START + 35 * DAY, origin=first.id)
    events = [
        event(visit, visit.seen - START + 20, keyed=True, id="1", value=5)
        for visit in (first, second, again)
    ]
    found = outcomes([first, second, again], events, EXPERIMENT)
    assert [outcome.visit.value for outcome in found] == [5, 5, 5]
    assert found[0].visitor.value == 10


def test_a_return_adds_to_the_settled_visitor_only_once_its_own_outcome_window_has_closed():
    first = member(0, START)
    again = member(1, START + 35 * DAY, origin=first.id)
    history = [first, again], [event(again, 35 * DAY + 5)], EXPERIMENT, DAY
    assert not outcomes(*history, unripe={again.id})[0].visitor.converted
    assert outcomes(*history)[0].visitor.converted


def test_an_alias_is_no_visit_and_its_events_are_those_of_the_visit_that_it_repeats():
    real = member(0, START + 100)
    alias = member(1, START, origin=real.id, alias_of=real.id)
    own, repeat = outcomes([real, alias], [event(alias, 50, keyed=True, dated=50)], EXPERIMENT)
    assert (own.visit.converted, own.visit.lag, repeat.visit) == (True, 50, None)


def test_an_outcome_window_never_reaches_past_the_attribution_window():
    visit, brief = member(0, START), experiment(attribution_window="1h")
    assert not outcomes([visit], [event(visit, 7200)], brief, DAY)[0].visit.converted
