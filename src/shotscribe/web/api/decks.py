"""API routes that list and edit slide decks."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, field_validator

from archive import decks
from archive.annotated import AnnotatedVideo
from archive.deck_operations import AddSlide, Draft, Operation, OperationConflict
from archive.decks import Deck, Slide
from archive.documents import retry_on_conflict
from archive.errors import Forbidden, UnusableObject
from archive.sidecar import Video
from shotscribe.web.errors import ErrorAnswer
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.users import EDITORS_ONLY
from shotscribe.web.visible_deck import VisibleDeck

router = APIRouter(prefix="/api/decks", tags=["Decks"])
logger = logging.getLogger(__name__)


class DeckContents(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    title: str = ""
    slides: list[Slide] = []

    @field_validator("slides", mode="before")
    @classmethod
    def _refuse_too_many(cls, slides: object) -> object:
        """Count the slides before any is parsed, or has its video looked up."""
        if isinstance(slides, list):
            decks.check_slide_count(len(slides))
        return slides


class DeckUpdate(DeckContents):
    revision: str
    """The deck's revision, as last read."""


class DeckSummary(BaseModel):
    id: str
    title: str
    slides: int
    saved_at: datetime | None


class DeckList(BaseModel):
    decks: list[DeckSummary]


class OperationRefused(ErrorAnswer):
    current: Deck


def find_deck(guard: Guard, deck_id: str) -> Deck:
    """Read a deck without its hidden slides, or answer 404."""
    return VisibleDeck(_stored_deck(guard, deck_id), guard.hidden).shown


def visible_decks(guard: Guard, on_error: Callable[[str], None] = logger.warning) -> list[Deck]:
    """Return the readable decks without their hidden slides, the latest saved first."""
    return [VisibleDeck(deck, guard.hidden).shown for deck in decks.list_decks(guard.server.archive, on_error)]


@router.get("")
def list_decks(guard: Guarded) -> DeckList:
    """List the decks, the latest saved first."""
    found = visible_decks(guard)
    return DeckList(
        decks=[DeckSummary(id=d.id, title=d.title, slides=len(d.slides), saved_at=d.saved_at) for d in found]
    )


@router.post("", status_code=201, dependencies=EDITORS_ONLY)
def create_deck(guard: Guarded, contents: DeckContents) -> Deck:
    """Make a deck."""
    slides = [_with_source_version(guard, slide) for slide in contents.slides]
    return _save(guard, None, Deck(title=contents.title.strip() or "Untitled", slides=slides))


@router.get("/{deck_id}")
def get_deck(guard: Guarded, deck_id: str) -> Deck:
    """Give a deck."""
    return find_deck(guard, deck_id)


@router.put(
    "/{deck_id}",
    dependencies=EDITORS_ONLY,
    responses={409: {"model": ErrorAnswer, "description": "Somebody else changed it first"}},
)
def replace_deck(guard: Guarded, deck_id: str, revised: DeckUpdate) -> Deck:
    """Replace a deck's title and slides. Slides that an embargo hides from you are kept."""
    deck = Deck(
        id=deck_id,
        title=revised.title,
        slides=[_with_source_version(guard, s) for s in revised.slides],
        revision=revised.revision,
    )
    return _save(guard, decks.read_deck(guard.server.archive, deck_id), deck)


@router.post("/{deck_id}/slides", dependencies=EDITORS_ONLY)
def add_slide(guard: Guarded, deck_id: str, slide: Slide) -> Deck:
    """Add a slide at the end, whatever others have changed meanwhile."""
    return _apply(guard, deck_id, AddSlide(op="add", slide=slide.model_copy(update={"id": ""})))


@router.post(
    "/{deck_id}/operations",
    dependencies=EDITORS_ONLY,
    response_model=Deck,
    responses={409: {"model": OperationRefused, "description": "The same text was changed, or the slide removed"}},
)
def apply_operation(guard: Guarded, deck_id: str, operation: Operation) -> Deck | JSONResponse:
    """Add, remove, move, reword or trim one slide, whatever else has changed meanwhile. It is safe to send twice."""
    try:
        return _apply(guard, deck_id, operation)
    except OperationConflict as conflict:
        refusal = OperationRefused(detail=str(conflict), current=find_deck(guard, deck_id))
        return JSONResponse(refusal.model_dump(mode="json"), 409)


@router.delete("/{deck_id}", status_code=204, dependencies=EDITORS_ONLY)
def delete_deck(
    guard: Guarded, deck_id: str, seen: Annotated[str | None, Query(description="Only at this revision.")] = None
) -> None:
    """Delete a deck."""
    if stored := decks.read_deck(guard.server.archive, deck_id):
        if VisibleDeck(stored, guard.hidden).hidden_slides:
            raise HTTPException(403, "Only an admin can delete this deck.")
        decks.delete_deck(guard.server.archive, deck_id, seen=stored.revision if seen is None else seen)


def visible_video(guard: Guard, key: str | None) -> AnnotatedVideo | None:
    """Return a slide's video, or None if it has none that the user can read."""
    with suppress(Forbidden, HTTPException, UnusableObject):
        return guard.open(key).video if key else None
    return None


def _apply(guard: Guard, deck_id: str, operation: Operation) -> Deck:
    if isinstance(operation, AddSlide):
        if operation.slide.key and guard.hides(operation.slide.key):
            raise HTTPException(404, f"There is no annotated video called {operation.slide.key}.")
        operation.slide = _with_source_version(guard, operation.slide)

    def facts(slide: Slide) -> Video | None:
        return video.sidecar.video if (video := visible_video(guard, slide.key)) else None

    def attempt() -> Deck:
        view = VisibleDeck(_stored_deck(guard, deck_id), guard.hidden)
        operation.apply(Draft(view.stored, lambda slide: not view.hides(slide), facts))
        return VisibleDeck(decks.save_deck(guard.server.archive, view.stored), view.hidden).shown

    return retry_on_conflict(attempt, unless=OperationConflict)


def _stored_deck(guard: Guard, deck_id: str) -> Deck:
    if (deck := decks.read_deck(guard.server.archive, deck_id)) is None:
        raise HTTPException(404, "There is no such deck. It may have been deleted.")
    return deck


def _save(guard: Guard, stored: Deck | None, revised: Deck) -> Deck:
    """Store the user's revision of a deck, along with the slides that they can't see."""
    hidden = guard.hidden
    restored = VisibleDeck(stored or Deck(), hidden).restore(revised)
    return VisibleDeck(decks.save_deck(guard.server.archive, restored), hidden).shown


def _with_source_version(guard: Guard, slide: Slide) -> Slide:
    """Record the video's current version on a new slide, so that a later change of the video can be shown."""
    if slide.source_version or (video := visible_video(guard, slide.key)) is None:
        return slide
    return slide.model_copy(update={"key": video.key, "source_version": video.sidecar.source.version})
