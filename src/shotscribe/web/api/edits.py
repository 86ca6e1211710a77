"""The API route that corrects a shot."""

import logging

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, field_validator

from archive.edits import EditConflict, save_edit
from archive.errors import ArchiveError
from shotscribe.web.api.videos import ShotDetails
from shotscribe.web.errors import error_response
from shotscribe.web.guard import Guarded
from shotscribe.web.users import Editor

router = APIRouter(prefix="/api", tags=["Videos"])
logger = logging.getLogger(__name__)


class EditRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    key: str
    time_s: float
    """Any time within the shot."""
    seen: str
    """The shot's revision, as last read."""
    author: str = ""
    """Who makes it. An account's own name is recorded instead."""
    caption: str | None = None
    """Left out, it stays. Empty, the model's comes back."""
    note: str | None = None
    tags: list[str] | None = None
    dismiss: bool = False
    """Drop the edits that were made on a video since replaced."""
    confirm: bool = False
    """Vouch for the model's caption, which takes it off the review list."""

    @field_validator("tags")
    @classmethod
    def _split_tags_at_commas(cls, tags: list[str] | None) -> list[str] | None:
        """Split tags at commas as the form does, because it couldn't show a tag that has one."""
        return None if tags is None else ",".join(tags).split(",")


@router.post("/edits", response_model=ShotDetails, responses={409: {"description": "Somebody else edited it first"}})
def edit_shot(request: Request, guard: Guarded, user: Editor, change: EditRequest) -> object:
    """Change a shot's caption, note or tags. Search finds the change at once."""
    change.key = guard.open(change.key).video.key  # its stored form, which may be decomposed
    change.author = user.author(change.author)
    try:
        save_edit(guard.server.archive, **change.model_dump())
    except EditConflict as conflict:
        current = {name: getattr(conflict, name) for name in ("caption", "note", "tags", "author", "revision")}
        return error_response(request, 409, str(conflict), current=current)
    try:
        guard.server.index.update_video(guard.server.archive, change.key)
    except (ArchiveError, OSError) as error:  # the edit is safe, and the next refresh picks it up
        logger.warning("could not index an edit: %s", error)
    return ShotDetails.of(guard.video(change.key).shot_at(change.time_s))
