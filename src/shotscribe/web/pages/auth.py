"""The routes that sign in and out when a token is set, and the health check."""

import re
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from shotscribe.web.rendering import render
from shotscribe.web.security import COOKIE, same_secret, session_cookie
from shotscribe.web.state import Server

SESSION_S = 30 * 24 * 3600

router = APIRouter()


@router.get("/login")
def login_page(request: Request, server: Server, then: str = "/") -> Response:
    return (
        render(request, "login.html", then=then, wrong=False) if server.settings.token else RedirectResponse("/", 303)
    )


@router.post("/login")
async def log_in(request: Request, server: Server, then: str = "/") -> Response:
    given = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
    token = server.settings.token.get_secret_value() if server.settings.token else ""
    if not (token and same_secret(given.strip(), token)):
        return render(request, "login.html", 403, then=then, wrong=True)
    response = RedirectResponse(then if re.match(r"/[a-z?]", then) else "/", 303)  # never on to another host
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, session_cookie(token), SESSION_S, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout")
def log_out() -> Response:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/healthz")
async def health() -> Response:
    return PlainTextResponse("ok\n")
