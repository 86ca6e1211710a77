"""API routes for search and for the captions to review."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from archive.errors import StoreError
from archive.search import FieldValues, Hit, ReviewHit
from shotscribe.web.guard import Guarded
from shotscribe.web.search_parameters import Folder, Prefix, Search

DEFAULT_LIMIT = 20
IMAGE_BODY = {"required": True, "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}


async def _wait_for_index(guard: Guarded) -> None:
    """Wait until the index is built, or answer 503. A program couldn't tell partial results from complete ones."""
    await guard.server.indexing.await_first_run()
    try:
        await run_in_threadpool(guard.server.indexing.require_built)
    except StoreError as error:
        raise HTTPException(503, str(error), {"Retry-After": "10"}) from error


router = APIRouter(prefix="/api", tags=["Search"], dependencies=[Depends(_wait_for_index)])

Limit = Annotated[int, Query(ge=0, description="The most to give.")]
Offset = Annotated[int, Query(ge=0, description="How many to pass over.")]


class Hits(BaseModel):
    hits: list[Hit]


class ReviewHits(BaseModel):
    hits: list[ReviewHit]


class Fields(BaseModel):
    fields: list[FieldValues]


class EncodedStill(BaseModel):
    still: str


@router.get("/search")
def search(guard: Guarded, parameters: Search, limit: Limit = DEFAULT_LIMIT, offset: Offset = 0) -> Hits:
    """Find shots, best first, as `shotscribe search --json` does."""
    return Hits(hits=guard.search(parameters.query(), limit, offset))


@router.get("/search/fields")
def count_field_values(
    guard: Guarded,
    parameters: Search,
    limit: Annotated[int, Query(ge=0, description="The most values to give of each field.")] = DEFAULT_LIMIT,
) -> Fields:
    """Count the values of colour, motion, size and the catalogue's fields among all the shots that a search finds."""
    return Fields(fields=guard.field_values(parameters.query(), limit))


@router.post("/search/image", openapi_extra={"requestBody": IMAGE_BODY})
async def search_by_image(
    request: Request, guard: Guarded, parameters: Search, limit: Limit = DEFAULT_LIMIT, offset: Offset = 0
) -> Hits:
    """Find the shot that a still came from, as `shotscribe search --image` does. The body is the image file."""
    return Hits(hits=await run_in_threadpool(guard.search, parameters.query(), limit, offset, await request.body()))


@router.post("/search/still", openapi_extra={"requestBody": IMAGE_BODY})
async def encode_still(request: Request, guard: Guarded) -> EncodedStill:
    """Turn an image file into the `still` parameter of a search. Nothing of it is kept."""
    return EncodedStill(still=await run_in_threadpool(guard.encode_still, await request.body()))


@router.get("/review")
def review(
    guard: Guarded,
    prefix: Prefix = "",
    folder: Folder = "",
    after: Annotated[str, Query(description="A hit's `cursor`: give those that follow it.")] = "",
    limit: Limit = DEFAULT_LIMIT,
    offset: Offset = 0,
) -> ReviewHits:
    """List the captions most likely to be wrong, as `shotscribe review --json` does."""
    return ReviewHits(hits=guard.most_uncertain(prefix, limit, offset, folder=folder, after=after))
