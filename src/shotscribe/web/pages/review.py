"""The review page, which lists the captions most likely to be wrong."""

from fastapi import APIRouter, Request, Response

from shotscribe.web.guard import Guarded
from shotscribe.web.pages.lists import FIRST_RUN_WAIT_S, PageNumber
from shotscribe.web.rendering import render

HITS_PER_PAGE = 20

router = APIRouter()


@router.get("/review")
def review_page(request: Request, guard: Guarded, prefix: str = "", page: PageNumber = 1) -> Response:
    guard.server.indexing.wait(FIRST_RUN_WAIT_S)
    hits = guard.most_uncertain(prefix, HITS_PER_PAGE + 1, (page - 1) * HITS_PER_PAGE)
    context = {"prefix": prefix, "page": page, "more": len(hits) > HITS_PER_PAGE, "indexing": guard.server.indexing}
    return render(request, "review.html", hits=hits[:HITS_PER_PAGE], **context)
