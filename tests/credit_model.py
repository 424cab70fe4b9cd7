"""The six rules of docs/reference/counting.md as a plain program, and random histories for it.

It shares no code with the product. Times are in days. A `system` is what is being checked.
"""

import math
from dataclasses import dataclass, field

ATTRIBUTION, OUTCOME, STEPS = 30, 2, ("first", "second")


@dataclass
class Visit:
    id: str
    step: str
    variant: str
    decided: float
    began: float = math.inf
    window: float | None = None  # when the attribution window that it began in opened


@dataclass
class Sent:
    """An event, as its caller first sent it."""

    call: dict
    keyed: bool
    happened: float
    refunded: bool = False


@dataclass
class Visitor:
    name: str
    group: str | None = None
    visits: list = field(default_factory=list)
    windows: list = field(default_factory=list)
    saw: list = field(default_factory=list)  # (time, step, visit or None), oldest first
    sent: dict = field(default_factory=dict)

    def display(self, visit, now):
        if visit.began == math.inf:  # rule 1
            if not self.windows or now - self.windows[-1] >= ATTRIBUTION:  # rule 5
                self.windows.append(now)
            visit.began, visit.window = now, self.windows[-1]
        self.saw.append((now, visit.step, visit))

    def last_seen(self, time):
        return {step: visit for at, step, visit in self.saw if at <= time}.values()

    def of_visit(self, visit, window):
        """Rule 2. None for a visit that does not count."""
        if visit.began == math.inf:
            return None
        return worth(
            event
            for event in self.sent.values()
            if visit in self.last_seen(event.happened) and event.happened - visit.began <= window
        )

    def of_visitor(self, window):
        """Rule 6."""
        belonging = [event for event in self.sent.values() if any(self.last_seen(event.happened))]
        parts = [
            worth(event for event in belonging if 0 <= event.happened - opened <= window)
            for opened in self.windows
        ]
        converted, values, names = zip(*parts, strict=True) if parts else ((), (), ())
        return (any(converted), sum(values), set().union(*names)) if parts else None


def worth(events):
    """Rule 4: whether there is a conversion, its value, and the other events' names."""
    events = list(events)
    keyed = {event.call["event"] for event in events if event.keyed}
    left = [e for e in events if not e.refunded and (e.keyed or e.call["event"] not in keyed)]
    sales = [event for event in left if event.call["event"] == "conversion"]
    value = sum(event.call["value"] for event in sales if event.keyed)
    return bool(sales), value, {event.call["event"] for event in left} - {"conversion"}


def play(system, rng, names, days=14):
    """Plays a random history on both, checks each decision, and returns the model's visitors."""
    visitors, now, running, offered = [Visitor(name) for name in names], 0.0, True, "b0"
    for day in range(days):
        gap = rng.choice([0.5, 1.5, 6, 14, 33]) * rng.uniform(0.9, 1.1)
        now += gap
        system.wait(gap)
        if day and rng.random() < (0.25 if running else 0.6):
            system.run(running := not running)
        if day and rng.random() < 0.25:
            system.offer(offered := f"b{day}")
        for visitor in visitors:
            for step in STEPS:
                if rng.random() < 0.35:
                    _come(system, rng, visitor, step, now, running, offered)
            while visitor.visits and rng.random() < 0.45:
                _send(system, rng, visitor, now)
    return visitors


def _come(system, rng, visitor, step, now, running, offered):
    confirm = rng.random() < 0.5
    id, group, variant = system.decide(visitor.name, step, confirm)
    if not running:  # rule 3
        assert id == "uncounted"
        visitor.saw += [(now, any_step, None) for any_step in STEPS]
        return
    visit = next((visit for visit in reversed(visitor.visits) if visit.step == step), None)
    opened = visit and (visit.decided if visit.window is None else visit.window)
    if not visit or now - opened >= ATTRIBUTION or visit.variant not in ("a", offered):  # rule 5
        assert id not in [known.id for known in visitor.visits]
        assert variant in ("a", offered)
        visitor.visits.append(visit := Visit(id, step, variant, now))
    visitor.group = visitor.group or group
    assert (id, group, variant) == (visit.id, visitor.group, visit.variant)
    if not confirm or visit.began < math.inf:
        visitor.display(visit, now)
    if confirm and rng.random() < 0.6:
        system.send({"visit": id, "event": "display"}, keyed=False)
        visitor.display(visit, now)


def _send(system, rng, visitor, now):
    kind, visit = rng.random(), rng.choice(visitor.visits).id
    name = rng.choice(["conversion", "conversion", "click"])
    orders = [event for event in visitor.sent.values() if event.keyed]
    if kind < 0.15 and visitor.sent:  # a repeat
        event = rng.choice(list(visitor.sent.values()))
        system.send(event.call, event.keyed, event.keyed and now - event.happened)
    elif kind < 0.3 and orders:
        (order := rng.choice(orders)).refunded = True
        system.send(order.call | {"visit": visit, "status": "refunded"}, keyed=True)
    elif kind < 0.65:
        ago = rng.choice([0, 0, rng.uniform(0.1, 3), rng.uniform(0.1, 40)])
        id = f"order-{len(orders)}"
        call = {"visit": visit, "event": name, "id": id, "value": rng.randrange(1, 100)}
        visitor.sent[id] = Sent(call, True, now - ago)
        system.send(call, True, ago)
    else:
        call = {"visit": visit, "event": name, "value": 1000}
        visitor.sent.setdefault((visit, name), Sent(call, False, now))
        system.send(call, keyed=False)


def check(visitor, outcomes, window):
    """`outcomes` has the product's outcome for each visit, by its id."""

    def plain(result):
        return result and (result.converted, result.value, set(result.events))

    for place, visit in enumerate(visitor.visits):
        outcome = outcomes[visit.id]
        assert plain(outcome.visit) == visitor.of_visit(visit, window), (visit, visitor)
        assert plain(outcome.visitor) == (None if place else visitor.of_visitor(window)), visitor
