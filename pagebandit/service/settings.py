"""What a worker is told when it starts."""

import secrets

from msgspec import Struct, field


class Settings(Struct, frozen=True, kw_only=True):
    database_url: str
    admin_token: str = ""
    data_dir: str
    rate_limit: float
    trusted_proxies: tuple[str, ...] = ()
    public_url: str | None = None
    alert_webhook: str | None = None
    country_header: str | None = None
    country_file: str | None = None
    stripe_secret: str | None = None
    spool_megabytes: float = 1024
    demo: bool = False
    run: str = field(default_factory=secrets.token_hex)  # the same for all of a service's workers
