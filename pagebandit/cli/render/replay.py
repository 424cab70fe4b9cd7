"""A replay's estimates as they look in a terminal."""

from pagebandit.cli.app import print_table
from pagebandit.model.formatting import count_text
from pagebandit.model.stats.off_policy import PolicyValue
from pagebandit.trainer.offline.replay import Replayed


def print_replay(result: Replayed) -> None:
    rates = result.measure == "conversions"
    form = ("{:.3%}" if rates else "{:,.3f}").format

    def cell(found: PolicyValue | None) -> str:
        if found is None:
            return "cannot be told from this log"
        if found.low is None or found.high is None:
            return f"{form(found.estimate)} (too few conversions)"
        return f"{form(found.estimate)} ({form(found.low)} to {form(found.high)})"

    print(
        f"{'Conversion rate' if rates else f'{result.measure} per visit'} on "
        f"{count_text(result.visits, 'visit')}, with 95% intervals. "
        f"As logged: {cell(result.logged)}"
    )
    if result.left_out:
        print(f"{result.left_out:,} more, of groups with a fixed page, were only learned from.")
    for name, found in result.strategies.items():
        print()
        rows = [
            ["doubly robust", cell(found.doubly_robust)],
            ["self-normalised", cell(found.self_normalised)],
            ["inverse propensity", cell(found.inverse_propensity)],
            ["effective sample size", f"{found.effective_sample_size:,.0f}"],
        ]
        print_table([name, ""], rows, left=2)
        if found.warning:
            print(f"warning: {found.warning}")
