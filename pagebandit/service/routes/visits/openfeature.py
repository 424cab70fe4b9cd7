"""OpenFeature's remote evaluation protocol: an experiment is an object flag."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from sanic import HTTPResponse, Request

from pagebandit.model.ids import UNCOUNTED
from pagebandit.model.refusal import Refusal
from pagebandit.service.auth.access import Access, Caller
from pagebandit.service.decide.live import Live
from pagebandit.service.routes.route import body_reader, json_response, route
from pagebandit.service.routes.visits.decide import LONGEST_ADDRESS, DecideCall, decide
from pagebandit.service.routes.visits.refused_visits import count_for
from pagebandit.service.state import Service

PASSED_ON = {"step", "after", "confirm", "user_agent", "address", "accept_language"}
VISIT_ID = re.compile("[0-9a-f]{32}")
CODES = {"experiment": "FLAG_NOT_FOUND", "body": "PARSE_ERROR", "key": "FLAG_NOT_FOUND"}


class Evaluate(Struct, frozen=True):
    context: Annotated[dict[str, Any], Meta(description="`targetingKey` is the visitor.")] = {}


class FlagEvaluation(Struct, frozen=True):
    key: str
    value: Any
    reason: str
    variant: str
    metadata: dict[str, str]


read_call = body_reader(Evaluate)


@route(
    "POST",
    "/ofrep/v1/evaluate/flags/<key>",
    Access.SERVER,
    scoped=True,
    body=Evaluate,
    answer=FlagEvaluation,
    problem=dict[str, Any],
)
async def evaluate(
    service: Service, request: Request, caller: Caller, key: str
) -> FlagEvaluation | HTTPResponse:
    """The flag `NAME` is the experiment's values by feature, and `NAME.FEATURE` one of them."""
    own = None
    try:
        live = await service.catalog.named(key.partition(".")[0])
        caller.check_experiment(Access.SERVER, live.experiment.definition)
        own = live
        return await _evaluate(service, request, caller, key, live)
    except Refusal as refusal:
        if refusal.status >= 500:
            raise
        if own:
            count_for(service, own.id, refusal)
        missing = refusal.field == "targetingKey"
        code = "TARGETING_KEY_MISSING" if missing else CODES.get(refusal.field or "")
        failure = {"key": key, "errorCode": code or "INVALID_CONTEXT", "errorDetails": str(refusal)}
        return json_response(failure, refusal.status)


async def _evaluate(
    service: Service, request: Request, caller: Caller, key: str, live: Live
) -> FlagEvaluation:
    name, _, feature = key.partition(".")
    context, definition = read_call(request).context, live.experiment.definition
    if feature and feature not in definition.features:
        raise Refusal(f"{name} has no feature {feature[:64]!r}", "key", 404)
    if context.get("targetingKey") in (None, ""):
        raise Refusal("is required: your id for the visitor", "targetingKey")
    fields = _passed_on(context, live)
    fields |= {"visitor": context["targetingKey"], "context": context}
    if feature:
        fields["step"] = definition.features[feature].step
    try:
        call = msgspec.convert(fields, DecideCall, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal.of_invalid(error) from None
    decision = await decide(service, request, caller, name, call)
    page = ",".join(f"{name}={variant}" for name, variant in decision.variants.items())
    return FlagEvaluation(
        key,
        decision.values[feature] if feature else decision.values,
        "STATIC" if decision.visit == UNCOUNTED else "SPLIT",
        decision.variants[feature] if feature else page,
        {"visit": decision.visit, "group": decision.group},
    )


def _passed_on(attributes: dict[str, Any], live: Live) -> dict[str, Any]:
    """The attributes that are fields of a decision. An application sends the same attributes for
    all of its flags, so one whose value does not suit the field means something else."""
    definition, found = live.experiment.definition, {}
    for field in (PASSED_ON & attributes.keys()) - definition.context.keys():
        value = attributes[field]
        if field == "confirm":
            suits = str(value).lower() in ("true", "1")
        elif not isinstance(value, str):
            suits = False
        elif field == "step":
            suits = value in definition.steps
        elif field == "after":
            suits = VISIT_ID.fullmatch(value) is not None
        else:
            suits = field != "address" or len(value) <= LONGEST_ADDRESS
        if suits:
            found[field] = value
    return found
