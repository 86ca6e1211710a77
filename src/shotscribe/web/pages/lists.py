"""The search, review and library pages."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from shotscribe.web.api.library import State, with_summaries
from shotscribe.web.api.search import SearchQuery
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.rendering import Pagination, render

HITS_PER_PAGE = 24
REVIEW_HITS_PER_PAGE = 20
VIDEOS_PER_PAGE = 50
FIRST_RUN_WAIT_S = 10  # for the first index or listing; after that a page shows what there is, and says so

router = APIRouter()

PageNumber = Annotated[int, Query(ge=1)]


@router.get("/")
def search_page(request: Request, guard: Guarded, query: SearchQuery, page: PageNumber = 1) -> Response:
    guard.server.indexing.wait(FIRST_RUN_WAIT_S)
    context = {"query": query, "indexing": guard.server.indexing, "counts": guard.counts()}
    if not (query.text.strip() or query.like or query.where):
        library = guard.library(FIRST_RUN_WAIT_S)
        summaries = guard.server.index.videos(library.newest if library else [])
        newest = {key: summaries[key] for key in library.newest if key in summaries} if library else {}
        return render(request, "home.html", newest=newest, library=library, **context)
    hits = guard.search(query, limit=HITS_PER_PAGE + 1, offset=(page - 1) * HITS_PER_PAGE)
    context |= {"page": page, "more": len(hits) > HITS_PER_PAGE, "encoder_error": guard.server.index.encoder_error}
    return render(request, "search.html", hits=hits[:HITS_PER_PAGE], **context)


@router.get("/review")
def review_page(request: Request, guard: Guarded, prefix: str = "", page: PageNumber = 1) -> Response:
    guard.server.indexing.wait(FIRST_RUN_WAIT_S)
    hits = guard.most_uncertain(prefix, REVIEW_HITS_PER_PAGE + 1, (page - 1) * REVIEW_HITS_PER_PAGE)
    context = {
        "prefix": prefix,
        "page": page,
        "more": len(hits) > REVIEW_HITS_PER_PAGE,
        "indexing": guard.server.indexing,
    }
    return render(request, "review.html", hits=hits[:REVIEW_HITS_PER_PAGE], **context)


@router.get("/library")
def library_page(request: Request, guard: Guarded, name: str = "", state: State = "", page: int = 1) -> Response:
    return render(
        request,
        "library.html",
        limit_bytes=guard.server.limits.upload_bytes,
        **_library_context(guard, name, state, page),
    )


@router.get("/library/shelf")
def video_list_part(request: Request, guard: Guarded, name: str = "", state: State = "", page: int = 1) -> Response:
    return render(request, "parts/video_list.html", **_library_context(guard, name, state, page))


def _library_context(guard: Guard, name: str, state: str, page: int) -> dict[str, object]:
    library = guard.library(FIRST_RUN_WAIT_S)
    items = library.matching(name, state) if library else []
    pages = Pagination(len(items), VIDEOS_PER_PAGE, page)
    report = guard.server.indexing.latest
    return {
        "library": library,
        "listing_error": guard.server.library.last_error,
        "videos": with_summaries(guard, items[pages.span]),
        "unindexed": {problem.key: problem.reason for problem in report.failed} if report else {},
        "root": guard.server.archive.videos.uri(),
        "pages": pages,
        "name": name,
        "state": state,
    }
