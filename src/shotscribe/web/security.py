"""Middleware for authentication, cross-site checks, body limits and security headers. See docs/operations.md."""

import ipaddress
import logging
import re

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from archive.errors import ArchiveError
from shotscribe.web import urls
from shotscribe.web.errors import error_response, wants_html
from shotscribe.web.users import Authenticator

MAX_BODY_BYTES = 8 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; media-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
PUBLIC_PATHS = re.compile(r"/(login|login/oidc|login/oidc/callback|logout|healthz|static/.*)")

logger = logging.getLogger(__name__)


def is_loopback(host: str) -> bool:
    """Return whether a host is `localhost` or a loopback address. Other names aren't resolved, as DNS can change."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class SecurityMiddleware:
    """Rejects the requests that break a rule, records each one's user, and adds `HEADERS` to every response."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if scope["path"].startswith("/static/"):  # nothing in them is private
                    headers.setdefault("Cache-Control", "no-cache")
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = None
        if scope["type"] == "http":
            request = Request(scope)
            is_public = PUBLIC_PATHS.fullmatch(scope["path"])  # a health check mustn't wait for a thread
            refusal = self._rejection(request) if is_public else await run_in_threadpool(self._rejection, request)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _rejection(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if self._authenticator.is_open and not _is_loopback_host(request.headers.get("host", "")):
            return Response("Open this server as localhost, or set SHOTSCRIBE_TOKEN.\n", 421, media_type="text/plain")
        if not PUBLIC_PATHS.fullmatch(path):
            try:
                request.state.user = self._authenticator.identify(request)
            except ArchiveError as error:
                logger.warning("could not check a sign-in: %s", error)  # the sender is unknown, and isn't told where
                return error_response(request, 503, "Sign-ins can't be checked now. The server's log has the cause.")
            if request.state.user is None:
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
