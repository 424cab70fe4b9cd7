"""The OpenAPI document, made from the declared routes and their structs."""

import inspect
import re
from functools import cache
from importlib.metadata import version
from typing import Any

import msgspec
from msgspec import Struct

from pagebandit.service.auth.access import Access
from pagebandit.service.routes.route import ROUTES, Route


class Problem(Struct, frozen=True):
    """Every error's body."""

    error: str
    field: str | None = None


@cache
def document() -> dict[str, Any]:
    kinds = list(
        {kind: 0 for r in ROUTES for kind in (r.body, r.query, r.answer, _problem(r)) if kind}
    )
    references, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(kinds, references, strict=True))
    paths: dict[str, dict[str, Any]] = {}
    for route in [route for route in ROUTES if route.listed]:
        path = re.sub(r"<(\w+)[^>]*>", r"{\1}", route.path)
        paths.setdefault(path, {})[route.method.lower()] = _operation(
            route, path, schemas, components
        )
    return {
        "openapi": "3.1.0",
        "info": {"title": "pagebandit", "version": version("pagebandit")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _problem(route: Route) -> Any:
    return route.problem or Problem


def _operation(
    route: Route, path: str, schemas: dict[Any, Any], components: dict[str, Any]
) -> dict[str, Any]:
    def content(kind: Any) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schemas[kind]}}} if kind else {}

    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", path)
    ]
    if route.query:
        query = components[route.query.__name__]
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    optional: list[dict[str, list[str]]] = [{}] if route.access is Access.KEYLESS else []
    return {
        "description": inspect.getdoc(route.handler),
        "x-access": route.access.value,
        "security": [] if route.access is Access.OPEN else [*optional, {"key": []}],
        "parameters": parameters,
        **({"requestBody": content(route.body)} if route.body else {}),
        "responses": {
            "2XX": {"description": "Done.", **content(route.answer)},
            "default": {"description": "What was wrong, and where.", **content(_problem(route))},
        },
    }
