"""Database URLs as hosting providers print them, which are written for libpq.

asyncpg knows only some of libpq's parameters, and sends the others to the server as settings, which
it refuses. So they are dealt with here.
"""

import ssl
from pathlib import Path
from urllib.parse import quote, unquote

from msgspec import Struct

from pagebandit.model.refusal import Refusal

OPTION = "--database-url"
# These only tune the client. Keepalives are not needed, since every statement has a time limit.
IGNORED = (
    "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout",
    "client_encoding", "fallback_application_name", "load_balance_hosts", "sslcompression",
    "sslsni", "gssdelegation", "min_protocol_version", "max_protocol_version",
)  # fmt: skip
# These are safeguards that asyncpg lacks, with the values that do not insist on them.
OPTIONAL = {
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "sslcertmode": ("allow",),
    **dict.fromkeys(("require_auth", "requirepeer", "sslcrldir", "hostaddr"), ()),
}
FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
VERIFIED = "sslmode=verify-full&sslrootcert=system"


class Target(Struct, frozen=True):
    """What asyncpg is to connect to."""

    url: str
    pooled: bool  # behind PgBouncer, where no statement or setting may outlive a transaction
    connect_seconds: float | None


def for_driver(url: str) -> Target:
    base, parameters = _split(url)
    pooled = parameters.pop("pgbouncer", None) == "true"
    seconds = parameters.pop("connect_timeout", "0")
    if not (seconds.isascii() and seconds.isdigit()):
        raise Refusal("connect_timeout must be a whole number of seconds", OPTION)
    for name in IGNORED:
        parameters.pop(name, None)
    if parameters.get("sslmode") == "verify-full":
        # A verified certificate rules out a server in the middle, which is what binding is for.
        parameters.pop("channel_binding", None)
    for name, harmless in OPTIONAL.items():
        if name in parameters and (value := parameters.pop(name)) not in harmless:
            remedy = "remove it"
            if name == "channel_binding":
                remedy = f"replace it and sslmode by {VERIFIED}, which also proves who answers"
            raise Refusal(f"{name}={value[:40]} is not supported; {remedy}", OPTION)
    for name in FILES:
        if name in parameters and not Path(file := unquote(parameters[name])).is_file():
            raise Refusal(f"{name} names {file}, and there is no such file", OPTION)
    return Target(_joined(base, parameters), pooled, int(seconds) or None)


def for_libpq(url: str) -> tuple[str, str | None]:
    """The URL without its password, and that password."""
    base, parameters = _split(url)
    parameters.pop("pgbouncer", None)
    scheme, _, rest = base.partition("://")
    authority, slash, name = rest.partition("/")
    account, at, hosts = authority.rpartition("@")
    user, colon, in_account = account.partition(":")
    password = parameters.pop("password", in_account if colon else None)
    public = _joined(f"{scheme}://{user}{at}{hosts}{slash}{name}", parameters)
    return public, password and unquote(password)


def _split(url: str) -> tuple[str, dict[str, str]]:
    """The parameters' values stay escaped as they were."""
    if not url.startswith(("postgres://", "postgresql://")):
        raise Refusal("must look like postgresql://user:password@host/name", OPTION)
    base, _, query = url.partition("?")
    parameters = dict(pair.partition("=")[::2] for pair in query.split("&") if pair)
    if parameters.get("sslrootcert") == "system":  # libpq knows this only from version 16 on
        if not (roots := ssl.get_default_verify_paths().cafile):
            raise Refusal(
                "this system has no root certificates; name a file in sslrootcert", OPTION
            )
        parameters = {"sslmode": "verify-full"} | parameters | {"sslrootcert": quote(roots)}
    return base, parameters


def _joined(base: str, parameters: dict[str, str]) -> str:
    query = "&".join(f"{name}={value}" for name, value in parameters.items())
    return f"{base}?{query}" if query else base
