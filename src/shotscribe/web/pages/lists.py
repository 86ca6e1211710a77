"""The search, review and library pages."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from shotscribe.web.api.library import State, listed
from shotscribe.web.api.search import Asked
from shotscribe.web.rendering import Pages, render
from shotscribe.web.site import Site, ThisSite

HITS_A_PAGE = 24
DOUBTS_A_PAGE = 20
VIDEOS_A_PAGE = 50
PATIENCE_S = 10  # for the first index or listing; after that a page shows what there is, and says so

router = APIRouter()

PageNumber = Annotated[int, Query(ge=1)]


@router.get("/")
def search_page(request: Request, site: ThisSite, query: Asked, page: PageNumber = 1) -> Response:
    site.indexing.wait(PATIENCE_S)
    context = {"query": query, "indexing": site.indexing, "counts": site.index.counts()}
    if not (query.text.strip() or query.like):
        shelf = site.shelf.wait(PATIENCE_S)
        summaries = site.index.videos(shelf.newest if shelf else [])
        newest = {key: summaries[key] for key in shelf.newest if key in summaries} if shelf else {}
        return render(request, "home.html", newest=newest, shelf=shelf, **context)
    hits = site.index.search(replace(query, limit=HITS_A_PAGE + 1, offset=(page - 1) * HITS_A_PAGE))
    context |= {"page": page, "more": len(hits) > HITS_A_PAGE, "words_alone": site.index.encoder.problem}
    return render(request, "search.html", hits=hits[:HITS_A_PAGE], **context)


@router.get("/review")
def review_page(request: Request, site: ThisSite, prefix: str = "", page: PageNumber = 1) -> Response:
    site.indexing.wait(PATIENCE_S)
    hits = site.index.doubtful(prefix, DOUBTS_A_PAGE + 1, (page - 1) * DOUBTS_A_PAGE)
    context = {"prefix": prefix, "page": page, "more": len(hits) > DOUBTS_A_PAGE, "indexing": site.indexing}
    return render(request, "review.html", hits=hits[:DOUBTS_A_PAGE], **context)


@router.get("/library")
def library_page(request: Request, site: ThisSite, name: str = "", state: State = "", page: int = 1) -> Response:
    return render(request, "library.html", limit_bytes=site.limits.upload_bytes, **_shelf(site, name, state, page))


@router.get("/library/shelf")
def shelf_part(request: Request, site: ThisSite, name: str = "", state: State = "", page: int = 1) -> Response:
    return render(request, "parts/shelf.html", **_shelf(site, name, state, page))


def _shelf(site: Site, name: str, state: str, page: int) -> dict[str, object]:
    shelf = site.shelf.wait(PATIENCE_S)
    items = shelf.matching(name, state) if shelf else []
    pages = Pages(len(items), VIDEOS_A_PAGE, page)
    report = site.indexing.latest
    return {
        "shelf": shelf,
        "trouble": site.shelf.problem,
        "videos": listed(site, items[pages.span]),
        "unindexed": {problem.key: problem.reason for problem in report.failed} if report else {},
        "root": site.archive.videos.uri(),
        "pages": pages,
        "name": name,
        "state": state,
    }
