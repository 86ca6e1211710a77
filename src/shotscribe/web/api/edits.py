"""Correcting a shot."""

import logging

from fastapi import APIRouter, Request
from pydantic import BaseModel, ConfigDict, field_validator

from archive.edits import EditConflict, save_edit
from archive.errors import ArchiveError
from shotscribe.web.api.videos import ShotFacts
from shotscribe.web.problems import problem
from shotscribe.web.site import ThisSite

router = APIRouter(prefix="/api", tags=["Videos"])
logger = logging.getLogger(__name__)


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    key: str
    time_s: float
    """Any time within the shot."""
    seen: str
    """The shot's revision, as last read."""
    author: str = ""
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
    def _commas_part_tags(cls, tags: list[str] | None) -> list[str] | None:
        """As they do in the form, which could not show one that held a comma."""
        return None if tags is None else ",".join(tags).split(",")


@router.post("/edits", response_model=ShotFacts, responses={409: {"description": "Somebody else edited it first"}})
def edit_shot(request: Request, site: ThisSite, change: Change) -> object:
    """Change a shot's caption, note or tags. Search finds the change at once."""
    site.open(change.key)
    try:
        save_edit(site.archive, **change.model_dump())
    except EditConflict as conflict:
        current = {name: getattr(conflict, name) for name in ("caption", "note", "tags", "author", "revision")}
        return problem(request, 409, str(conflict), current=current)
    try:
        site.index.update_video(site.archive, change.key)
    except (ArchiveError, OSError) as error:  # the edit is safe, and the next refresh picks it up
        logger.warning("could not index an edit: %s", error)
    return ShotFacts.of(site.video(change.key).shot_at(change.time_s))
