"""The API's reference, drawn from its OpenAPI document."""

from collections import defaultdict
from typing import Any

from fastapi import APIRouter, Request, Response

from shotscribe.web.rendering import render

router = APIRouter()


@router.get("/docs")
def reference_page(request: Request) -> Response:
    document = request.app.openapi()
    groups = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route = {"method": method.upper(), "path": path, "about": operation["description"].replace("`", "")}
            groups[operation["tags"][0]].append(route | {"inputs": _inputs(operation, document)})
    return render(request, "reference.html", groups=groups)


def _inputs(operation: dict[str, Any], document: dict[str, Any]) -> list[dict[str, Any]]:
    """Its parameters, then the fields of its JSON body in the same shape."""
    content = operation.get("requestBody", {}).get("content", {})
    name = content.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
    body = document["components"]["schemas"].get(name, {})
    fields = [
        {"name": field, "in": "JSON body", "required": field in body.get("required", []), **schema}
        for field, schema in body.get("properties", {}).items()
    ]
    return [*operation.get("parameters", []), *fields]
