"""The API routes that read and correct a video's transcript."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, ConfigDict

from archive.transcript import Line
from archive.transcript_edits import LineConflict, correct_line
from shotscribe.web.api.edits import index_edit
from shotscribe.web.api.search import Offset
from shotscribe.web.api.videos import Key
from shotscribe.web.errors import error_response
from shotscribe.web.guard import Guarded
from shotscribe.web.users import Editor

router = APIRouter(prefix="/api", tags=["Videos"])


class LineDetails(BaseModel):
    """A line of a transcript, with any correction laid over it."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    start_s: float
    end_s: float
    text: str
    language: str | None
    origin: str
    """speech, subtitles or person."""
    original: str
    """The text without the correction."""
    author: str
    revision: str

    @classmethod
    def of(cls, line: Line) -> "LineDetails":
        facts = {name: getattr(line, name) for name in cls.model_fields.keys() - {"author"}}
        return cls(**facts, author=line.correction.author if line.correction else "")


class Lines(BaseModel):
    total: int
    lines: list[LineDetails]


class LinesConflict(BaseModel):
    detail: str
    current: list[LineDetails] | None = None


class CorrectionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    key: str
    time_s: float
    """Any time within the line."""
    seen: str
    """The line's revision, as last read."""
    text: str
    """Empty, the original comes back."""
    author: str = ""


@router.get("/transcript")
def get_transcript(
    guard: Guarded,
    key: Key,
    limit: Annotated[int, Query(ge=0, le=10_000, description="The most lines to give.")] = 1000,
    offset: Offset = 0,
) -> Lines:
    """Give a page of a video's transcript, with the revision that each line's correction needs."""
    lines = guard.video(key).transcript
    return Lines(total=len(lines), lines=[LineDetails.of(line) for line in lines[offset : offset + limit]])


@router.post(
    "/transcript",
    response_model=Lines,
    responses={409: {"model": LinesConflict, "description": "The line has changed meanwhile"}},
)
def correct_transcript(request: Request, guard: Guarded, user: Editor, change: CorrectionRequest) -> object:
    """Correct a line, and give the lines that are then at that time. Search finds the change at once."""
    server, key = guard.server, guard.open(change.key).video.key
    try:
        author = user.author(change.author)
        lines = correct_line(server.archive, key, change.time_s, change.text, seen=change.seen, author=author)
    except LineConflict as conflict:
        current = [LineDetails.of(line).model_dump() for line in conflict.current]
        return error_response(request, 409, str(conflict), current=current)
    index_edit(server, key)
    return Lines(total=len(lines), lines=[LineDetails.of(line) for line in lines])
