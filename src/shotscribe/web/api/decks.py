"""API routes that list, edit and export slide decks."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict

from archive import decks
from archive.decks import Deck, Slide
from archive.errors import ArchiveError, Forbidden, UnusableObject
from archive.exports import deck_as_otio, deck_as_pptx
from archive.sidecar import Sidecar
from shotscribe.web import urls
from shotscribe.web.api.media import rendition_for
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.playback.original import Unplayable
from shotscribe.web.users import EDITORS_ONLY
from shotscribe.web.visible_deck import VisibleDeck

PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"

router = APIRouter(prefix="/api/decks", tags=["DeckList"])
logger = logging.getLogger(__name__)


class DeckContents(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    title: str = ""
    slides: list[Slide] = []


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


@router.put("/{deck_id}", dependencies=EDITORS_ONLY, responses={409: {"description": "Somebody else changed it first"}})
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
    if slide.key and guard.hides(slide.key):
        raise HTTPException(404, f"There is no annotated video called {slide.key}.")
    dated = _with_source_version(guard, slide)
    while True:
        deck = _stored_deck(guard, deck_id)
        deck.slides.append(dated)
        with suppress(decks.DeckConflict):
            return VisibleDeck(decks.save_deck(guard.server.archive, deck), guard.hidden).shown


@router.delete("/{deck_id}", status_code=204, dependencies=EDITORS_ONLY)
def delete_deck(
    guard: Guarded, deck_id: str, seen: Annotated[str | None, Query(description="Only at this revision.")] = None
) -> None:
    """Delete a deck."""
    if stored := decks.read_deck(guard.server.archive, deck_id):
        if VisibleDeck(stored, guard.hidden).hidden_slides:
            raise HTTPException(403, "Only an admin can delete this deck.")
        decks.delete_deck(guard.server.archive, deck_id, seen=stored.revision if seen is None else seen)


@router.get("/{deck_id}/{format}", response_class=Response)
def export_deck(
    guard: Guarded,
    deck_id: str,
    format: Literal["pptx", "otio"],
    clips: Annotated[bool, Query(description="Put playing clips in a PPTX, and not only pictures.")] = True,
) -> Response:
    """Download a deck for PowerPoint, or as a timeline for an editor."""
    deck = find_deck(guard, deck_id)
    deck.slides = [slide for slide in deck.slides if not _is_hidden_by_another_name(guard, slide)]
    headers = urls.attachment(f"{deck.title or 'Untitled'}.{format}")
    if format == "otio":
        return Response(deck_as_otio(guard.server.archive, deck), headers=headers, media_type="application/json")
    data = deck_as_pptx(guard.server.archive, deck, clip=(lambda slide: _clip(guard, slide)) if clips else None)
    return Response(data, headers=headers, media_type=PPTX)


def sidecar_of(guard: Guard, slide: Slide) -> Sidecar | None:
    """Return the sidecar of a slide's video, or None if it has none that can be read."""
    with suppress(Forbidden, HTTPException, UnusableObject):
        return guard.open(slide.key).video.sidecar if slide.key else None
    return None


def _stored_deck(guard: Guard, deck_id: str) -> Deck:
    if (deck := decks.read_deck(guard.server.archive, deck_id)) is None:
        raise HTTPException(404, "There is no such deck. It may have been deleted.")
    return deck


def _save(guard: Guard, stored: Deck | None, revised: Deck) -> Deck:
    """Store the user's revision of a deck, along with the slides that they can't see."""
    hidden = guard.hidden
    restored = VisibleDeck(stored or Deck(), hidden).restore(revised)
    return VisibleDeck(decks.save_deck(guard.server.archive, restored), hidden).shown


def _is_hidden_by_another_name(guard: Guard, slide: Slide) -> bool:
    """Return whether a slide's key leads to a hidden video's sidecar, as `A.MP4` does on a disk that ignores case."""
    with suppress(Forbidden, UnusableObject):
        sidecar = guard.server.archive.read_sidecar(slide.key) if slide.key and guard.hidden.keys else None
        return sidecar is not None and guard.hidden.hides_source(sidecar.source)
    return False


def _with_source_version(guard: Guard, slide: Slide) -> Slide:
    """Record the video's current version on a new slide, so that a later change of the video can be shown."""
    sidecar = None if slide.source_version else sidecar_of(guard, slide)
    if sidecar is None:
        return slide
    return slide.model_copy(update={"key": sidecar.source.key, "source_version": sidecar.source.version})


def _clip(guard: Guard, slide: Slide) -> Path | None:
    """Cut a slide's clip. Return None if that fails, so that the slide keeps its picture."""
    try:
        original = guard.original(slide.key or "")
        return guard.server.copies.wait_for(original, rendition_for(original, slide.start_s, slide.end_s))
    except (ArchiveError, HTTPException, Unplayable) as error:
        logger.warning("a slide of %r gets a picture and no clip: %s", slide.key, error)
        return None
