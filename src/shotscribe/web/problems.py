"""Whatever goes wrong becomes a page for a person, or {"detail": …} for a program."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from archive.errors import ArchiveError, Conflict, InvalidInput, Unusable
from shotscribe.web.playback.original import Unplayable
from shotscribe.web.rendering import render

_STATUSES: dict[type[Exception], int] = {
    InvalidInput: 400,
    Conflict: 409,
    Unplayable: 409,
    Unusable: 409,
    ArchiveError: 503,
    OSError: 503,
}


def is_for_a_person(request: Request) -> bool:
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def problem(request: Request, status: int, detail: str, **more: object) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()
    if is_for_a_person(request):
        return render(request, "problem.html", status, status_code=status, detail=detail)
    return JSONResponse({"detail": detail, **more}, status)


def explain_problems(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, *_STATUSES, Exception):
        app.add_exception_handler(kind, _explain)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = problem(request, error.status_code, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        faults = [f"{'.'.join(map(str, fault['loc'][1:])) or 'body'}: {fault['msg']}" for fault in error.errors()[:5]]
        return problem(request, 422, "; ".join(faults))
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return problem(request, status, str(error))
    return problem(request, 500, "The server failed. Its log has the details.")
