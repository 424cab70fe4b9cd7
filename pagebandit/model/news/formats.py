"""News in the form that each kind of receiver asks for, and within its limits.

Names and variants are users' text, and a segment's name may be a visitor's. None of it may
mention anyone, or become a link with other words or any other markup.
"""

import re
from collections.abc import Callable, Iterable
from email.message import EmailMessage
from html import escape
from typing import Any

from pagebandit.model.news.destinations import Kind
from pagebandit.model.news.stories import News, Paragraph

LONGEST_PARAGRAPH = 800  # characters in a chat tool, before escaping
OPEN = "Open the dashboard"
MORE = "The rest is in the dashboard."
SUPPRESS_EMBEDS = 1 << 2  # one of Discord's message flags


def slack(news: News, link: str | None) -> dict[str, Any]:
    """Plain-text blocks. Slack takes 50, of 3,000 characters each and about 13,000 in all."""

    def plain(kind: str, escaped: str, longest: int) -> dict[str, Any]:
        text = re.sub("&[a-z]*$", "", escaped[:longest])  # not half of an entity
        return {"type": kind, "text": {"type": "plain_text", "text": text, "emoji": False}}

    title = escape(_one_line(news.title), quote=False)
    lines = _fitting((escape(_line(p), quote=False) for p in _short(news)), 10_000)
    lines += [MORE] * (len(lines) < len(news.paragraphs))
    sections = [plain("section", line, 3000) for line in lines]
    if link:
        text = {"type": "mrkdwn", "text": f"<{escape(link, quote=False)}|{OPEN}>"}
        sections.append({"type": "section", "text": text})
    return {
        "text": title,  # what a notification shows
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": [plain("header", title, 150), *sections],
    }


def discord(news: News, link: str | None) -> dict[str, Any]:
    """Markdown, of which Discord takes 2,000 characters."""

    def plain(text: str) -> str:
        return re.sub(r"[\\*_~`|\[\]<@]|:(?=//)", r"\\\g<0>", _one_line(text))

    head, foot = f"**{plain(news.title)}**", f"<{link}>" if link else ""
    room = 1900 - _size(head + foot)
    paragraphs = [f"**{plain(p.heading)}**: {plain(p.text)}" for p in _short(news)]
    lines = _fitting(paragraphs, room) or [paragraphs[0][: room // 2]]
    more = MORE * (len(lines) < len(paragraphs))
    return {
        "content": "\n".join(filter(None, [head, *lines, more, foot])),
        "allowed_mentions": {"parse": []},
        "flags": SUPPRESS_EMBEDS,
    }


def teams(news: News, link: str | None) -> dict[str, Any]:
    """An Adaptive Card of at most 28 kB. A TextRun, unlike a TextBlock, is not Markdown."""

    def block(bold: str, text: str = "") -> dict[str, Any]:
        runs = [{"text": bold, "weight": "Bolder"}, {"text": text}]
        inlines = [{"type": "TextRun"} | run for run in runs if run["text"]]
        return {"type": "RichTextBlock", "inlines": inlines}

    shown = _short(news)[: len(_fitting(map(_line, _short(news)), 6000))]
    body = [block(_one_line(news.title)), *(block(f"{p.heading}: ", p.text) for p in shown)]
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body + [block("", MORE)] * (len(shown) < len(news.paragraphs)),
        "actions": [{"type": "Action.OpenUrl", "title": OPEN, "url": link}] if link else [],
    }
    kind = "application/vnd.microsoft.card.adaptive"
    return {
        "type": "message",
        "attachments": [{"contentType": kind, "contentUrl": None, "content": card}],
    }


def webhook(news: News, link: str | None) -> dict[str, Any]:
    """The facts, for a program. `text` is for Slack's imitators, to which `<` starts a mention."""
    text = "\n".join(map(_line, news.paragraphs)).replace("<", "&lt;")
    text = re.sub(r"(?<!\w)@", "@\N{ZERO WIDTH SPACE}", text)
    common = {"kind": news.kind, "site": news.site, "title": news.title, "url": link}
    return common | news.facts | {"text": text}


def email(news: News, link: str | None) -> EmailMessage:
    """Plain text, with the headers that do not depend on the sender or the time."""
    message = EmailMessage()
    # A header that holds `=?` would be decoded as an encoded word, which could hide a line break.
    message["Subject"] = _one_line(news.title).replace("=?", "= ?")
    message["Auto-Submitted"] = "auto-generated"  # so that nobody's absence notice answers it
    parts = [f"{p.heading}\n{_one_line(p.text)}" for p in news.paragraphs]
    message.set_content("\n\n".join(filter(None, [*parts, link])), cte="quoted-printable")
    return message


PAYLOADS: dict[Kind, Callable[[News, str | None], dict[str, Any]]] = {
    "slack": slack,
    "discord": discord,
    "teams": teams,
    "webhook": webhook,
}


def _one_line(text: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


def _line(paragraph: Paragraph) -> str:
    return _one_line(f"{paragraph.heading}: {paragraph.text}")


def _short(news: News) -> list[Paragraph]:
    texts = [_one_line(paragraph.text) for paragraph in news.paragraphs]
    return [
        Paragraph(p.heading, text[:LONGEST_PARAGRAPH] + "…" * (len(text) > LONGEST_PARAGRAPH))
        for p, text in zip(news.paragraphs, texts, strict=True)
    ]


def _size(text: str) -> int:
    """As JavaScript counts it, and so as the chat tools do."""
    return len(text.encode("utf-16-le")) // 2


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    """As many of the first lines as fit."""
    kept = []
    for line in lines:
        if (room := room - _size(line) - 1) < 0:
            break
        kept.append(line)
    return kept
