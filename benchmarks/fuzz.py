"""Runs schemathesis against the OpenAPI document of a service of its own: no 500 and no hang.

python -m benchmarks.fuzz [EXAMPLES]      it needs `pip install schemathesis`
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.load import megabytes
from benchmarks.scratch import scratch
from tests.servers import TOKEN, Server

CONTEXT = {"source": "category", "cart": "number", "member": "flag"}
CONFIG = '[parameters]\n"path.name" = "fuzzed"\n"path.key" = "fuzzed"\n'

if __name__ == "__main__":
    with scratch() as (folder, url), Server(folder, url) as server:
        server.apply(name="fuzzed", context=CONTEXT)
        server.decide_all("fuzzed", [{}] * 50)
        (folder / "schemathesis.toml").write_text(CONFIG)
        command = [
            Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json",
            "--header", f"Authorization: Bearer {TOKEN}", "--seed", "0", "--request-timeout", "10",
            "--checks", "not_a_server_error,response_schema_conformance", "--max-redirects", "0",
            "--phases", "coverage,fuzzing", "--max-examples", [*sys.argv, "50"][1],
            # These would stop the experiment, and with it most of what there is to test.
            "--exclude-path-regex", "/(pause|archive|ship)$",
        ]  # fmt: skip
        done = subprocess.run(command, cwd=folder)
        print(f"the worker holds {megabytes(server.children('worker')[0]):.0f} MB")
        log = server.log.read_text()
        print(
            log[log.find("Traceback") :][:6000] if "Traceback" in log else "no traceback in the log"
        )
    sys.exit(done.returncode or "Traceback" in log)
