"""News through the shared server's two workers, to receivers on this machine."""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from msgspec.structs import replace

from pagebandit.cli.connect import use
from pagebandit.model.stats.report import Next
from pagebandit.store.experiments import experiments
from pagebandit.store.learning import reports
from pagebandit.store.news import watch
from tests.servers import ADMIN, eventually, free_port, run, sql
from tests.service.routes.test_reports import TITLES, store
from tests.team import new_site


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200:
            self.server.taken.append((self.path.partition("?")[0].strip("/"), body))
        self.send_response(status)
        self.send_header("retry-after", "900")
        self.end_headers()

    def log_message(self, *arguments):
        pass


class Mailbox:
    def __init__(self):
        self.taken, self.refusals = [], []

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            return self.refusals.pop()
        self.taken.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def hook(server):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as receiver:
        receiver.taken, receiver.statuses = [], []
        receiver.url = f"http://127.0.0.1:{receiver.server_port}"
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        yield receiver
        for destination in server.get("/v1/news"):
            server.post(f"/v1/news/{destination['id']}/remove", key=True)
        receiver.shutdown()


@pytest.fixture
def mailbox(server):
    def check(server, session, envelope, mechanism, data):
        return AuthResult(success=(data.login, data.password) == (b"me", b"p@ss"), handled=False)

    box, port = Mailbox(), free_port()
    smtp = Controller(box, "127.0.0.1", port, authenticator=check, auth_require_tls=False)
    smtp.start()
    box.settings = {"url": f"smtp://me:p%40ss@127.0.0.1:{port}", "sender": "news@example.com"}
    server.post("/v1/news/smtp", box.settings, key=True)
    yield box
    smtp.stop()


def add(server, site, address, kind=None):
    return server.post("/v1/news", {"site": site, "address": address, "kind": kind}, True)["id"]


def waiting(server):
    query = "select *, due - now() as wait from outbox where destination <> 0"
    return sql(server.database_url, query)


def test_a_change_of_advice_and_the_digest_reach_each_of_the_site_s_receivers_once(
    server, hook, mailbox
):
    site, other = new_site(server), new_site(server)
    for kind in "slack", "discord", "teams", "webhook":
        add(server, site, f"{hook.url}/{kind}", kind)
    add(server, site, "team@example.com")
    add(server, other, f"{hook.url}/other")
    quiet = server.apply(site=other)
    name = server.apply(TITLES, site=site, holdout=0.5, outcome_window="1h", delay="1h")
    people = [("holdout", 0, [])] * 300 + [("learner", n % 2, []) for n in range(300)]
    store(server, name, 86400, people, [(place, 5) for place in [*range(150), 300, 301]])

    def arrived(words, count):
        """Those on one subject, once nothing more is on its way. Alerts may come in between."""
        eventually(lambda: str(hook.taken).count(words) >= count and not waiting(server))
        posts = [(path, post) for path, post in hook.taken if words in json.dumps(post)]
        return posts, [mail for mail in mailbox.taken if words in mail["subject"]]

    posts, mails = arrived("time to stop", 4)
    advice = server.report(name)["next"]
    assert (len(posts), len(mails), advice["action"]) == (4, 1, "stop")
    posts = dict(posts)
    assert (posts["webhook"]["next"], posts["webhook"]["before"]) == (advice, "wait")
    assert all(name in json.dumps(post) for post in posts.values())
    assert advice["text"] in mails[0].get_content()
    assert mails[0]["to"] == "team@example.com"

    sql(server.database_url, "update destination set digest_due = now()")
    eventually(lambda: "other" in dict(hook.taken))
    posts, mails = arrived("experiments on the site", 5)
    assert (len(posts), len(mails)) == (5, 1)
    for path, post in posts:
        told = {each for each in (name, quiet) if each in json.dumps(post)}
        assert told == {quiet if path == "other" else name}
    assert not sql(server.database_url, "select from destination where digest_due <= now()")


def test_an_alert_that_a_receiver_refuses_is_tried_again_when_it_asks(server, hook, mailbox):
    site = new_site(server)
    hook.statuses, mailbox.refusals = [429], ["451 try later"]
    add(server, site, hook.url + "/secret-path")
    add(server, site, "team@example.com")
    name = server.apply(site=site)
    server.convert_all(name, [{"visit": f"unknown{n}"} for n in range(10)])
    eventually(lambda: all(destination["error"] for destination in server.get("/v1/news")))
    by_hook, by_mail = server.get("/v1/news")
    assert ("429" in by_hook["error"], "451" in by_mail["error"]) == (True, True)
    assert max(row["wait"].total_seconds() for row in waiting(server)) > 800
    sql(server.database_url, "update outbox set due = now()")  # spares the wait for the retry
    eventually(lambda: not waiting(server))
    assert [(post["experiment"], post["check"]) for _, post in hook.taken] == [
        (name, "unmatched_events")
    ]
    assert [name in mail["subject"] for mail in mailbox.taken] == [True]
    page = server.http.get("/dashboard/news", headers=ADMIN).text
    assert "team@example.com" in page
    for secret in "secret-path", "p%40ss":
        assert secret not in page + server.log.read_text() + str(server.get("/v1/news"))


def test_advice_that_wavers_is_not_announced_each_time(server, hook):
    add(server, site := new_site(server), hook.url)
    name = server.apply(site=site)
    sql(server.database_url, "update experiment set state = 'draft' where name = $1", name)

    async def waver(database):
        entry, report = (
            await experiments.named(database, name),
            await reports.report(database, name),
        )
        for action in "wait", "ship", "wait", "ship", "wait", "stop":
            changed = replace(report, next=Next(action, ""))
            await watch.note_next(database, entry.id, entry.revision, site, changed)
        query = "select action from next_told where experiment = $1 order by told"
        return [row[0] for row in await database.fetch(query, entry.id)]

    assert use(server.database_url, waver) == ["ship", "wait", "stop"]


def test_the_command_adds_a_destination_and_says_whether_it_takes_a_message(server, hook, mailbox):
    database = "--database-url", server.database_url
    added = run("news", "add", hook.url, "--site", new_site(server), "--json", *database)
    hook.statuses = [302]
    failed, passed = (run("news", "test", json.loads(added.stdout)["id"], *database) for _ in "ab")
    assert (failed.returncode, "status 302" in failed.stderr, passed.returncode) == (1, True, 0)
    assert "No experiment is running" in hook.taken[0][1]["text"]
    wrong = mailbox.settings | {"url": mailbox.settings["url"].replace("p%40ss", "wrong")}
    server.post("/v1/news/smtp", wrong, key=True)
    path = f"/v1/news/{add(server, new_site(server), 'team@example.com')}/test"
    assert "535" in server.http.post(path, headers=ADMIN).json()["error"]
