"""Changes a deck by operations on slides' ids, so that changes from several tabs or people merge.

An operation that is sent twice has no second effect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from archive.decks import MAX_HEADING_CHARACTERS, MAX_TEXT_CHARACTERS, MAX_TIME_S, Deck, Slide
from archive.documents import check_length, refuse_unread, sanitize_line, sanitize_text
from archive.errors import Conflict, InvalidInput
from archive.sidecar import Video
from archive.timecode import FrameClock, format_timecode, parse_timecode

Point = Annotated[float, Field(ge=0, le=MAX_TIME_S, strict=True)] | str


class OperationConflict(Conflict):
    """What an operation would change has been changed or removed since its sender saw it."""


@dataclass(frozen=True)
class Draft:
    """A deck that is being changed in place, by somebody who may not see all of its slides."""

    deck: Deck
    can_see: Callable[[Slide], bool]
    video_of: Callable[[Slide], Video | None]

    def find(self, slide_id: str | None) -> Slide | None:
        return next((slide for slide in self.deck.slides if slide.id == slide_id and self.can_see(slide)), None)

    def require(self, slide_id: str) -> Slide:
        if (slide := self.find(slide_id)) is None:
            raise OperationConflict("This slide has been removed since you opened the deck.")
        return slide

    def insert(self, slide: Slide, before: str | None) -> None:
        following = self.find(before)
        self.deck.slides.insert(self.deck.slides.index(following) if following else len(self.deck.slides), slide)


class _Operation(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)


class AddSlide(_Operation):
    """Add a slide, unless the deck has one with its id."""

    op: Literal["add"]
    slide: Slide
    before: str | None = None
    """The id of the slide to follow it. Without one, it goes last."""

    def apply(self, draft: Draft) -> None:
        if all(slide.id != self.slide.id for slide in draft.deck.slides):
            draft.insert(self.slide, self.before)


class RemoveSlide(_Operation):
    """Remove a slide, if it is still there."""

    op: Literal["remove"]
    id: str

    def apply(self, draft: Draft) -> None:
        if slide := draft.find(self.id):
            draft.deck.slides.remove(slide)


class MoveSlide(_Operation):
    """Move a slide, if it and the slide to follow it are still there."""

    op: Literal["move"]
    id: str
    before: str | None
    """The id of the slide to follow it, or null to make it the last."""

    def apply(self, draft: Draft) -> None:
        slide = draft.find(self.id)
        if slide and self.before != self.id and (self.before is None or draft.find(self.before)):
            draft.deck.slides.remove(slide)
            draft.insert(slide, self.before)


class SetText(_Operation):
    """Set the deck's title, or a slide's heading or text."""

    op: Literal["set"]
    id: str = ""
    """The slide's. The title needs none."""
    field: Literal["title", "heading", "text"]
    value: str
    seen: str | None = None
    """The text that this replaces. If the field holds any other, the answer is 409."""

    def apply(self, draft: Draft) -> None:
        limit = MAX_TEXT_CHARACTERS if self.field == "text" else MAX_HEADING_CHARACTERS
        for text in self.value, self.seen or "":
            refuse_unread(text, f"A {self.field}", limit)
        owner = draft.deck if self.field == "title" else draft.require(self.id)
        clean = sanitize_text if self.field == "text" else sanitize_line
        if self.seen is not None and clean(getattr(owner, self.field)) not in (clean(self.seen), clean(self.value)):
            raise OperationConflict(f"This {self.field} has been changed since you saw it.")
        setattr(owner, self.field, self.value)


class TrimSlide(_Operation):
    """Move a slide's in point, its out point or both to a frame of its video."""

    op: Literal["trim"]
    id: str
    start: Point | None = None
    """Seconds as a number, or source timecode as a string."""
    end: Point | None = None
    """Likewise. It names the first frame that is left out."""

    def apply(self, draft: Draft) -> None:
        slide = draft.require(self.id)
        if (video := draft.video_of(slide)) is None:
            raise InvalidInput("Only a slide of an annotated video can be trimmed.")
        start_s = slide.start_s if self.start is None else _frame_time(video, self.start)
        end_s = slide.end_s if self.end is None else _frame_time(video, self.end)
        clock = FrameClock.smpte(video)
        if clock.frame_at(start_s) >= clock.frame_at(end_s):
            start, end = format_timecode(video, start_s), format_timecode(video, end_s)
            raise InvalidInput(f"The in point, {start}, must come before the out point, {end}.")
        slide.start_s, slide.end_s = start_s, end_s


Operation = Annotated[AddSlide | RemoveSlide | MoveSlide | SetText | TrimSlide, Field(discriminator="op")]


def _frame_time(video: Video, point: float | str) -> float:
    """Return the time at which the frame nearest to a point starts."""
    if isinstance(point, str):
        check_length(point, "A timecode")
        return parse_timecode(video, point)
    rate = FrameClock.smpte(video).rate
    return min(round(float(round(point * rate) / rate), 6), video.duration_s)
