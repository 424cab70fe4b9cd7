"""How often an analysis reports a pattern where there is none, and finds one that was planted.

python benchmarks/insights.py plain   [--allocator Even|Thompson|Network] [--runs N] [--visits N]
python benchmarks/insights.py planted [the same] [--floor SHARE]
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from pagebandit.trainer.insights.analysis import analyse
from tests import planted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", choices=["plain", "planted"])
    parser.add_argument("--allocator", default="Thompson", choices=["Even", "Thompson", "Network"])
    parser.add_argument("--runs", type=int, default=100, help="for each world")
    parser.add_argument("--visits", type=int, default=20_000)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--floor", type=float, help="the network's lowest random share")
    parser.add_argument("--only", help="one world's name")
    options = parser.parse_args()
    settings = {"exploration": {"end": options.floor}} if options.floor else {}
    worlds = planted.PLAIN if options.worlds == "plain" else planted.PLANTED
    for number, (name, world) in enumerate(worlds.items()):
        if options.only not in (None, name):
            continue
        counts = Counter()
        for seed in range(options.first_seed, options.first_seed + options.runs):
            allocator = getattr(planted, options.allocator)
            sample = planted.simulate(world, options.visits, [number, seed], allocator, **settings)
            insights = analyse(sample)
            if options.worlds == "planted":
                counts["found"] += planted.FOUND[name](insights)
            else:
                invented = planted.inventions(name, insights)
                counts.update([*invented, *["any"] * bool(invented)])
        print(f"{name:30} {options.runs} runs: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
