"""Fuzzes the parsers in tests/parsers.py, and `restore`: no odd error, hang or unbounded memory.

python -m benchmarks.fuzz_parsers [--seconds 10] [NAME...]      it needs `pip install atheris`

Each parser is fuzzed twice, in a process of its own. Guided by coverage, libFuzzer finds wrong
turns in small inputs. Then samples are blindly damaged, or have a part repeated up to the largest
size that can reach the parser, which finds work that grows faster than the input.
"""

import argparse
import os
import random
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path

MOST_SECONDS, MOST_MEGABYTES = 5, 1000  # for one input; for the process
LENGTHS = (1, 1, 2, 2, 3, 4, 8, 30, 200)  # of the part that is repeated or damaged
PIECES = [
    b"[",
    b"{",
    b"a.",
    b"(",
    b" ",
    b"0",
    b",",
    b'"',
    b"\\",
    b"'",
    b"\n",
    b"\0",
    b"\xff",
    b"<a>",
]


class Hang(BaseException):
    """Not an `Exception`, which a parser might catch."""


class Trial:
    """Counts inputs, and keeps the first that raises each error at each place."""

    def __init__(self, name, read, folder):
        from pagebandit.model.arrays import Damaged
        from pagebandit.model.refusal import Refusal

        self.name, self.read, self.folder, self.expected = name, read, folder, (Refusal, Damaged)
        self.inputs, self.accepted, self.slowest, self.places = 0, 0, 0.0, set()

    def start(self):
        """libFuzzer's report, and the parser's own notes, go to a file."""
        os.dup2(
            os.open(self.folder / f"{self.name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2
        )

    def __call__(self, data):
        self.inputs, began = self.inputs + 1, time.monotonic()
        try:
            self.read(data)
            self.accepted += 1
        except self.expected:
            pass
        except (Exception, Hang) as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            if place not in self.places:
                self.places.add(place)
                (file := self.folder / f"{self.name}-{self.inputs}").write_bytes(data)
                print(f"  FINDING {file}: {place}: {str(error)[:100]!a}", flush=True)
        self.slowest = max(self.slowest, time.monotonic() - began)

    def finish(self, method):
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(
            f"{self.name:18} {method:7} {self.inputs:9,} inputs, {self.accepted:8,} accepted; "
            f"slowest {self.slowest:5.2f} s; {megabytes:4} MB",
            flush=True,
        )
        with (self.folder / "counts").open("a") as counts:
            print(self.inputs, file=counts)
        os._exit(bool(self.places) or megabytes > MOST_MEGABYTES)


def guided(trial, parser, options):
    import atheris

    trial.start()
    (corpus := trial.folder / f"{trial.name}.corpus").mkdir()
    for number, sample in enumerate(parser.samples):
        (corpus / str(number)).write_bytes(sample)
    words = sorted(set(re.findall(rb"\w{2,20}", b" ".join([b"true", *parser.samples]))))
    (dictionary := corpus.with_suffix(".words")).write_bytes(b"".join(b'"%b"\n' % w for w in words))
    deadline = time.process_time() + options.seconds

    def attempt(data):
        trial(data)
        if time.process_time() > deadline:
            trial.finish("guided")

    flags = {
        "seed": options.seed + 1, "timeout": MOST_SECONDS, "rss_limit_mb": MOST_MEGABYTES,
        "max_len": min(parser.largest, 200 + 2 * max(map(len, parser.samples))),
        "dict": dictionary, "artifact_prefix": f"{trial.folder}/{trial.name}-",
    }  # fmt: skip
    atheris.Setup(["fuzz", str(corpus), *(f"-{k}={v}" for k, v in flags.items())], attempt)
    atheris.Fuzz()


def blind(trial, parser, options):
    def hang(*_):
        raise Hang

    trial.start()
    signal.signal(signal.SIGALRM, hang)
    resource.setrlimit(resource.RLIMIT_DATA, (2 * MOST_MEGABYTES * 2**20,) * 2)
    rng, deadline = random.Random(options.seed), time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        data = changed(rng.choice(parser.samples), parser.largest, rng)
        signal.alarm(MOST_SECONDS)
        trial(data)
        signal.alarm(0)
    trial.finish("blind")


def changed(sample, largest, rng):
    at, length = rng.randrange(len(sample)), rng.choice(LENGTHS)
    before, part, after = sample[:at], sample[at : at + length], sample[at + length :]
    if rng.random() < 0.3:
        piece = rng.choice([part, rng.choice(PIECES)])
        return before + piece * ((largest - len(sample)) // len(piece)) + part + after
    flipped = bytes([part[0] ^ 1 << rng.randrange(8)]) + part[1:]
    return before + rng.choice([flipped + after, rng.randbytes(len(part)) + after, after, b""])


@contextmanager
def backups():
    """Postgres parses a backup. Ours is to refuse a damaged one and leave the database empty."""
    from benchmarks.scratch import scratch
    from pagebandit.cli.commands.upkeep import restore
    from pagebandit.model.refusal import Refusal
    from tests.parsers import Parser
    from tests.servers import sql

    def read(data):
        sql(url, "drop database if exists restored with (force)")
        sql(url, "create database restored")
        (file := folder / "backup").write_bytes(data)
        try:
            with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
                restore(file, folder, target := url.replace("/postgres?", "/restored?"))
        except Refusal:
            assert not sql(target, "select from pg_stat_user_tables"), "half restored"
            raise

    samples = [
        path.read_bytes() for path in Path(__file__).parents[1].glob("tests/formats/*/backup")
    ]
    with scratch() as (folder, url):
        yield Parser(read, samples, 2 * len(samples[0]))


def fails(work, *arguments):
    """Runs `work`, which must not return, in a process of its own."""
    if child := os.fork():
        return bool(os.waitpid(child, 0)[1])
    try:
        work(*arguments)
    except Exception:
        traceback.print_exc()
    os._exit(1)


def run_all(method, options, folder):
    if method is guided:
        import atheris
    with atheris.instrument_imports(include=["pagebandit"]) if method is guided else nullcontext():
        from tests.parsers import PARSERS
    failed = [
        name
        for name, parser in PARSERS.items()
        if name in (options.names or PARSERS)
        and fails(method, Trial(name, parser.read, folder), parser, options)
    ]
    if method is blind and "backup" in (options.names or ["backup"]):
        with backups() as parser:
            failed += ["backup"] * fails(
                blind, Trial("backup", parser.read, folder), parser, options
            )
    if failed:
        print(f"failed: {', '.join(failed)}; see {folder}", flush=True)
    os._exit(bool(failed))


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("names", nargs="*", help="by default, all")
    arguments.add_argument("--seconds", type=float, default=10, help="for each parser and method")
    arguments.add_argument("--seed", type=int, default=0)
    options, folder = arguments.parse_args(), Path(tempfile.mkdtemp(prefix="pagebandit-fuzz-"))
    failed = [fails(run_all, method, options, folder) for method in (guided, blind)]
    print(f"{sum(map(int, (folder / 'counts').read_text().split())):,} inputs in all")
    if not any(failed):
        shutil.rmtree(folder)
    sys.exit(any(failed))
