"""Hands one piece of news to its receiver. Every call here blocks, so it is made in a thread."""

import smtplib
import ssl
import urllib.error
import urllib.request
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from http.client import HTTPException
from typing import Any

import msgspec

from pagebandit.model.news import formats
from pagebandit.model.news.destinations import MailServer, mail_account
from pagebandit.model.news.stories import News
from pagebandit.model.web.links import with_query
from pagebandit.store.news.destinations import Receiver

WAIT_SECONDS = 15.0  # for each answer; giving up on a slow receiver too soon would repeat a message
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class NotDelivered(Exception):
    """Its text never quotes a URL or a password."""

    def __init__(self, cause: str, retry_after: float = 0.0) -> None:
        super().__init__("".join(filter(str.isprintable, cause))[:300])
        self.retry_after = retry_after


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into a GET, and lose the news without a word."""

    def redirect_request(self, *arguments: Any, **named: Any) -> None:
        return None


def send(receiver: Receiver, news: News, public_url: str | None) -> None:
    link, address = public_url and public_url + news.path, receiver.address
    try:
        if receiver.mail:
            _mail(receiver.mail, address, formats.email(news, link))
        else:
            # Unless it is told to wait, Discord answers before it has taken the message.
            if receiver.kind == "discord":
                address = with_query(address, "wait=true")
            _post(address, formats.PAYLOADS[receiver.kind](news, link))
    except urllib.error.HTTPError as error:
        wait = error.headers.get("retry-after", "").partition(".")[0]
        seconds = float(wait) if wait.isdecimal() else 0.0
        raise NotDelivered(f"it answered with status {error.code}", seconds) from None
    except OSError as error:
        # The errors of smtplib are subclasses of OSError, so they are caught here too.
        raise NotDelivered(str(getattr(error, "reason", None) or error)) from None
    except (HTTPException, ValueError) as error:
        # These errors may quote the webhook's secret URL, so only their type is reported.
        raise NotDelivered(type(error).__name__) from None


def _post(url: str, payload: dict[str, Any]) -> None:
    headers = {"content-type": "application/json", "user-agent": "pagebandit"}
    request = urllib.request.Request(url, msgspec.json.encode(payload), headers)
    urllib.request.build_opener(_NoRedirects).open(request, timeout=WAIT_SECONDS).close()


def _mail(server: MailServer, recipient: str, message: EmailMessage) -> None:
    account, domain = mail_account(server), server.sender.rpartition("@")[2]
    message["From"], message["To"] = f"pagebandit <{server.sender}>", recipient
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=domain)
    context, place = ssl.create_default_context(), (account.host, account.port, domain)
    smtp = (
        smtplib.SMTP_SSL(*place, timeout=WAIT_SECONDS, context=context)
        if account.tls == "implicit"
        else smtplib.SMTP(*place, timeout=WAIT_SECONDS)
    )
    try:
        smtp.ehlo()
        if account.tls == "starttls" and (
            smtp.has_extn("starttls") or account.host not in LOOPBACK
        ):
            smtp.starttls(context=context)  # it fails if the server does not offer it
        if account.user:
            smtp.login(account.user, account.password)
        smtp.send_message(message)
    finally:
        smtp.close()  # without QUIT, whose failure would have a delivered message sent again
