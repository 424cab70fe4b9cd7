import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

EXAMPLES = Path(__file__).parents[3] / "examples/clients"


@pytest.fixture(scope="module")
def key(server):
    return server.post("/v1/keys", {"name": "my-server"}, True)["key"]


@pytest.fixture
def flags(server, key):
    provider = OFREPProvider(server.url, headers_factory=lambda: {"Authorization": f"Bearer {key}"})
    provider.session.trust_env, provider.timeout = False, 60
    api.set_provider_and_wait(provider)
    yield api.get_client()
    api.shutdown()


def test_an_experiment_is_an_object_flag_whose_visit_can_convert(server, key, flags):
    rules = [{"variant": {"title": "bold"}, "only": {"plan": "pro"}, "min_share": 1}]
    name = server.apply(context={"plan": "category"}, rules=rules)
    visitor = EvaluationContext("u1", {"plan": "pro"})
    found, same = flags.get_object_details(name, {}, visitor), server.decide(name, "u1", key)
    assert (found.reason, found.value["title"]) == ("SPLIT", "BOLD")
    assert flags.get_string_value(f"{name}.title", "", EvaluationContext("u2")) == "CALM"
    assert found.flag_metadata["group"] == same["group"]
    server.convert(name, key, visit=found.flag_metadata["visit"])
    assert server.settled_report(name, (0,))["conversions"] == 1


def test_openfeature_s_errors_have_their_codes_and_give_the_default(server, flags):
    name, visitor = server.apply(context={"cart": "number"}), EvaluationContext("u1")
    for flag, context, code in [
        ("nothing", visitor, "FLAG_NOT_FOUND"),
        (f"{name}.nothing", visitor, "FLAG_NOT_FOUND"),
        (name, None, "TARGETING_KEY_MISSING"),
        (name, EvaluationContext("u1", {"cart": "full"}), "INVALID_CONTEXT"),
    ]:
        found = flags.get_object_details(flag, {"own": 1}, context)
        assert (found.error_code.value, found.value) == (code, {"own": 1})


def test_o9_openfeature_takes_x_api_key_and_attributes_that_mean_something_else(server, key):
    sections = {step: {"step": step, "variants": {"only": step}} for step in ("one", "two")}
    plain, funnel = server.apply(), server.apply(sections=sections, steps=["one", "two"])

    def evaluate(flag, sent_key=key, **attributes):
        body = {"context": {"targetingKey": "u1", **attributes}}
        path = f"/ofrep/v1/evaluate/flags/{flag}"
        return server.http.post(path, json=body, headers={"X-API-Key": sent_key})

    visit = evaluate(plain).json()["metadata"]["visit"]
    for others in [
        {"address": {"city": "Graz"}, "step": 3, "after": "2027-01-01", "confirm": "by e-mail"},
        {"address": "1 Long Street, " * 9, "step": "checkout", "after": "lunch", "user_agent": 7},
    ]:
        assert evaluate(plain, **others).json()["metadata"]["visit"] == visit
        assert evaluate(funnel, **others).json()["value"] == {"one": "one"}
    assert evaluate(funnel, step="two").json()["value"] == {"two": "two"}
    assert evaluate(plain, "wrong").status_code == 401


@pytest.mark.parametrize(
    ("needs", "runner", "file"),
    [("curl", "sh", "sh"), (sys.executable, sys.executable, "py"), ("node", "node", "mjs")],
    ids=["curl", "python", "node"],
)
def test_the_example_decides_and_converts(server, key, needs, runner, file):
    if not shutil.which(needs):
        pytest.skip(f"{needs} is not on PATH")
    name = server.apply()
    source = (EXAMPLES / f"decide.{file}").read_text().replace("spring-sale", name)
    done = subprocess.run(
        [runner, *["--input-type=module"] * (file == "mjs")],
        input=source,
        env={"PATH": os.environ["PATH"], "PAGEBANDIT_URL": server.url, "PAGEBANDIT_KEY": key},
        capture_output=True,
        text=True,
    )
    assert "CALM" in done.stdout or "BOLD" in done.stdout, done.stderr
    assert server.settled_report(name, (0,))["conversions"] == 1
