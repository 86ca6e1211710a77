"""Who may ask what. docs/web.md gives the rules and their reasons."""

import hashlib
import hmac
import ipaddress
import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotscribe.web import urls
from shotscribe.web.problems import is_for_a_person, problem

COOKIE = "shotscribe"
BODY_BYTES = 8 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_OPEN_TO_ALL = re.compile(r"/(login|healthz|static/.*)")


def is_loopback(host: str) -> bool:
    """By its spelling alone: any other name may resolve to anything."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def session_of(token: str) -> str:
    """What the cookie holds. It reveals nothing of the token, and ends when the token is changed."""
    return hmac.new(token.encode(errors="replace"), b"shotscribe session", hashlib.sha256).hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self._token and not _names_loopback(request.headers.get("host", "")):
            return Response("Open this server as localhost, or set SHOTSCRIBE_TOKEN.\n", 421, media_type="text/plain")
        if self._token and not _OPEN_TO_ALL.fullmatch(path) and not self._is_admitted(request):
            return _ask_for_token(request)
        if request.method in ("GET", "HEAD"):
            return None
        if _is_from_another_site(request):
            return problem(request, 403, "Pages of other sites can't change anything here.")
        if path != "/api/upload" and not _is_small(request):  # an upload keeps its own count
            return problem(request, 413, f"A request must state its length, and be at most {BODY_BYTES >> 20} MiB.")
        return None

    def _is_admitted(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and same_secret(given.strip(), self._token)
        return has_token or same_secret(request.cookies.get(COOKIE, ""), session_of(self._token))


def _names_loopback(host: str) -> bool:
    """A page that has rebound its own name to this machine still sends that name."""
    named = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?", host)
    return named is not None and is_loopback(named[1] or named[2])


def _is_from_another_site(request: Request) -> bool:
    """Browsers send Sec-Fetch-Site to secure addresses, and Origin to all. What sends neither is no browser."""
    if relation := request.headers.get("sec-fetch-site"):
        return relation not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != request.headers.get("host", "").lower()


def _is_small(request: Request) -> bool:
    return "transfer-encoding" not in request.headers and int(request.headers.get("content-length", 0)) <= BODY_BYTES


def _ask_for_token(request: Request) -> Response:
    if is_for_a_person(request):
        here = f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        return RedirectResponse(urls.link("/login", then=here), 303)
    refusal = problem(request, 401, "Sign in again, or send the token as Authorization: Bearer.")
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal
