"""The API's reference, drawn from its OpenAPI document."""

import json
from collections import defaultdict
from typing import Any

from fastapi import APIRouter, Request, Response

from shotscribe.web.rendering import render

Schema = dict[str, Any]

router = APIRouter()


@router.get("/docs")
def reference_page(request: Request) -> Response:
    document = request.app.openapi()
    groups = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            groups[operation["tags"][0]].append(operation | {"method": method.upper(), "path": path})
    types = document["components"]["schemas"]
    return render(request, "reference.html", groups=groups, types=types, describe=describe_type)


def describe_type(schema: Schema) -> list[tuple[str, bool]]:
    """Return a type in words, such as "list of Hit", as pieces that each say whether they name another type."""
    if "$ref" in schema:
        return [(schema["$ref"].rpartition("/")[2], True)]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return _joined(choices, " or ")
    if "enum" in schema or "const" in schema:
        return [(" or ".join(map(json.dumps, schema.get("enum") or [schema["const"]])), False)]
    if "prefixItems" in schema:
        return [("[", False), *_joined(schema["prefixItems"], ", "), ("]", False)]
    if "items" in schema:
        return [("list of ", False), *describe_type(schema["items"])]
    if isinstance(values := schema.get("additionalProperties"), dict):
        return [("map of ", False), *describe_type(values)]
    return [(schema.get("type", "any"), False)]


def _joined(schemas: list[Schema], separator: str) -> list[tuple[str, bool]]:
    return [piece for schema in schemas for piece in [(separator, False), *describe_type(schema)]][1:]
