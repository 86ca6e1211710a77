"""Turns exceptions into an error page for a browser, or {"detail": …} for a program."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from archive.errors import ArchiveError, Conflict, InvalidInput, UnusableObject
from shotscribe.web.playback.original import Unplayable
from shotscribe.web.rendering import render

_STATUSES: dict[type[Exception], int] = {
    InvalidInput: 400,
    Conflict: 409,
    Unplayable: 409,
    UnusableObject: 409,
    ArchiveError: 503,
    OSError: 503,
}


class ErrorAnswer(BaseModel):
    """Why a request was refused, or failed."""

    detail: str


ERROR_ANSWERS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorAnswer, "description": "The request was refused"},
    "5XX": {"model": ErrorAnswer, "description": "The server, its store or its index failed"},
}


def wants_html(request: Request) -> bool:
    """Return whether the request is a browser loading a page."""
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def error_response(request: Request, status: int, detail: str, **more: object) -> Response:
    """Return an error as a page or as JSON, whichever the request accepts. `more` adds fields to the JSON."""
    detail = detail.encode(errors="backslashreplace").decode()
    if wants_html(request):
        return render(request, "error.html", status, status_code=status, detail=detail)
    return JSONResponse({"detail": detail, **more}, status)


def add_error_handlers(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, *_STATUSES, Exception):
        app.add_exception_handler(kind, _handle_error)


def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = error_response(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}" for fault in error.errors()[:5]]
        return error_response(request, 422, "; ".join(faults))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return error_response(request, status, str(error))
    return error_response(request, 500, "The server failed. Its log has the details.")
