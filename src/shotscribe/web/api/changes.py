"""The API route of the change feed."""

from typing import Annotated

from fastapi import APIRouter, Query

from archive.changes import MAX_LIMIT, Changes, read_changes
from shotscribe.web.guard import Guarded

router = APIRouter(prefix="/api", tags=["Changes"])


@router.get("/changes")
def list_changes(
    guard: Guarded,
    cursor: Annotated[int, Query(ge=0, description="The cursor of the last answer, or 0 for the beginning.")] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_LIMIT, description="The most changes to give.")] = 1000,
) -> Changes:
    """Give the changes after a cursor, in order: videos that failed, or were annotated, edited, removed or erased."""
    return read_changes(guard.server.archive, cursor, limit, hides=guard.hidden.hides_name)
