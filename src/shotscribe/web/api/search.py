"""API routes for search and for the captions to review."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi import Query as Parameter
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from archive.search import FIELDS, Hit, Query, ReviewHit
from shotscribe.web.guard import Guarded

FIRST_BUILD_TIMEOUT_S = 120
IMAGE_BODY = {"required": True, "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}


async def _wait_for_index(guard: Guarded) -> None:
    """Wait for the first index build, or answer 503. A program couldn't tell partial results from complete ones."""
    await guard.server.indexing.await_first_run(FIRST_BUILD_TIMEOUT_S)
    if guard.server.indexing.latest is None:
        raise HTTPException(
            503, guard.server.indexing.last_error or "The index is still being built.", {"Retry-After": "10"}
        )


router = APIRouter(prefix="/api", tags=["Search"], dependencies=[Depends(_wait_for_index)])

Prefix = Annotated[str, Parameter(description="Only the videos whose keys start with this.")]
Limit = Annotated[int, Parameter(ge=0, description="The most to give.")]
Offset = Annotated[int, Parameter(ge=0, description="How many to pass over.")]


class Hits(BaseModel):
    hits: list[Hit]


class ReviewHits(BaseModel):
    hits: list[ReviewHit]


def parse_search_parameters(
    q: Annotated[str, Parameter(description="Any text. Quotes ask for a phrase.")] = "",
    prefix: Prefix = "",
    field: Annotated[tuple[str, ...], Parameter(description=f"Any of {', '.join(FIELDS)}. May be repeated.")] = (),
    subject: Annotated[bool, Parameter(description="Favour shots where it is the subject.")] = False,
    like: Annotated[str, Parameter(description="A shot's id: find others like it.")] = "",
    where: Annotated[tuple[str, ...], Parameter(description="Such as motion=pan or date>=1980. May be repeated.")] = (),
) -> Query:
    fields, filters = tuple(filter(None, field)), tuple(filter(None, where))
    return Query(text=q, prefix=prefix, fields=fields, subject=subject, like=like or None, where=filters)


SearchQuery = Annotated[Query, Depends(parse_search_parameters)]


@router.get("/search")
def search(guard: Guarded, query: SearchQuery, limit: Limit = Query.limit, offset: Offset = 0) -> Hits:
    """Find shots, best first, as `shotscribe search --json` does."""
    return Hits(hits=guard.search(query, limit, offset))


@router.post("/search/image", openapi_extra={"requestBody": IMAGE_BODY})
async def search_by_image(
    request: Request, guard: Guarded, query: SearchQuery, limit: Limit = Query.limit, offset: Offset = 0
) -> Hits:
    """Find the shot that a still came from, as `shotscribe search --image` does. The body is the image file."""
    return Hits(hits=await run_in_threadpool(guard.search, query, limit, offset, await request.body()))


@router.get("/review")
def review(guard: Guarded, prefix: Prefix = "", limit: Limit = Query.limit, offset: Offset = 0) -> ReviewHits:
    """List the captions most likely to be wrong, as `shotscribe review --json` does."""
    return ReviewHits(hits=guard.most_uncertain(prefix, limit, offset))
