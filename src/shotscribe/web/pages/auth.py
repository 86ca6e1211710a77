"""The routes that sign in and out, and the health check. They are open to all."""

import re
from datetime import timedelta
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, RedirectResponse

from shotscribe.web.openid import Provider
from shotscribe.web.rendering import render
from shotscribe.web.state import Server, ServerState
from shotscribe.web.users import COOKIE, PROVIDER_SIGN_IN, TOKEN_SIGN_IN

router = APIRouter()


async def _provider(server: Server) -> Provider:
    if server.provider is None:
        raise HTTPException(404, "This server has no OpenID provider.")
    return server.provider


ConfiguredProvider = Annotated[Provider, Depends(_provider)]


@router.get("/login")
def login_page(request: Request, server: Server, then: str = "/") -> Response:
    if not server.authenticator.offers_sign_in():
        return RedirectResponse("/", 303)
    return _login_page(request, then)


@router.post("/login")
async def log_in(request: Request, server: Server, then: str = "/") -> Response:
    given = parse_qs((await request.body()).decode(errors="replace")).get("token", [""])[0]
    if cookie := await run_in_threadpool(server.authenticator.sign_in_with_token, given.strip()):
        return await _enter(request, server, cookie, TOKEN_SIGN_IN, then)
    return _login_page(request, then, 403, "That is not the token.")


@router.get("/login/oidc")
async def go_to_provider(request: Request, provider: ConfiguredProvider, then: str = "/") -> Response:
    request.session["then"] = then if len(then) < 1000 else "/"  # browsers drop a cookie of over 4 kB
    try:
        return await provider.redirect(request, str(request.url_for("return_from_provider")))
    except HTTPException as error:
        return _login_page(request, then, error.status_code, error.detail)


@router.get("/login/oidc/callback")
async def return_from_provider(request: Request, server: Server, provider: ConfiguredProvider) -> Response:
    then = request.session.pop("then", "/")
    try:
        subject, email, verified = await provider.person(request)
    except HTTPException as error:
        return _login_page(request, then, error.status_code, error.detail)
    if cookie := await run_in_threadpool(server.authenticator.sign_in_as_person, subject, email if verified else ""):
        return await _enter(request, server, cookie, PROVIDER_SIGN_IN, then)
    if email and verified:
        return _login_page(request, then, 403, f"{email} has no account here. Ask whoever runs this archive for one.")
    problem = (
        "Your provider confirms no email address, so ask whoever runs this archive for an account with the subject"
    )
    return _login_page(request, then, 403, f"{problem} {subject}")


@router.post("/logout")
def log_out(request: Request, server: Server) -> Response:
    _end_sign_in(request, server)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/healthz")
async def health() -> Response:
    return PlainTextResponse("ok\n")


def _login_page(request: Request, then: str, status: int = 200, problem: str = "") -> Response:
    return render(request, "login.html", status, then=then, problem=problem)


async def _enter(request: Request, server: ServerState, cookie: str, lifetime: timedelta, then: str) -> Response:
    """Give the browser its new cookie in place of any earlier one, and send it on to the page that it wanted."""
    await run_in_threadpool(_end_sign_in, request, server)
    response = RedirectResponse(then if re.match(r"/[a-z?]", then) else "/", 303)  # never on to another host
    secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, cookie, int(lifetime.total_seconds()), httponly=True, samesite="lax", secure=secure)
    return response


def _end_sign_in(request: Request, server: ServerState) -> None:
    if cookie := request.cookies.get(COOKIE):
        server.authenticator.sign_out(cookie)
