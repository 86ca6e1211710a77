"""Middleware that names, in an API route's answer, the parameters that the route ignored."""

import json
from functools import cache
from typing import Any

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADER = "Shotscribe-Warning"
MAX_WARNINGS = 10
MAX_NAME_CHARACTERS = 40  # proxies refuse an answer with over 4 kB of headers


class UnknownParameterMiddleware:
    """Adds a header for each unknown parameter, and the same text to the `warnings` of a JSON answer."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        body = bytearray()
        held: Message = {}  # the start of a JSON answer, until its new length is known
        warnings: list[str] = []

        async def receive_and_keep() -> Message:
            message = await receive()
            if (route := _api_route(scope)) and route.body_field:
                body.extend(message.get("body", b""))
            return message

        async def send_with_warnings(message: Message) -> None:
            if message["type"] == "http.response.start" and (route := _api_route(scope)):
                names = _unknown_in_query(route, Request(scope))
                if message["status"] < 400:
                    names += _unknown_in_body(route, body)
                warnings.extend(map(_warning, names[:MAX_WARNINGS]))
                headers = MutableHeaders(scope=message)
                for warning in warnings:
                    headers.append(HEADER, warning.encode("unicode_escape").decode())
                if warnings and _is_json_answer(headers):
                    return held.update(message)
            elif held:
                answer = json.loads(message["body"])
                answer["warnings"] = [*answer.get("warnings", []), *warnings]
                message["body"] = json.dumps(answer).encode()
                MutableHeaders(scope=held)["Content-Length"] = str(len(message["body"]))
                await send(held)
            return await send(message)

        await self._app(scope, receive_and_keep, send_with_warnings)


def declare_warnings(document: dict[str, Any]) -> dict[str, Any]:
    """Add `warnings` to the type of every JSON answer in an OpenAPI document."""
    field = {"type": "array", "items": {"type": "string"}, "description": "Names any unknown parameters."}
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    for answer in (answer for operation in operations for answer in operation["responses"].values()):
        if reference := answer.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref"):
            schema = document["components"]["schemas"][reference.rpartition("/")[2]]
            schema.setdefault("properties", {}).setdefault("warnings", field)
    return document


def _api_route(scope: Scope) -> APIRoute | None:
    """Return the route that the router chose, unless it is a page's, which has no tags."""
    route = scope.get("route")
    return route if isinstance(route, APIRoute) and route.tags else None


def _unknown_in_query(route: APIRoute, request: Request) -> list[str]:
    if not request.query_params:
        return []
    known = {field.alias for field in get_flat_params(route.dependant)} - request.path_params.keys()
    return [name for name in request.query_params if name not in known]


def _unknown_in_body(route: APIRoute, body: bytearray) -> list[str]:
    if not (route.body_field and body):
        return []
    annotation: Any = route.body_field.field_info.annotation
    try:
        _adapter(annotation).validate_json(body, extra="forbid")
    except ValidationError as error:
        unknown = [fault for fault in error.errors() if fault["type"] == "extra_forbidden"]
        return [".".join(map(str, fault["loc"])) for fault in unknown]
    return []


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def _warning(name: str) -> str:
    return f'The unknown parameter "{name[:MAX_NAME_CHARACTERS]}" was ignored.'


def _is_json_answer(headers: MutableHeaders) -> bool:
    """Return whether the answer is the API's own JSON. A file to download stays as its format demands."""
    return headers.get("content-type") == "application/json" and "content-disposition" not in headers
