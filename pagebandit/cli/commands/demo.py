"""`demo`."""

import math
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from pagebandit.cli.app import DatabaseUrl, app
from pagebandit.cli.process.serving import (
    HOST,
    PORT,
    RATE_LIMIT,
    Host,
    Port,
    RateLimit,
    Serving,
    Workers,
)


@app.command()
def demo(
    host: Host = HOST,
    port: Port = PORT,
    workers: Workers = 1,
    rate_limit: RateLimit = RATE_LIMIT,
    visitors: Annotated[float, typer.Option(min=1, help="Simulated visitors a second.")] = 200,
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the dashboard in a browser.")] = True,
    data_dir: Annotated[
        Path | None, typer.Option(help="Keep the data here; by default it is deleted.")
    ] = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Run everything, with an example landing page and simulated visitors."""
    import tempfile
    import webbrowser

    from pagebandit.cli.admin_token import token_file
    from pagebandit.cli.demo import show
    from pagebandit.cli.files.definitions import read_definitions
    from pagebandit.cli.process.stack import running
    from pagebandit.service.auth.sessions import sign_in_link

    files = read_definitions([Path(show.__file__).with_name("experiment.toml")])
    with tempfile.TemporaryDirectory(prefix="pagebandit-demo-") as scratch:
        serving = Serving(
            host=host, port=port, workers=workers, rate_limit=rate_limit,
            data_dir=data_dir or Path(scratch), database_url=database_url,
        )  # fmt: skip
        with running(serving, files, demo=True) as stack:
            link = sign_in_link(stack.settings, stack.url, "/dashboard/experiments/demo")
            print(f"\nThe landing page: {stack.url}/demo/\nThe dashboard:    {link}")
            if not data_dir and token_file(Path(scratch)):
                # The token is printed because the link expires, and its file is in a temporary
                # folder.
                print(f"Its admin token:  {stack.settings.admin_token}")
            print("Ctrl-C stops everything.\n", flush=True)
            desktop = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
            if browser and desktop and sys.stdout.isatty():
                webbrowser.open(link)
            show.show(stack, visitors, math.inf if seconds is None else seconds)
