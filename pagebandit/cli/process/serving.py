"""The options of the commands that run the service, each declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pagebandit.cli.app import DATA_DIR, DatabaseUrl, DataDir, Many, parse_list
from pagebandit.model.refusal import Refusal

if TYPE_CHECKING:
    from pagebandit.service.settings import Settings

HOST, PORT = "127.0.0.1", 8000
# This is far above what an office or a mobile carrier brings to one landing page.
RATE_LIMIT = 200.0

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on.")]
Workers = Annotated[int, Option(min=1, max=64, help="Service processes.")]
RateLimit = Annotated[
    float,
    Option(
        min=0, help="Keyless calls a second, per address and worker. 0 lifts every keyless limit."
    ),
]
PublicUrl = Annotated[str | None, Option(help="Where visitors' browsers reach the service.")]
MetricsPort = Annotated[
    str | None, Option(help="Also serve metrics, without a key, at PORT or HOST:PORT.")
]


@dataclass(frozen=True, kw_only=True)
class Serving:
    host: Host = HOST
    port: Port = PORT
    workers: Workers = 1
    rate_limit: RateLimit = RATE_LIMIT
    trusted_proxy: Annotated[
        Many, Option(help="An address or network whose forwarding headers count. May be repeated.")
    ] = None
    public_url: PublicUrl = None
    country_header: Annotated[
        str | None, Option(help="The trusted proxy's header for a country, such as CF-IPCountry.")
    ] = None
    country_file: Annotated[Path | None, Option(help="A MaxMind-format file of countries.")] = None
    stripe_secret: Annotated[
        str | None, Option(help="Stripe's signing secret, for the site `default`.")
    ] = None
    alert_webhook: Annotated[str | None, Option(help="A URL to post every site's alerts to.")] = (
        None
    )
    spool_megabytes: Annotated[
        float, Option(min=0.1, max=1e6, help="The most to keep on disk while Postgres is away.")
    ] = 1024.0
    metrics_port: MetricsPort = None
    data_dir: DataDir = DATA_DIR
    database_url: DatabaseUrl = None

    def settings(self) -> "Settings":
        """What a worker is told. An option that cannot work is refused here, before any starts."""
        from pagebandit.service.settings import Settings

        proxies = tuple(parse_list(self.trusted_proxy))
        for proxy in proxies:
            try:
                ip_network(proxy, strict=False)
            except ValueError:
                raise Refusal(
                    f"{proxy!r} is not an address or network", "--trusted-proxy"
                ) from None
        if self.country_header and not proxies:
            raise Refusal("anyone could send it, so it needs --trusted-proxy", "--country-header")
        if self.country_file:
            from pagebandit.service.visitors.countries import open_country_file

            open_country_file(str(self.country_file)).close()
        if self.alert_webhook:
            from pagebandit.model.news.destinations import check_webhook

            check_webhook(self.alert_webhook, "--alert-webhook")
        return Settings(
            database_url=self.database_url or "",
            data_dir=str(self.data_dir),
            rate_limit=self.rate_limit,
            trusted_proxies=proxies,
            public_url=public_or_local(self.public_url) if self.public_url else None,
            country_header=self.country_header,
            country_file=str(self.country_file.resolve()) if self.country_file else None,
            stripe_secret=self.stripe_secret and self.stripe_secret.strip(),
            alert_webhook=self.alert_webhook,
            spool_megabytes=self.spool_megabytes,
        )


def with_serving(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the command's first parameter, a `Serving`, as an option for each field."""
    own = list(inspect.signature(command).parameters.values())[1:]
    options = inspect.signature(Serving).parameters

    @wraps(command)
    def gather(**given: Any) -> None:
        serving = Serving(**{name: given.pop(name) for name in options})
        command(serving, **given)

    vars(gather)["__signature__"] = inspect.Signature([*own, *options.values()])
    return gather


def public_or_local(public_url: str | None, port: int = PORT) -> str:
    """The service's address: the checked --public-url, or else that of `up` on this machine."""
    from pagebandit.model.web.links import service_url

    return service_url(public_url or f"http://{HOST}:{port}")
