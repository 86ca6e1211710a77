"""Puts the routes, the guard and the background work together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from shotscribe.web.api import decks, edits, library, media, search, videos
from shotscribe.web.guard import Guard
from shotscribe.web.pages import decks as deck_pages
from shotscribe.web.pages import door, lists, reference, video
from shotscribe.web.problems import explain_problems
from shotscribe.web.rendering import FOLDER
from shotscribe.web.site import Site


def create_app(site: Site) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with site.running():
            yield

    app = FastAPI(
        title="shotscribe",
        version=version("shotscribe"),
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from another host
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site = site
    for api in (search, library, videos, edits, media, decks):
        app.include_router(api.router)
    for pages in (lists, video, deck_pages, door, reference):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=FOLDER / "static"))
    app.add_middleware(Guard, token=site.settings.token.get_secret_value() if site.settings.token else "")
    explain_problems(app)
    return app
