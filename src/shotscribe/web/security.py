"""Middleware for authentication, cross-site checks, body limits and security headers. See docs/operations.md."""

import hashlib
import hmac
import ipaddress
import re

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotscribe.web import urls
from shotscribe.web.errors import error_response, wants_html

COOKIE = "shotscribe"
MAX_BODY_BYTES = 8 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_PUBLIC_PATHS = re.compile(r"/(login|healthz|static/.*)")


def is_loopback(host: str) -> bool:
    """Return whether a host is `localhost` or a loopback address. Other names aren't resolved, as DNS can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def same_secret(given: str, expected: str) -> bool:
    """Compare two secrets in constant time."""
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def session_cookie(token: str) -> str:
    """Derive the session cookie from the token. It doesn't reveal the token, and is void once the token changes."""
    return hmac.new(token.encode(errors="replace"), b"shotscribe session", hashlib.sha256).hexdigest()


class SecurityMiddleware:
    """Rejects the requests that break a rule, and adds `HEADERS` to every response."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._rejection(Request(scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _rejection(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if not self._token and not _is_loopback_host(request.headers.get("host", "")):
            return Response("Open this server as localhost, or set SHOTSCRIBE_TOKEN.\n", 421, media_type="text/plain")
        if self._token and not _PUBLIC_PATHS.fullmatch(path) and not self._is_authenticated(request):
            return _unauthenticated_response(request)
        if request.method in ("GET", "HEAD"):
            return None
        if _is_cross_site(request):
            return error_response(request, 403, "Pages of other sites can't change anything here.")
        if path != "/api/upload" and not _is_within_body_limit(request):  # an upload keeps its own count
            return error_response(
                request, 413, f"A request must state its length, and be at most {MAX_BODY_BYTES >> 20} MiB."
            )
        return None

    def _is_authenticated(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and same_secret(given.strip(), self._token)
        return has_token or same_secret(request.cookies.get(COOKIE, ""), session_cookie(self._token))


def _is_loopback_host(host: str) -> bool:
    """Check a Host header. This stops DNS rebinding, because a rebound page still sends its own name."""
    named = re.fullmatch(r"(?:\[(.+)\]|([^:]+))(?::[0-9]+)?", host)
    return named is not None and is_loopback(named[1] or named[2])


def _is_cross_site(request: Request) -> bool:
    """Return whether another site's page sent the request, judging by Sec-Fetch-Site or else Origin.

    Browsers send the first to secure addresses and the second to all, so a request with neither is not from a browser.
    """
    if relation := request.headers.get("sec-fetch-site"):
        return relation not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != request.headers.get("host", "").lower()


def _is_within_body_limit(request: Request) -> bool:
    return (
        "transfer-encoding" not in request.headers and int(request.headers.get("content-length", 0)) <= MAX_BODY_BYTES
    )


def _unauthenticated_response(request: Request) -> Response:
    if wants_html(request):
        here = f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        return RedirectResponse(urls.link("/login", then=here), 303)
    refusal = error_response(request, 401, "Sign in again, or send the token as Authorization: Bearer.")
    refusal.headers["WWW-Authenticate"] = "Bearer"
    return refusal
