"""A page in place of an error's JSON, for a person who has followed a wrong address.

It needs no template, session or database, so it costs little and cannot itself fail.
"""

from html import escape

from sanic import HTTPResponse, Request

from pagebandit.model.formatting import sentence
from pagebandit.service.dashboard import assets
from pagebandit.service.dashboard.rendering import HOME, POLICY

REDIRECTS = "/go"
HEADERS = {"content-security-policy": POLICY, "x-content-type-options": "nosniff"}
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="{sheet}">
</head>
<body><main class="login"><div class="card"><h1>{title}</h1><p>{text}</p>{link}</div></main></body>
</html>
"""


def wants_page(request: Request) -> bool:
    """A browser asks for HTML first when a person opens an address, but not when a script does."""
    for_people = request.method in ("GET", "HEAD") and _section(request) in (HOME, REDIRECTS)
    return for_people or request.headers.get("accept", "").startswith("text/html")


def error_as_page(request: Request, status: int, message: str) -> HTTPResponse:
    title, text = "This page cannot be shown", sentence(message)
    link = f'<a href="{HOME}">Go to the dashboard</a>'
    if _section(request) == REDIRECTS:
        # It is the site's visitor who reads this, and the dashboard is none of their business.
        title, text, link = "This link does not work", "Please try it again in a moment.", ""
        if status == 404:
            text = "Check that the address is complete and spelt correctly."
    elif message == "not found":
        title, text = "There is no such page", "Check the address, or start from the dashboard."
    elif status == 401:
        text = "You are not signed in."
    html = PAGE.format(title=title, text=escape(text), link=link, sheet=assets.address("base.css"))
    return HTTPResponse(html.encode(errors="replace"), status, HEADERS, "text/html; charset=utf-8")


def _section(request: Request) -> str:
    return "/" + request.path[1:].partition("/")[0].lower()
