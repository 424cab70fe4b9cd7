"""The places that news can go to, and the mail server that e-mail goes through."""

import re
from typing import Annotated, Literal, TypeAlias
from urllib.parse import unquote, urlsplit

from msgspec import Meta, Struct

from pagebandit.model.experiment.definition import DEFAULT_SITE
from pagebandit.model.refusal import Refusal

Kind: TypeAlias = Literal["slack", "discord", "teams", "webhook", "email"]
Text = Annotated[str, Meta(max_length=2000)]
# The domains at which each chat tool takes webhooks.
DOMAINS: dict[Kind, tuple[str, ...]] = {
    "slack": ("hooks.slack.com", "hooks.slack-gov.com"),
    "discord": ("discord.com", "discordapp.com"),
    "teams": ("webhook.office.com", "logic.azure.com", "api.powerplatform.com"),
}
MAILBOX = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[A-Za-z0-9][A-Za-z0-9.-]{0,252}", re.ASCII)
SMTP_PORTS = {"smtp": 587, "smtps": 465}


class NewDestination(Struct, frozen=True, forbid_unknown_fields=True):
    address: Annotated[Text, Meta(description="A webhook's URL, or an e-mail address.")]
    kind: Annotated[Kind | None, Meta(description="By default it is told from the address.")] = None
    site: Text = DEFAULT_SITE


class Destination(Struct, frozen=True):
    """A webhook's URL is a secret, so `shown` has only its host."""

    id: int
    site: str
    kind: Kind
    shown: str
    sent: float | None  # when it last took a message
    error: str | None  # why the latest attempt failed, if it did


class MailServer(Struct, frozen=True, forbid_unknown_fields=True):
    url: Annotated[Text, Meta(description="Such as smtp://USER:PASSWORD@mail.example.com:587.")]
    sender: Annotated[Text, Meta(description="The address that the mail comes from.")]


class MailAccount(Struct, frozen=True):
    host: str
    port: int
    tls: Literal["implicit", "starttls", "off"]
    user: str
    password: str


def kind_of(address: str, asked: Kind | None = None) -> Kind:
    """Checks an address, and returns the kind that was asked for or that it shows."""
    if asked in (None, "email") and MAILBOX.fullmatch(address):
        return "email"
    if asked == "email" or ("@" in address and "://" not in address):
        raise Refusal("must be one e-mail address, such as team@example.com", "address")
    host = check_webhook(address, "address")
    for kind, domains in DOMAINS.items():
        if f".{host}".endswith(tuple(f".{domain}" for domain in domains)):
            return asked or kind
    return asked or "webhook"


def check_webhook(url: str, where: str) -> str:
    """Returns its host."""
    if not (host := _host(url, ("http", "https"))) or "@" in urlsplit(url).netloc:
        raise Refusal("must be a whole URL with no login, such as https://example.com/hook", where)
    return host


def shown(address: str) -> str:
    return address if MAILBOX.fullmatch(address) else urlsplit(address).hostname or ""


def mail_account(server: MailServer) -> MailAccount:
    if not MAILBOX.fullmatch(server.sender):
        raise Refusal("must be one e-mail address, such as news@example.com", "sender")
    host = _host(server.url, tuple(SMTP_PORTS))
    if not host or (url := urlsplit(server.url)).query not in ("", "tls=off"):
        raise Refusal(
            "must look like smtp://USER:PASSWORD@mail.example.com:587, or begin with smtps://; "
            "escape any @ : / ? or # in the login",
            "url",
        )
    return MailAccount(
        host,
        url.port or SMTP_PORTS[url.scheme],
        "implicit" if url.scheme == "smtps" else "off" if url.query else "starttls",
        unquote(url.username or ""),
        unquote(url.password or ""),
    )


def _host(url: str, schemes: tuple[str, ...]) -> str | None:
    """None unless the URL is one that a connection can be made to."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in schemes and parts.port != 0 and re.fullmatch("[!-~]+", url)
    except ValueError:
        return None
    return parts.hostname if usable else None
