"""Runs the demo on a stack that is ready."""

import sys
import threading
import time
from typing import Any

from rich.live import Live

from pagebandit.cli.demo import view
from pagebandit.cli.demo.visitors import DemoClient, send_visitors
from pagebandit.cli.process.stack import Stack
from pagebandit.model.experiment.groups import LEARNER

SENDERS = 2
EXAMPLES: dict[str, dict[str, Any]] = {
    "ads, mobile, team of 3": {"source": "ads", "device": "mobile", "team_size": 3},
    "search, desktop, team of 8": {"source": "search", "device": "desktop", "team_size": 8},
    "newsletter, desktop, team of 50": {
        "source": "newsletter",
        "device": "desktop",
        "team_size": 50,
    },
}


def show(stack: Stack, per_second: float, seconds: float) -> None:
    stop, caller = threading.Event(), DemoClient(stack)
    for _ in range(SENDERS):
        arguments = stack, per_second / SENDERS, stop
        threading.Thread(target=send_visitors, args=arguments, daemon=True).start()
    terminal, pages = sys.stdout.isatty(), dict.fromkeys(EXAMPLES, "")
    started = due = time.monotonic()
    with Live(auto_refresh=False, redirect_stdout=terminal) as live:
        while stack.supervise() and (now := time.monotonic()) < started + seconds:
            if now < due or not (report := caller.call("report")):
                continue
            due = now + (1 if terminal else 5)
            if terminal:
                pages = {
                    who: _likeliest(caller, EXAMPLES[who]) or page for who, page in pages.items()
                }
                live.update(view.panel(report, now - started, pages), refresh=True)
            else:
                print(view.line(report, now - started), flush=True)
    stop.set()


def _likeliest(caller: DemoClient, context: dict[str, Any]) -> str | None:
    # The visit is never confirmed, so asking changes no count.
    body = {"context": context | {"returning": False}, "explain": True, "confirm": True}
    decision = caller.call("decide", body)
    if not decision or decision["group"] != LEARNER:
        return None
    return ", ".join(
        max(chances, key=chances.get) for chances in decision["probabilities"].values()
    )
