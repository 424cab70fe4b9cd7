"""The commands that keep running: `up`, `serve` and `train`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from pagebandit.cli.app import DATA_DIR, DatabaseUrl, DataDir, app
from pagebandit.model.refusal import Refusal

HOST, PORT = "127.0.0.1", 8000
LOCAL_URL = f"http://{HOST}:{PORT}"
RATE_LIMIT = 200.0  # far above what an office or a mobile carrier brings to one landing page
SPOOL_MEGABYTES = 1024.0

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
Workers = Annotated[int, typer.Option(min=1, max=64, help="Service processes.")]
RateLimit = Annotated[
    float,
    typer.Option(
        min=0, help="Keyless calls a second, per address and worker. 0 lifts every keyless limit."
    ),
]
TrustedProxy = Annotated[
    list[str] | None,
    typer.Option(help="An address or network whose forwarding headers count. May be repeated."),
]
PublicUrl = Annotated[str | None, typer.Option(help="Where visitors' browsers reach the service.")]
CountryHeader = Annotated[
    str | None, typer.Option(help="The trusted proxy's header for a country, such as CF-IPCountry.")
]
CountryFile = Annotated[Path | None, typer.Option(help="A MaxMind-format file of countries.")]
StripeSecret = Annotated[str | None, typer.Option(help="The signing secret of Stripe's webhook.")]
AlertWebhook = Annotated[str | None, typer.Option(help="A URL to post health alerts to.")]
SpoolMegabytes = Annotated[
    float, typer.Option(min=0.1, max=1e6, help="The most to keep on disk while Postgres is away.")
]
MetricsPort = Annotated[
    str | None, typer.Option(help="Also serve metrics, without a key, at PORT or HOST:PORT.")
]


@app.command()
def up(
    files: Annotated[list[Path] | None, typer.Argument(help="Experiment files or folders.")] = None,
    host: Host = HOST,
    port: Port = PORT,
    workers: Workers = 1,
    rate_limit: RateLimit = RATE_LIMIT,
    trusted_proxy: TrustedProxy = None,
    public_url: PublicUrl = None,
    country_header: CountryHeader = None,
    country_file: CountryFile = None,
    stripe_secret: StripeSecret = None,
    alert_webhook: AlertWebhook = None,
    spool_megabytes: SpoolMegabytes = SPOOL_MEGABYTES,
    metrics_port: MetricsPort = None,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Apply the files, then run the service, the trainer and a private Postgres."""
    files = files or []
    _run(**locals())


@app.command()
def serve(
    host: Host = HOST,
    port: Port = PORT,
    workers: Workers = 1,
    rate_limit: RateLimit = RATE_LIMIT,
    trusted_proxy: TrustedProxy = None,
    public_url: PublicUrl = None,
    country_header: CountryHeader = None,
    country_file: CountryFile = None,
    stripe_secret: StripeSecret = None,
    alert_webhook: AlertWebhook = None,
    spool_megabytes: SpoolMegabytes = SPOOL_MEGABYTES,
    metrics_port: MetricsPort = None,
    data_dir: DataDir = DATA_DIR,
    database_url: DatabaseUrl = None,
) -> None:
    """Run the service alone."""
    _run(files=None, **locals())


def _run(
    *,
    files: list[Path] | None,
    host: str,
    port: int,
    workers: int,
    rate_limit: float,
    trusted_proxy: list[str] | None,
    public_url: str | None,
    country_header: str | None,
    country_file: Path | None,
    stripe_secret: str | None,
    alert_webhook: str | None,
    spool_megabytes: float,
    metrics_port: str | None,
    data_dir: Path,
    database_url: str | None,
) -> None:
    from pagebandit.cli.files import read_definitions
    from pagebandit.cli.stack import running
    from pagebandit.model.links import service_url, way_in
    from pagebandit.service.settings import Settings

    if country_header and not trusted_proxy:
        raise Refusal("anyone could send it, so it needs --trusted-proxy", "--country-header")
    if country_file:
        from pagebandit.service.countries import open_country_file

        open_country_file(str(country_file)).close()
    settings = Settings(
        database_url=database_url or "",
        data_dir=str(data_dir),
        rate_limit=rate_limit,
        trusted_proxies=tuple(
            one.strip() for many in trusted_proxy or () for one in many.split(",") if one
        ),
        public_url=service_url(public_url) if public_url else None,
        country_header=country_header,
        country_file=str(country_file.resolve()) if country_file else None,
        stripe_secret=stripe_secret and stripe_secret.strip(),
        alert_webhook=alert_webhook,
        spool_megabytes=spool_megabytes,
    )
    definitions = None if files is None else read_definitions(files)
    with running(settings, host, port, workers, metrics_port, definitions) as stack:
        if stack.supervise(0):
            print(f"pagebandit is ready at {stack.url}", flush=True)
            if not os.environ.get("PAGEBANDIT_ADMIN_TOKEN"):
                print(f"The admin token is in {data_dir / 'admin-token'}", flush=True)
            for file in definitions or ():
                print(way_in(settings.public_url or stack.url, file.definition), flush=True)
        while stack.supervise():
            pass


@app.command()
def train(
    metrics_port: MetricsPort = None, data_dir: DataDir = DATA_DIR, database_url: DatabaseUrl = None
) -> None:
    """Run the trainer alone. Several share the experiments, and stand by for each other."""
    from pagebandit.cli.role import run_trainer
    from pagebandit.trainer.threads import ONE_THREAD

    os.environ.update(ONE_THREAD | dict(os.environ))  # before NumPy is loaded
    from pagebandit.cli.connect import database_at
    from pagebandit.cli.logs import start_logging

    start_logging("trainer")
    with database_at(data_dir, database_url) as url:
        if metrics_port:
            from pagebandit.cli.metrics_port import serve_metrics

            serve_metrics(metrics_port, url)
        run_trainer(url)
