"""API routes that list, edit and export slide decks."""

import logging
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
from shotscribe.web.playback.original import Unplayable
from shotscribe.web.state import Server, ServerState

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


def find_deck(server: ServerState, deck_id: str) -> Deck:
    """Read a deck, or answer 404."""
    if (deck := decks.read_deck(server.archive, deck_id)) is None:
        raise HTTPException(404, "There is no such deck. It may have been deleted.")
    return deck


@router.get("")
def list_decks(server: Server) -> DeckList:
    """List the decks, the latest saved first."""
    found = decks.list_decks(server.archive)
    return DeckList(
        decks=[DeckSummary(id=d.id, title=d.title, slides=len(d.slides), saved_at=d.saved_at) for d in found]
    )


@router.post("", status_code=201)
def create_deck(server: Server, contents: DeckContents) -> Deck:
    """Make a deck."""
    slides = [_with_source_version(server, slide) for slide in contents.slides]
    return decks.save_deck(server.archive, Deck(title=contents.title.strip() or "Untitled", slides=slides))


@router.get("/{deck_id}")
def get_deck(server: Server, deck_id: str) -> Deck:
    """Give a deck."""
    return find_deck(server, deck_id)


@router.put("/{deck_id}", responses={409: {"description": "Somebody else changed it first"}})
def replace_deck(server: Server, deck_id: str, revised: DeckUpdate) -> Deck:
    """Replace a deck's title and slides."""
    deck = Deck(
        id=deck_id,
        title=revised.title,
        slides=[_with_source_version(server, s) for s in revised.slides],
        revision=revised.revision,
    )
    return decks.save_deck(server.archive, deck)


@router.post("/{deck_id}/slides")
def add_slide(server: Server, deck_id: str, slide: Slide) -> Deck:
    """Add a slide at the end, whatever others have changed meanwhile."""
    dated = _with_source_version(server, slide)
    while True:
        deck = find_deck(server, deck_id)
        deck.slides.append(dated)
        with suppress(decks.DeckConflict):
            return decks.save_deck(server.archive, deck)


@router.delete("/{deck_id}", status_code=204)
def delete_deck(
    server: Server, deck_id: str, seen: Annotated[str | None, Query(description="Only at this revision.")] = None
) -> None:
    """Delete a deck."""
    decks.delete_deck(server.archive, deck_id, seen=seen)


@router.get("/{deck_id}/{format}", response_class=Response)
def export_deck(
    server: Server,
    deck_id: str,
    format: Literal["pptx", "otio"],
    clips: Annotated[bool, Query(description="Put playing clips in a PPTX, and not only pictures.")] = True,
) -> Response:
    """Download a deck for PowerPoint, or as a timeline for an editor."""
    deck = find_deck(server, deck_id)
    headers = urls.attachment(f"{deck.title or 'Untitled'}.{format}")
    if format == "otio":
        return Response(deck_as_otio(server.archive, deck), headers=headers, media_type="application/json")
    data = deck_as_pptx(server.archive, deck, clip=(lambda slide: _clip(server, slide)) if clips else None)
    return Response(data, headers=headers, media_type=PPTX)


def sidecar_of(server: ServerState, slide: Slide) -> Sidecar | None:
    """Return the sidecar of a slide's video, or None if it has none that can be read."""
    with suppress(Forbidden, HTTPException, UnusableObject):
        return server.open(slide.key).video.sidecar if slide.key else None
    return None


def _with_source_version(server: ServerState, slide: Slide) -> Slide:
    """Record the video's current version on a new slide, so that a later change of the video can be shown."""
    sidecar = None if slide.source_version else sidecar_of(server, slide)
    if sidecar is None:
        return slide
    return slide.model_copy(update={"key": sidecar.source.key, "source_version": sidecar.source.version})


def _clip(server: ServerState, slide: Slide) -> Path | None:
    """Cut a slide's clip. Return None if that fails, so that the slide keeps its picture."""
    try:
        original = server.original(slide.key or "")
        return server.copies.wait_for(original, rendition_for(original, slide.start_s, slide.end_s))
    except (ArchiveError, HTTPException, Unplayable) as error:
        logger.warning("a slide of %r gets a picture and no clip: %s", slide.key, error)
        return None
