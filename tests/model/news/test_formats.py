import json
from datetime import UTC, datetime
from email import message_from_bytes, policy

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pagebandit.model.news import formats
from pagebandit.model.news.destinations import MailServer, kind_of, mail_account
from pagebandit.model.news.stories import News, Paragraph, next_digest
from pagebandit.model.refusal import Refusal

LINK = "https://test.example.com/dashboard"
HOSTILE = "<!channel> <@U1> @everyone [click](https://evil.example) **b**\r\nBcc: a@b.c"


def news(text, paragraphs=1):
    return News("next", "default", text, [Paragraph("spring-sale", text)] * paragraphs, "", {})


def utf16(text):
    return len(text.encode("utf-16-le")) // 2


def test_users_text_mentions_nobody_and_makes_no_markup():
    slack = formats.slack(news(HOSTILE), None)
    assert "<" not in json.dumps(slack)
    assert {block["text"]["type"] for block in slack["blocks"]} == {"plain_text"}
    discord = formats.discord(news(HOSTILE), None)
    assert discord["allowed_mentions"] == {"parse": []}
    assert r"\<\@U1> \@everyone \[click\](https\://evil.example) \*\*b\*\*" in discord["content"]
    card = formats.teams(news(HOSTILE), None)["attachments"][0]["content"]
    assert {run["type"] for block in card["body"] for run in block["inlines"]} == {"TextRun"}
    text = formats.webhook(news(HOSTILE), None)["text"]
    assert "<" not in text
    assert "@everyone" not in text


@given(st.text(max_size=100))
@example(HOSTILE)
@example("=?utf-8?q?a=0D=0ABcc:_a@b.c?=")
def test_a_subject_adds_no_header(text):
    read = message_from_bytes(bytes(formats.email(news(text), LINK)), policy=policy.default)
    assert {name.lower() for name in read} == {
        *("subject", "auto-submitted", "mime-version"),
        *("content-type", "content-transfer-encoding"),
    }


@given(st.sampled_from("a&_😀語"), st.integers(1, 3000), st.integers(1, 31))
def test_long_news_stays_within_each_tool_s_limits(letter, length, paragraphs):
    long = News("digest", "s", "t" * 100, [Paragraph("n", letter * length)] * paragraphs, "", {})
    blocks = formats.slack(long, LINK)["blocks"]
    assert len(blocks) <= 50
    assert all(0 < len(block["text"]["text"]) <= 3000 for block in blocks)
    assert utf16(content := formats.discord(long, LINK)["content"]) <= 2000
    assert letter in content
    assert content.endswith(f"<{LINK}>")
    assert len(json.dumps(formats.teams(long, LINK), ensure_ascii=False).encode()) < 28_000


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("https://hooks.slack.com/services/T/B/x", "slack"),
        ("https://discord.com/api/webhooks/1/x", "discord"),
        ("https://a.b.environment.api.powerplatform.com:443/powerautomate/x", "teams"),
        ("https://acme.webhook.office.com/webhookb2/a@b/x", "teams"),
        ("https://notdiscord.com/x", "webhook"),
        ("team@example.com", "email"),
    ],
)
def test_an_address_shows_its_kind(address, kind):
    assert kind_of(address) == kind


@pytest.mark.parametrize(
    "address", ["file:///etc/passwd", "a@b.c, d@e.f", "a@b.c\nBcc: d@e.f", "http://[", "http://a:x"]
)
def test_what_is_no_address_is_refused(address):
    with pytest.raises(Refusal):
        kind_of(address)


def test_a_mail_server_s_login_is_unescaped():
    account = mail_account(MailServer("smtps://me%40a.b:p%2Fw@mail.example.com", "me@a.b"))
    assert (account.user, account.password, account.port) == ("me@a.b", "p/w", 465)


def test_the_digest_is_due_on_the_next_monday_morning():
    saturday, monday = (datetime(2027, 1, day, 8, tzinfo=UTC).timestamp() for day in (2, 4))
    assert next_digest(saturday) == monday
    assert next_digest(monday) == monday + 7 * 86400
