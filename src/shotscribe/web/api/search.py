"""Searching, and the captions to review."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from fastapi import Query as Parameter
from pydantic import BaseModel

from archive.search import FIELDS, DoubtfulHit, Hit, Query
from shotscribe.web.site import ThisSite

FIRST_BUILD_PATIENCE_S = 120


async def _indexed(site: ThisSite) -> None:
    """A program can't tell half an answer from a whole one, so it gets none."""
    await site.indexing.first_round(FIRST_BUILD_PATIENCE_S)
    if site.indexing.latest is None:
        raise HTTPException(503, site.indexing.problem or "The index is still being built.", {"Retry-After": "10"})


router = APIRouter(prefix="/api", tags=["Search"], dependencies=[Depends(_indexed)])

Prefix = Annotated[str, Parameter(description="Only the videos whose keys start with this.")]
Limit = Annotated[int, Parameter(ge=0, description="The most to give.")]
Offset = Annotated[int, Parameter(ge=0, description="How many to pass over.")]


class Hits(BaseModel):
    hits: list[Hit]


class DoubtfulHits(BaseModel):
    hits: list[DoubtfulHit]


def asked(
    q: Annotated[str, Parameter(description="Any text. Quotes ask for a phrase.")] = "",
    prefix: Prefix = "",
    field: Annotated[tuple[str, ...], Parameter(description=f"Any of {', '.join(FIELDS)}. May be repeated.")] = (),
    subject: Annotated[bool, Parameter(description="Favour shots where it is the subject.")] = False,
    like: Annotated[str, Parameter(description="A shot's id: find others like it.")] = "",
) -> Query:
    return Query(text=q, prefix=prefix, fields=tuple(filter(None, field)), subject=subject, like=like or None)


Asked = Annotated[Query, Depends(asked)]


@router.get("/search")
def search(site: ThisSite, query: Asked, limit: Limit = Query.limit, offset: Offset = 0) -> Hits:
    """Find shots, best first, as `shotscribe search --json` does."""
    return Hits(hits=site.index.search(replace(query, limit=limit, offset=offset)))


@router.get("/review")
def review(site: ThisSite, prefix: Prefix = "", limit: Limit = Query.limit, offset: Offset = 0) -> DoubtfulHits:
    """List the captions most likely to be wrong, as `shotscribe review --json` does."""
    return DoubtfulHits(hits=site.index.doubtful(prefix, limit, offset))
