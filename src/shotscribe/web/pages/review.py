"""The review page, which lists the captions most likely to be wrong."""

from fastapi import APIRouter, Request, Response

from shotscribe.web.guard import Guarded
from shotscribe.web.pages.lists import FIRST_RUN_WAIT_S, PageNumber
from shotscribe.web.rendering import render

HITS_PER_PAGE = 20

router = APIRouter()


@router.get("/review")
def review_page(
    request: Request, guard: Guarded, prefix: str = "", folder: str = "", after: str = "", page: PageNumber = 1
) -> Response:
    """The list shrinks as it is worked through, so Next goes on `after` the last caption shown, and counts nothing."""
    guard.server.indexing.wait(FIRST_RUN_WAIT_S)
    hits = guard.most_uncertain(prefix, HITS_PER_PAGE + 1, (page - 1) * HITS_PER_PAGE, folder=folder, after=after)
    context = {"prefix": prefix, "folder": folder, "is_top": page == 1 and not after, "more": len(hits) > HITS_PER_PAGE}
    return render(request, "review.html", hits=hits[:HITS_PER_PAGE], indexing=guard.server.indexing, **context)
