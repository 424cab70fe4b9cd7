"""How often an analysis reports a pattern where there is none, and finds one that was planted.

python benchmarks/insights.py plain   [--allocator Even|Thompson|Network] [--runs N] [--visits N]
python benchmarks/insights.py planted [the same] [--size TIMES] [--aim AIM]

Every setting that is not given is the product's default.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pagebandit.trainer.insights.analysis import analyse
from tests import planted


def tally(worlds, name, insights):
    """What to count of one run."""
    if worlds == "plain":
        invented = planted.inventions(name, insights)
        return [*invented, *["any"] * bool(invented)]
    return {"found": int(planted.FOUND[name](insights)), "stray": +planted.strays(name, insights)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", choices=["plain", "planted"])
    parser.add_argument("--allocator", default="Network", choices=["Even", "Thompson", "Network"])
    parser.add_argument("--runs", type=int, default=20, help="for each world")
    parser.add_argument("--visits", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--size", type=float, default=1, help="multiplies the planted log-odds")
    parser.add_argument("--aim", default="balanced", choices=["earn", "balanced", "learn"])
    parser.add_argument("--only", help="one world's name")
    options = parser.parse_args()
    settings = {"holdout": "auto", "aim": options.aim}
    allocator = getattr(planted, options.allocator)
    worlds = planted.PLAIN if options.worlds == "plain" else planted.patterns(options.size)
    for number, (name, world) in enumerate(worlds.items()):
        if options.only not in (None, name):
            continue
        counts = Counter()
        for seed in range(options.first_seed, options.first_seed + options.runs):
            sample = planted.simulate(world, options.visits, [number, seed], allocator, **settings)
            counts.update(tally(options.worlds, name, analyse(sample)))
        print(f"{name:36} {options.runs} runs: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
