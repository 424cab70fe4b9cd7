"""The commands that keep running: `up`, `serve` and `train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from pagebandit.cli.app import DATA_DIR, DatabaseUrl, DataDir, app
from pagebandit.cli.process.serving import MetricsPort, Serving, with_serving


@app.command()
@with_serving
def up(
    serving: Serving,
    files: Annotated[list[Path] | None, typer.Argument(help="Experiment files or folders.")] = None,
) -> None:
    """Apply the files, then run the service, the trainer and a private Postgres."""
    _run(serving, files or [])


@app.command()
@with_serving
def serve(serving: Serving) -> None:
    """Run the service alone."""
    _run(serving, None)


def _run(serving: Serving, files: list[Path] | None) -> None:
    from pagebandit.cli.admin_token import token_file
    from pagebandit.cli.files.definitions import read_definitions
    from pagebandit.cli.process.stack import running
    from pagebandit.service.snippet.markup import ways_in

    definitions = None if files is None else read_definitions(files)
    with running(serving, definitions) as stack:
        if stack.supervise(0):
            print(f"pagebandit is ready at {stack.url}", flush=True)
            if kept := token_file(serving.data_dir):
                print(f"The admin token is in {kept}", flush=True)
            address = stack.settings.public_url or stack.url
            for line in ways_in(address, [file.definition for file in definitions or ()]):
                print(line, flush=True)
        while stack.supervise():
            pass


@app.command()
def train(
    metrics_port: MetricsPort = None, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Run the trainer alone. Several share the experiments, and stand by for each other."""
    from pagebandit.cli.process.role import run_trainer
    from pagebandit.trainer.threads import ONE_THREAD

    # NumPy reads these variables only when it is loaded.
    os.environ.update(ONE_THREAD | dict(os.environ))
    from pagebandit.cli.connect import database_at
    from pagebandit.cli.process.log_lines import start_logging

    start_logging("trainer")
    with database_at(data_dir, database_url) as url:
        if metrics_port:
            from pagebandit.cli.process.metrics_port import serve_metrics

            serve_metrics(metrics_port, url)
        run_trainer(url)
