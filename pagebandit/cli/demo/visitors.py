"""Simulated visitors. They use the HTTP API, and the service is never told their tastes."""

import json
import math
import random
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import Any

from pagebandit.cli.process.stack import Stack

PATH = "/v1/experiments/demo"
BASE_LOG_ODDS = -3.2
TITLE_FOR_SOURCE = {"search": "calm", "ads": "bold", "newsletter": "team"}


def chance_to_buy(context: dict[str, Any], page: dict[str, str]) -> float:
    liking = (
        0.6 * (page["title"] == TITLE_FOR_SOURCE[context["source"]])
        + 0.4 * (page["button"] == ("orange" if context["device"] == "mobile" else "blue"))
        + 0.4 * (page["offer"] == ("seats" if context["team_size"] >= 20 else "month"))
        + 0.2 * (page["image"] == "chart")
    )
    return 1 / (1 + math.exp(-BASE_LOG_ODDS - liking - 0.3 * context["returning"]))


class DemoClient:
    def __init__(self, stack: Stack) -> None:
        self._connection = HTTPConnection(stack.host, stack.port, timeout=5)
        self._headers = {"authorization": f"Bearer {stack.settings.admin_token}"}

    def call(self, name: str, body: object = None) -> Any:
        """The answer, or None while a part is being restarted."""
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
        with suppress(OSError, HTTPException):
            self._connection.request(method, f"{PATH}/{name}", data, self._headers)
            response = self._connection.getresponse()
            answer = json.load(response)
            return answer if response.status == 200 else None
        self._connection.close()
        return None


def send_visitors(stack: Stack, per_second: float, stop: threading.Event) -> None:
    caller, rng, due = DemoClient(stack), random.Random(), time.monotonic()
    while not stop.wait(max(0.0, due - time.monotonic())):
        due = max(due + 1 / per_second, time.monotonic() - 1)
        context: dict[str, Any] = {
            "device": rng.choice(["mobile", "desktop"]),
            "source": rng.choice(list(TITLE_FOR_SOURCE)),
            "returning": rng.random() < 0.3,
            "team_size": math.ceil(rng.lognormvariate(2.5, 1)),
        }
        decision = caller.call("decide", {"context": context})
        if decision and rng.random() < chance_to_buy(context, decision["variants"]):
            value = round(rng.lognormvariate(3.8, 0.5), 2)
            caller.call("convert", {"visit": decision["visit"], "value": value})
