"""Builds the FastAPI application from the routes, the security middleware and the background tasks."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.sessions import SessionMiddleware

from shotscribe.web.api import (
    changes,
    deck_exports,
    decks,
    edits,
    embargoes,
    library,
    media,
    search,
    transcript,
    videos,
)
from shotscribe.web.errors import ERROR_ANSWERS, add_error_handlers
from shotscribe.web.pages import auth, lists, reference, review, video
from shotscribe.web.pages import decks as deck_pages
from shotscribe.web.rendering import FOLDER
from shotscribe.web.security import SecurityMiddleware
from shotscribe.web.state import ServerState
from shotscribe.web.unknown_parameters import UnknownParameterMiddleware, declare_warnings

PROVIDER_VISIT_S = 1800


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        return declare_warnings(super().openapi())


def create_app(server: ServerState) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with server.running():
            yield

    app = _Application(
        title="shotscribe",
        version=version("shotscribe"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from another host
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.server = server
    for api in (search, library, videos, edits, transcript, embargoes, media, decks, deck_exports, changes):
        app.include_router(api.router, responses=ERROR_ANSWERS)
    for pages in (lists, video, review, deck_pages, auth, reference):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=FOLDER / "static"))
    app.add_middleware(UnknownParameterMiddleware)
    if server.provider:  # this cookie holds a sign-in's state and nonce while the browser is at the provider
        shared = server.settings.oidc_client_secret  # so that another replica can finish the sign-in
        key = f"sign-in state {shared.get_secret_value() if shared else secrets.token_hex()}"
        app.add_middleware(SessionMiddleware, key, "shotscribe-oidc", PROVIDER_VISIT_S, path="/login/oidc")
    app.add_middleware(SecurityMiddleware, server.authenticator)
    add_error_handlers(app)
    return app
