"""Runs Debian's `wrk` against a server on loopback."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SUMMARY = """
function done(summary, latency)
  local e = summary.errors
  print(string.format("[%d,%d,%d,%d,%d]", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), e.status + e.timeout + e.read + e.connect))
end
"""


@dataclass(frozen=True)
class Run:
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float
    errors: int


def wrk(url, script, *arguments, connections=64, seconds=5, allow_errors=False):
    """`script` is Lua text, and `arguments` go to its `init`."""
    assert url.startswith("http://127.0.0.1:")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "load.lua")
        file.write_text(script + SUMMARY)
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=10s", "-s", file]
        output = subprocess.check_output(["wrk", *options, url, "--", *arguments], text=True)
    requests, micros, median, p99, errors = json.loads(output.splitlines()[-1])
    assert allow_errors or not errors, output
    return Run(requests, requests / micros * 1e6, median / 1000, p99 / 1000, errors)
