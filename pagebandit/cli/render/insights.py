"""An analysis, and "why this page?", for the terminal."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pagebandit.cli.app import print_table, printable
from pagebandit.model.explain.descriptions import hidden_layer_text, spell
from pagebandit.model.explain.insights import Bin, Calibration, Cell, Insights, Pair, Reach, Why
from pagebandit.model.formatting import (
    UNKNOWN,
    count_text,
    decimal,
    lift,
    lift_text,
    money,
    percent,
)
from pagebandit.model.glossary import TERMS

NOTHING = "None beyond chance so far."
BAR = 20  # characters


def print_insights(found: Insights) -> None:
    where = f"{found.experiment}, step {found.step}" if found.step else found.experiment
    visits = count_text(found.visits, "matured visit")
    print(
        f"{where}: {'a sample of ' * found.sampled}{visits}, "
        f"{count_text(found.conversions, 'conversion')}"
    )
    if not found.visits:
        return print("There is nothing to explain until visits are older than the `delay`.")
    _segments(found)
    _heading("Rules: which variant is best for whom")
    print("\n".join(f"{printable(rule.text)}." for rule in found.rules) or NOTHING)
    _reach(found.rules_reach)
    _heading("Fields that matter, by their share of the evidence")
    weighty = [
        [w.field, percent(w.choice, 0), percent(w.rate, 0)]
        for w in found.fields
        if w.choice + w.rate
    ]
    _table(["field", "for which variant works", "for who converts"], weighty)
    _variants(found)
    _heading("Variants that work together, or clash")
    _table(["variant", "with", "odds ratio"], [_pair(p) for p in found.pairs if p.found], left=2)
    _reach(found.pairs_reach)
    _bubbles(found)
    return _calibration(found.calibration)


def print_why(why: Why) -> None:
    score = why.score
    print(printable(why.text))
    print(f"Page: {_page(score.variants)}")
    if score.spend is not None:
        print(f"Expected spend: {money(score.spend)}")
    _heading("Contributions, in log-odds")
    rows = [("a usual visitor", "", why.usual_output, why.usual_advantage)]
    rows += [(c.field, spell(c.value), c.to_output, c.to_advantage) for c in why.contributions]
    rows += [("this visitor", "", why.output, why.advantage)]
    print_table(
        ["field", "value", "to converting", "to the lead over the control"],
        [
            [field, value, decimal(one, 3, "+"), decimal(other, 3, "+")]
            for field, value, one, other in rows
        ],
        left=2,
    )
    if why.combinations:
        _heading("Fields that the network reads together; this is part of their contributions")
        print_table(
            ["combination", "visitors", "to converting", "to the lead over the control"],
            [
                [
                    c.description,
                    percent(c.share, 0),
                    decimal(c.to_output, 3, "+"),
                    decimal(c.to_advantage, 3, "+"),
                ]
                for c in why.combinations
            ],
        )
    _heading(hidden_layer_text(why))
    if fired := [
        [u.unit, "; ".join(u.responds_to), decimal(u.activation, 2, "+"), decimal(u.usual, 2, "+")]
        for u in why.units
        if u.fired
    ]:
        print_table(["unit", "goes", "activation", "usually"], fired, left=2)


def _segments(found: Insights) -> None:
    _heading(f"Segments, against the holdout: {TERMS['holdout']}")
    for segment in found.segments:
        named = f" ({segment.description})" if segment.kind == "named" else ""
        rate = "" if segment.rate is None else f", {percent(segment.rate, 2)} convert"
        print(
            f"{'discovered: ' * (segment.kind == 'discovered')}{segment.name}{named}: "
            f"{count_text(segment.visits, 'visit')}, {percent(segment.share, 0)} of all{rate}"
        )
        if verdict := segment.verdict:
            print(f"  {verdict.advice.upper()}  {verdict.reason}")


def _variants(found: Insights) -> None:
    _heading(
        f"Each variant's lift in {found.measure} over its feature's others "
        "(* differs from elsewhere beyond doubt)"
    )
    for feature in dict.fromkeys(cell.feature for cell in found.segments[0].cells):
        rows = [[cell for cell in s.cells if cell.feature == feature] for s in found.segments]
        print_table(
            [feature, *[f"{cell.variant} " for cell in rows[0]]],
            [
                [f"  {s.name}", *map(_cell, row)]
                for s, row in zip(found.segments, rows, strict=True)
            ],
        )


def _bubbles(found: Insights) -> None:
    _heading("Variety: the effective number of pages that a segment sees (1 is a filter bubble)")
    rows = [
        [
            s.name,
            _page(v.top_page),
            percent(v.top_share, 0),
            decimal(v.pages_at_first, 1),
            decimal(v.pages, 1),
        ]
        for s in found.segments
        if (v := s.variety)
    ]
    headings = ["segment", "commonest page", "its share", "at first", "now"]
    _table(headings, rows, left=2, empty="Too few visits so far.")


def _calibration(calibration: Calibration | None) -> None:
    _heading("Calibration of the scores, on visits that came after the policy that scored them")
    if not calibration:
        return print("Too few such visits are past the outcome window, or no strategy predicts.")
    _bins("chance to buy", calibration.rate, partial(percent, digits=2))
    if calibration.spend:
        _bins("spend", calibration.spend, money)
    return print(f"A buyer outscores a non-buyer {percent(calibration.auc, 0)} of the time.")


def _bins(what: str, bins: list[Bin], write: Callable[[float], str]) -> None:
    top, rows = max(one.observed.estimate for one in bins), []
    for one in bins:
        seen = one.observed
        figures = f"{write(seen.estimate)} ({write(seen.low)} to {write(seen.high)})"
        bar = "#" * round(BAR * seen.estimate / top)
        rows.append([bar, write(one.predicted), figures, one.visits])
    print_table([what, "predicted", "observed", "visits"], rows)


def _reach(reach: Reach | None) -> None:
    if reach:
        print(reach.text)


def _cell(cell: Cell) -> str:
    return (lift_text(cell.lift) if cell.lift else UNKNOWN) + ("*" if cell.differs else " ")


def _pair(pair: Pair) -> list[str]:
    names = f"{pair.feature} = {pair.variant}", f"{pair.other_feature} = {pair.other_variant}"
    return [*names, lift(pair.synergy or 0)]


def _page(variants: dict[str, str]) -> str:
    return ", ".join(f"{feature} = {variant}" for feature, variant in variants.items())


def _heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def _table(headings: list[str], rows: list[list[Any]], left: int = 1, empty: str = NOTHING) -> None:
    return print_table(headings, rows, left=left) if rows else print(empty)
