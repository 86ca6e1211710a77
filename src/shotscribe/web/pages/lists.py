"""The search and library pages."""

from collections import Counter
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from archive.errors import InvalidInput
from shotscribe.web.api.library import State, with_summaries
from shotscribe.web.filter_panel import facets, filters_in_force
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.rendering import Pagination, render
from shotscribe.web.search_parameters import Search, SearchParameters

HITS_PER_PAGE = 24
VIDEOS_PER_PAGE = 50
FIRST_RUN_WAIT_S = 10  # for the first index or listing; after that a page shows what there is, and says so

router = APIRouter()

PageNumber = Annotated[int, Query(ge=1)]


@router.get("/")
def search_page(request: Request, guard: Guarded, search: Search, page: PageNumber = 1) -> Response:
    guard.server.indexing.wait(FIRST_RUN_WAIT_S)
    if not search.q.strip():  # these two apply to words, so without any their controls are hidden
        search = replace(search, q="", field=(), subject=False)
    context = {"indexing": guard.server.indexing, "counts": guard.counts()}
    if search == SearchParameters():
        library = guard.library(FIRST_RUN_WAIT_S)
        summaries = guard.server.index.videos(library.newest if library else [])
        newest = {key: summaries[key] for key in library.newest if key in summaries} if library else {}
        return render(request, "home.html", search=search, newest=newest, library=library, **context)
    search = replace(search, browse=not (search.q or search.like or search.still))
    results = _results_context(guard, search, page)
    return render(request, "search.html", 400 if results["refusal"] else 200, **context, **results)


def _results_context(guard: Guard, search: SearchParameters, page: int) -> dict[str, object]:
    """Return the template's values for a search. One that is refused keeps its page, so that it can be put right."""
    example, hits, offered, refusal = None, [], [], ""
    try:
        example = guard.shot(search.like) if search.like else None
        hits = guard.search(search.query(), limit=HITS_PER_PAGE + 1, offset=(page - 1) * HITS_PER_PAGE)
        offered = facets(guard, search)
    except InvalidInput as error:
        refusal = str(error)
    return {
        "search": search,
        "example": example,
        "hits": hits[:HITS_PER_PAGE],
        "page": page,
        "more": len(hits) > HITS_PER_PAGE,
        "filters": list(filters_in_force(search)),
        "facets": offered,
        "refusal": refusal,
        "encoder_error": guard.server.index.encoder_error,
    }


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
    named = library.matching(name) if library else []
    items = [item for item in named if state in ("", item.state)]
    pages = Pagination(len(items), VIDEOS_PER_PAGE, page)
    report = guard.server.indexing.latest
    return {
        "library": library,
        "counts": Counter(item.state for item in named),
        "listing_error": guard.server.library.last_error,
        "videos": with_summaries(guard, items[pages.span]),
        "unindexed": {problem.key: problem.reason for problem in report.failed} if report else {},
        "root": guard.server.archive.videos.uri(),
        "pages": pages,
        "name": name,
        "state": state,
    }
