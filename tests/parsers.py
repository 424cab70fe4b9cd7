"""Each of our parsers as a function of bytes, with valid samples, for fuzzing and its regressions.

A function returns, or raises a `Refusal` or `Damaged`; any other error is a finding. What a parser
accepts is also put to its first use, since that is where a value that slipped through fails.
"""

import gzip
import math
import tomllib
from collections.abc import Callable
from contextlib import contextmanager, suppress
from copy import deepcopy
from email.message import Message
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import msgspec
import numpy as np
from sanic.compat import Header

from pagebandit.cli.doctor.checks import Fetched
from pagebandit.cli.doctor.installation import Examined
from pagebandit.cli.doctor.page import check_html
from pagebandit.cli.files.upload import as_call, read_events
from pagebandit.model import ids, times
from pagebandit.model.arrays import pack, unpack
from pagebandit.model.editing.changes import changes
from pagebandit.model.experiment.conditions import Conditions, compile_conditions
from pagebandit.model.experiment.definition import MOST_BYTES, convert_definition, parse_definition
from pagebandit.model.experiment.download import download
from pagebandit.model.experiment.paths import on_paths
from pagebandit.model.experiment.revision import revise
from pagebandit.model.experiment.rules import Rules
from pagebandit.model.policy.menu import offer
from pagebandit.model.policy.policies import decode_policy, encode_policy, first_policy
from pagebandit.model.refusal import Refusal
from pagebandit.model.web import automatic, links, postbacks, stripe
from pagebandit.service.auth.sessions import Sessions
from pagebandit.service.dashboard.editing.form import Form, form_of
from pagebandit.service.dashboard.editing.mistakes import Mistakes
from pagebandit.service.dashboard.editing.saving import edited
from pagebandit.service.events.recorder import event_call
from pagebandit.service.http import addresses
from pagebandit.service.routes.route import json_reader
from pagebandit.service.settings import Settings
from pagebandit.service.visitors import agents
from pagebandit.store.files import spellings
from pagebandit.store.files.logs import read_log, with_even_split
from pagebandit.store.files.writing import table_writer
from pagebandit.trainer.learner_runner import LearnerRunner

HEADER, BODY, FILE = 8_000, 64_000, 2_000_000  # bytes


class Parser(NamedTuple):
    read: Callable[[bytes], object]
    samples: list[bytes]
    largest: int  # the size of input that can reach it, or for a file one that is soon made


PARSERS: dict[str, Parser] = {}


def parser(largest, *samples):
    def add(read):
        made = [sample.encode() if isinstance(sample, str) else sample for sample in samples]
        PARSERS[read.__name__] = Parser(read, made, largest)
        return read

    return add


def text(data):
    """As a header or a command's argument arrives."""
    return data.decode(errors="surrogateescape")


EVERY_KEY = Path(__file__).with_name("every_key.toml").read_bytes()
EXAMPLES = [path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("examples/*.toml"))]
FULL = revise(None, parse_definition(EVERY_KEY), 0)
SHOP = revise(None, parse_definition(EXAMPLES[2]), 0)
read_json = json_reader(Any)


def run(definition, old=None):
    """What `apply`, `download` and a worker do with a definition."""
    experiment = revise(old, definition, 0)
    changes(old, experiment)
    msgspec.json.decode(msgspec.json.encode(experiment), type=type(experiment))
    again = parse_definition(download(experiment).encode())
    assert again.features.keys() == definition.features.keys()
    form_of(experiment)
    assert experiment.ends > -math.inf
    for step, name in enumerate(definition.steps or [""]):
        on_paths(definition.paths_of(name), "/offers/a")
        for group in experiment.groups[1:]:
            view = experiment.view(step, group.name)
            context, policy = view.context({}), first_policy("fixed", view)
            allowed, share = Rules(view).allowed(context, 0), policy.random_share(view, 0)
            choice = offer(policy.candidates, [context], allowed, share).choose(
                np.random.default_rng(0)
            )
            assert 0 < choice.probabilities[0] < 1 + 1e-6
    if redirect := definition.redirect:
        for url in definition.features[redirect.feature].variants.values():
            links.with_query(url, "a=1")


@parser(MOST_BYTES, EVERY_KEY, *EXAMPLES)
def experiment_file(data):
    run(parse_definition(data))


def places(value):
    """Each (container, key) in nested tables and lists."""
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


ODD = [
    None,
    True,
    0,
    -1,
    1,
    1e-320,
    1e308,
    math.nan,
    math.inf,
    2**63,
    10**400,
    "",
    " ",
    "\0",
    "x" * 70,
]
ODD += [
    [],
    [""],
    [[]],
    {},
    {"": ""},
    "9999-12-31",
    "1970-01-01T00:00+23:59",
    "http://[:]/",
    1 - 1e-16,
]
TABLES = msgspec.to_builtins(tomllib.loads(EVERY_KEY.decode()))


@parser(60, bytes([1, 1, 1]), bytes([40, 4, 0, 9, 1, 9]))
def experiment_edit(data):
    """Valid syntax, unlike most mutated files: each three bytes change one key or value."""
    tables = deepcopy(TABLES)
    for place, action, choice in zip(*[iter(data[:60])] * 3, strict=False):
        if not (found := list(places(tables))):
            break
        (table, key), (other, its) = found[place % len(found)], found[choice % len(found)]
        match action % 5:
            case 0:
                table[key] = deepcopy(ODD[choice % len(ODD)])
            case 1:
                table[key] = deepcopy(other[its])
            case 2:
                table[key] = its
            case 3 if isinstance(table, dict):
                table[str(its)] = table.pop(key)
            case _:
                del table[key]
    run(convert_definition(tables), FULL if len(data) % 2 else None)


@parser(2 * MOST_BYTES, msgspec.json.encode(form_of(FULL)))
def editor_form(data, read=json_reader(Form)):  # noqa: B008
    tables, _, _ = edited(read(data), FULL, FULL, {}, Mistakes(0))
    run(convert_definition(tables), FULL)


@parser(BODY, "15m", " 1.5 D")
def duration(data):
    assert 0 < times.parse_duration(text(data)) <= times.LONGEST


@parser(BODY, "2027-03-31", "2027-03-31T18:00:00.5+01:00", "2027W011")
def moment(data):
    assert abs(times.parse_moment(text(data), end_of_day=True)) < 2**32


@parser(BODY, '{"source": ["ads", 7], "cart": {"at_least": 1, "below": 5}, "member": true}')
def conditions(data, read=json_reader(Conditions)):  # noqa: B008
    holds = compile_conditions(read(data), FULL.live_fields, "only")
    holds(FULL.context({"source": "ads", "cart": 2, "member": 1}))
    assert holds(()) == (read(data) == {})


@parser(BODY, '{"source": " Ads ", "cart": "12.5", "member": "1"}', '{"source": 7e0, "cart": 1}')
def context(data):
    if isinstance(sent := read_json(data), dict):
        values = FULL.context(sent)
        assert tuple(msgspec.json.decode(msgspec.json.encode(values))) == values
        assert all(value.isprintable() for value in values if isinstance(value, str))


@parser(BODY, "6b3878ae000001a55402d46f146c13c9", "uncounted")
def visit_id(data):
    visit = ids.parse_visit_id(text(data))
    assert len(visit) <= 33
    assert ids.experiment_of(visit) < 2**24


@parser(HEADER, "subid=a1&payout=12,50&txid=7&status=hold&currency=eur", "visit=a1&value=.5")
def postback(data):
    event, _ = postbacks.read_postback(dict(parse_qsl(text(data))), {}, {"1": "approved"}, 0)
    assert 0 <= (event_call(event).value or 0) < math.inf


@parser(
    BODY,
    't=1700000000,v1=ab\n{"object": {"id": "pi_1", "currency": "eur", "amount": 250, '
    '"amount_refunded": 5, "customer": "c", "metadata": {"pagebandit_visit": "a"}}}',
)
def stripe_message(data):
    header, _, body = data.partition(b"\n")
    with suppress(Refusal):
        stripe.check_signature("secret", text(header), body, 1.7e9)
        raise AssertionError("a made-up signature passed")
    if isinstance(sent := read_json(body), dict):
        notice = stripe.read_notice(stripe.Message("charge.refunded", sent))
        stripe.in_units(notice.amount, notice.currency)


@parser(
    131_000, "($1,234.50)", "1.234,5e3 %", "31/01/27 6:00 PM", "1700000000123", "2027-03-31 UTC"
)
def cell(data):
    for read in (spellings.number_readings, spellings.time_readings):
        assert not any(map(math.isnan, read(data.decode(errors="replace")).values()))


@contextmanager
def saved(data):
    with NamedTemporaryFile() as file:
        file.write(data)
        file.flush()
        yield Path(file.name)


def log(data):
    with saved(data) as path:
        found = with_even_split(read_log(path, SHOP, {})[0], SHOP, 0)
    assert np.isfinite([found.visits.probabilities, found.labels.values, found.labels.lags]).all()


LOG = (
    "time,source,cart_value,text_color,background,offer,probability,converted,value,lag,retired\n"
    '2026-03-01 09:30:00,ads,"1,200.5",dark,sand,none,0.25,1,49.90,3,\n'
    "31/01/26 9:30,'=x,n/a,White,night,gift,5%,no,,,false\n"
)


def as_parquet():
    names, *rows = (line.split(",") for line in LOG.replace('"1,200.5"', "7").splitlines())
    with TemporaryDirectory() as folder:
        with table_writer(path := Path(folder, "log.parquet"), dict.fromkeys(names, str)) as write:
            write(rows)
        return path.read_bytes()


@parser(
    FILE,
    LOG,
    "Title\n\n" + LOG.replace(",", ";").replace("1;2", "12"),
    gzip.compress(LOG.encode(), mtime=0),
)
def csv_log(data):
    log(data)


@parser(FILE, as_parquet())
def parquet_log(data):
    log(data)


@parser(FILE, "Visitor,value,status,time,currency\nann,$12.50,hold,2026-03-01T09:30:00+01:00,eur\n")
def csv_upload(data):
    with saved(data) as path:
        for row in read_events(path, {}):
            if time := as_call(row).time:
                times.parse_moment(time)


VIEW = SHOP.view(0, "learner")
POLICY = encode_policy(first_policy("network", VIEW), VIEW.options.identity)
COUNTING = FULL.view(0, "counting")
CHECKPOINT = LearnerRunner.new(COUNTING, (0, "counting")).checkpoint()


@parser(FILE, POLICY)
def stored_policy(data):
    """Damage is noticed, or changes nothing."""
    assert encode_policy(decode_policy(data, VIEW), VIEW.options.identity) == POLICY


@parser(FILE, CHECKPOINT.data)
def stored_checkpoint(data):
    """All learners' are unpacked alike, so none is given other arrays than it saved."""
    assert pack(unpack(data)) == CHECKPOINT.data


PROXIES = addresses.Proxies(["10.0.0.0/8", "fd00::/8"])


@parser(HEADER, "203.0.113.7:80, 10.0.0.2", "[2001:db8::1]:443,::ffff:10.0.0.1, fe80::1%eth0")
def forwarded_for(data):
    """These addresses are only parsed."""
    request = SimpleNamespace(ip="10.0.0.1", headers=Header({"x-forwarded-for": text(data)}))
    network = addresses.network_of(PROXIES.client(request))
    assert network.encode() != b"None"
    return network


@parser(
    HEADER,
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_0 like Mac OS X) Version/17.0 Mobile Safari/604.1\n"
    "de-CH,de;q=0.9\nhttps://www.example.com:80/a\n?UTM_source=a+b%20c&x",
)
def browser_headers(data):
    agent, languages, referrer, query, *_ = text(data + b"\n\n\n").split("\n")
    fields = automatic.arrival_fields(automatic.Arrival(query=query, referrer=referrer))
    fields |= agents.agent_fields(agent[: agents.LONGEST_AGENT])
    for value in [*fields.values(), automatic.language_of(languages)]:
        msgspec.json.encode(FULL.context({"source": value}))


@parser(HEADER, "https://test.example.com/a\nb=2&d=%20é", "http://[::1]:80\n")
def url(data):
    page, _, query = text(data).partition("\n")
    answer = links.with_query("https://example.com/?sub=1", query)
    assert answer.startswith("https://example.com/?sub=1")
    assert answer.isascii()
    assert answer.isprintable()
    links.preview_url(links.service_url(page), "x", {"title": "bold"})


SETTINGS = Settings(database_url="", data_dir="", rate_limit=0, admin_token="token")
SESSIONS = Sessions(SETTINGS, database=None)


@parser(HEADER, "99999999999.4f")
def sign_in_ticket(data):
    assert not SESSIONS.is_ticket(text(data))


@parser(
    BODY,
    "default-src 'self' *.example.com; script-src https:\n<head><script nonce data-service="
    'https://t.test src="//t.test/pagebandit.js?experiment=shop"></script><body><h1 id=a>&amp;',
    '\n<!doctype html><![CDATA[a]]><script src="https://t.test/pagebandit.js?experiment=shop">',
)
def doctored_page(data):
    """Nothing is fetched."""
    policy, _, body = data.partition(b"\n")
    (headers := Message())["content-security-policy"] = policy.decode("latin-1")
    page = Fetched("https://www.example.com/", headers, body)
    return list(
        check_html(page, "https://t.test", {"shop": Examined(FULL.definition, False, [])}, None)
    )
