"""Needs PAGEBANDIT_URL, and PAGEBANDIT_KEY from `pagebandit keys create my-server`."""

import json
import os
from urllib.request import Request, urlopen


def call(action, **body):
    url = f"{os.environ['PAGEBANDIT_URL']}/v1/experiments/spring-sale/{action}"
    headers = {"Authorization": f"Bearer {os.environ['PAGEBANDIT_KEY']}"}
    with urlopen(Request(url, json.dumps(body).encode(), headers), timeout=5) as response:
        return json.load(response)


decision = call("decide", visitor="customer-2", context={"source": "ads"})
print(decision["values"]["title"])
call("convert", visit=decision["visit"], id="order-2", value=20)
