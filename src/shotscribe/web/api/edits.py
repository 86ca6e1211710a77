"""The API route that corrects a shot."""

import logging

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, field_validator

from archive.edits import EditConflict, check_tags_size, save_edit
from archive.errors import ArchiveError
from shotscribe.web.api.videos import ShotDetails, get_shot
from shotscribe.web.errors import error_response
from shotscribe.web.guard import Guarded
from shotscribe.web.state import ServerState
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
    """Approve the model's caption, which takes it off the review list for as long as it stays the same."""

    @field_validator("tags")
    @classmethod
    def _split_tags_at_commas(cls, tags: list[str] | None) -> list[str] | None:
        """Split tags at commas as the form does, because it couldn't show a tag that has one."""
        check_tags_size(tags or [])
        return None if tags is None else ",".join(tags).split(",")


class CurrentShot(BaseModel):
    """The shot as it is now. Send its `revision` as `seen` to write over it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    caption: str
    note: str
    tags: list[str]
    author: str
    """Who edited it last, since you read it."""
    revision: str
    recut: bool
    """It wasn't a person who changed it: the video was cut anew or replaced."""
    start_s: float
    end_s: float
    image: str

    @classmethod
    def of(cls, conflict: EditConflict) -> "CurrentShot":
        shot = conflict.shot
        facts = {name: getattr(conflict, name) for name in ("caption", "note", "tags", "author", "revision", "recut")}
        return cls(**facts, start_s=shot.start_s, end_s=shot.end_s, image=shot.poster_keyframe().image)


class ShotConflict(BaseModel):
    detail: str
    current: CurrentShot | None = None


@router.post(
    "/edits",
    response_model=ShotDetails,
    responses={409: {"model": ShotConflict, "description": "The shot has changed meanwhile"}},
)
def edit_shot(request: Request, guard: Guarded, user: Editor, change: EditRequest) -> object:
    """Change a shot's caption, note or tags. Search finds the change at once."""
    change.key = guard.open(change.key).video.key  # its stored form, which may be decomposed
    change.author = user.author(change.author)
    try:
        save_edit(guard.server.archive, **change.model_dump())
    except EditConflict as conflict:
        return error_response(request, 409, str(conflict), current=CurrentShot.of(conflict).model_dump())
    index_edit(guard.server, change.key)
    return get_shot(guard, change.key, change.time_s)


def index_edit(server: ServerState, key: str) -> None:
    """Let search find a video's new edit at once."""
    try:
        server.index.update_video(server.archive, key)
    except (ArchiveError, OSError) as error:  # the edit is safe, and the next refresh picks it up
        logger.warning("could not index an edit: %s", error)
