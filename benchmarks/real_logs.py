"""Replays two public logs: `python -m benchmarks.real_logs DATA`.

DATA holds open-bandit/bts_men.csv.gz (ZOZO) and hillstrom/hillstrom.csv.gz (Kevin Hillstrom).
"""

import argparse
from pathlib import Path

import numpy as np

from pagebandit.model.experiment.definition import convert_definition
from pagebandit.model.experiment.revision import revise
from pagebandit.store.files.logs import read_log, with_even_split
from pagebandit.trainer.offline.replay import replay, with_page
from pagebandit.trainer.offline.seats import Seats
from pagebandit.trainer.strategies import with_strategy

EMAILS = ["No E-Mail", "Mens E-Mail", "Womens E-Mail"]
CUSTOMER = {
    **dict.fromkeys(["recency", "history"], "number"),
    **dict.fromkeys(["mens", "womens", "newbie"], "flag"),
    **dict.fromkeys(["zip_code", "channel"], "category"),
}


def plan(feature, variants, context, **settings):
    """An experiment with one feature, which spends nothing on evidence."""
    features = {feature: {"variants": dict.fromkeys(variants, "")}}
    tables = {"name": "real", "features": features, "context": context, **settings}
    return revise(None, convert_definition(tables | {"holdout": 0, "aim": "earn"}), 0.0)


def open_bandit(path):
    """The uniform policy's click rate, from the log of a Thompson sampler."""
    shop = plan("item_id", map(str, range(34)), {"position": "category"}, goal="click")
    log, _ = read_log(path, shop, {"probability": "propensity_score", "time": "timestamp"})
    return replay(shop, log, {"even": with_strategy(shop, "even")}, 0.0)


def hillstrom(path):
    mailing = plan("segment", EMAILS, CUSTOMER, goal="visit")
    log = with_even_split(read_log(path, mailing, {})[0], mailing, 0.0)
    entrants = {name: with_strategy(mailing, name) for name in ("network", "thompson", "even")}
    entrants |= {email: with_page(mailing, {"segment": email}) for email in EMAILS}
    show(replay(mailing, log, entrants, 0.0))

    seats, seat = Seats(mailing, 0), (0, "learner")
    for rows in np.array_split(np.arange(len(log)), 16):
        part = log.take(rows)
        part.visits.seen[:] = 0
        seats.learners[seat].learn(part.visits, part.labels, mailing.delay)
    seats.publish(mailing.delay)
    print("visit rate that the network predicts, and share sent:", ", ".join(EMAILS))
    slots = [mailing.live_fields[name][0] for name in ("mens", "womens")]
    for name, bought in (("men's", [True, False]), ("women's", [False, True])):
        contexts = [c for c in log.visits.contexts if [c[slot] for slot in slots] == bought]
        pages = [np.full((len(contexts), 1), email, np.uint8) for email in range(len(EMAILS))]
        rates = [seats.policies[seat].predict(contexts, page).rates.mean() for page in pages]
        ((_, menu),) = seats.menus(seat, contexts, mailing.delay)
        shares = menu.variant_probabilities().mean(axis=0)
        cells = (f"{rate:.1%} ({share:.1%})" for rate, share in zip(rates, shares, strict=True))
        print(f"  bought only {name} goods:", ", ".join(cells))


def show(result):
    print(f"{result.visits:,} visits, logged {result.logged.estimate:.4%}")
    for name, found in result.strategies.items():
        estimates = (found.inverse_propensity, found.self_normalised, found.doubly_robust)
        cells = [f"{e.estimate:.4%} ({e.low:.2%} to {e.high:.2%})" for e in estimates]
        print(f"  {name:14}", *cells, f"{found.effective_sample_size:,.0f}", sep="  ", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print("inverse propensity, self-normalised, doubly robust, effective sample size")
    show(open_bandit(data / "open-bandit/bts_men.csv.gz"))
    hillstrom(data / "hillstrom/hillstrom.csv.gz")
