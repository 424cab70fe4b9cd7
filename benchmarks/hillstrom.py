"""Replays Hillstrom's 64,000 customers through the HTTP API, in five orders.

    python benchmarks/hillstrom.py FOLDER     FOLDER holds hillstrom.csv.gz

A customer converts when the e-mail chosen is the one that they were really sent, and they visited.
The score is the visit rate among those matches. Data: Kevin Hillstrom, MineThatData, 2008.
"""

import argparse
import asyncio
import csv
import gzip
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.scratch import scratch
from tests.client import Client
from tests.servers import Server

EMAILS = {"none": "No E-Mail", "mens": "Mens E-Mail", "womens": "Womens E-Mail"}
CONTEXT = {
    "recency": "number",
    "history_segment": "category",
    "history": "number",
    "mens": "flag",
    "womens": "flag",
    "zip_code": "category",
    "newbie": "flag",
    "channel": "category",
}
CHUNK = 1000  # customers sent between two looks at the trainer's progress
MOST_UNLEARNED = 2000


async def replay(server, name, customers):
    matches, path = [], f"/v1/experiments/{name}"
    clients = [Client(server.port) for _ in range(16)]

    async def send(client, waiting):
        for customer in waiting:
            context = {field: customer[field] for field in CONTEXT}
            decision = await client.call(f"{path}/decide", {"context": context})
            if decision["values"]["email"] == customer["segment"]:
                matches.append(customer["visit"] == "1")
                if matches[-1]:
                    await client.call(f"{path}/convert", {"visit": decision["visit"]})

    for start in range(0, len(customers), CHUNK):
        waiting = iter(customers[start : start + CHUNK])
        await asyncio.gather(*(send(client, waiting) for client in clients))
        while (await clients[0].call(f"{path}/report", key=True))[
            "trained"
        ] < start + CHUNK - MOST_UNLEARNED:
            await asyncio.sleep(0.2)
    return np.mean(matches)


async def replay_all(server, names, customers, first_order):
    orders = [
        np.random.default_rng(first_order + i).permutation(len(customers))
        for i in range(len(names))
    ]
    return await asyncio.gather(
        *(
            replay(server, name, [customers[i] for i in order])
            for name, order in zip(names, orders, strict=True)
        )
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--orders", type=int, default=5)
    parser.add_argument("--first-order", type=int, default=0)
    options = parser.parse_args()
    with gzip.open(options.folder / "hillstrom.csv.gz", "rt") as file:
        customers = list(csv.DictReader(file))
    with scratch() as (folder, url), Server(folder, url) as server:
        names = [server.apply({"email": EMAILS}, context=CONTEXT) for _ in range(options.orders)]
        started = time.monotonic()
        scores = asyncio.run(replay_all(server, names, customers, options.first_order))
    print("orders:", *(f"{score:.2%}" for score in scores))
    print(f"mean: {np.mean(scores):.2%}, in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
