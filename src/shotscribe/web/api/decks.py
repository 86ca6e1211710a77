"""Decks of slides."""

import logging
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel, ConfigDict

from archive import decks
from archive.decks import Deck, Slide
from archive.errors import ArchiveError, Forbidden, Unusable
from archive.exports import deck_as_otio, deck_as_pptx
from archive.sidecar import Sidecar
from shotscribe.web import urls
from shotscribe.web.api.media import cut_of
from shotscribe.web.playback.original import Unplayable
from shotscribe.web.site import Site, ThisSite

PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"

router = APIRouter(prefix="/api/decks", tags=["Decks"])
logger = logging.getLogger(__name__)


class Contents(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    title: str = ""
    slides: list[Slide] = []


class Revised(Contents):
    revision: str
    """The deck's revision, as last read."""


class DeckSummary(BaseModel):
    id: str
    title: str
    slides: int
    saved_at: datetime | None


class Decks(BaseModel):
    decks: list[DeckSummary]


def find_deck(site: Site, deck_id: str) -> Deck:
    if (deck := decks.read_deck(site.archive, deck_id)) is None:
        raise HTTPException(404, "There is no such deck. It may have been deleted.")
    return deck


@router.get("")
def list_decks(site: ThisSite) -> Decks:
    """List the decks, the latest saved first."""
    found = decks.list_decks(site.archive)
    return Decks(decks=[DeckSummary(id=d.id, title=d.title, slides=len(d.slides), saved_at=d.saved_at) for d in found])


@router.post("", status_code=201)
def create_deck(site: ThisSite, contents: Contents) -> Deck:
    """Make a deck."""
    slides = [_dated(site, slide) for slide in contents.slides]
    return decks.save_deck(site.archive, Deck(title=contents.title.strip() or "Untitled", slides=slides))


@router.get("/{deck_id}")
def get_deck(site: ThisSite, deck_id: str) -> Deck:
    """Give a deck."""
    return find_deck(site, deck_id)


@router.put("/{deck_id}", responses={409: {"description": "Somebody else changed it first"}})
def replace_deck(site: ThisSite, deck_id: str, revised: Revised) -> Deck:
    """Replace a deck's title and slides."""
    deck = Deck(
        id=deck_id, title=revised.title, slides=[_dated(site, s) for s in revised.slides], revision=revised.revision
    )
    return decks.save_deck(site.archive, deck)


@router.post("/{deck_id}/slides")
def add_slide(site: ThisSite, deck_id: str, slide: Slide) -> Deck:
    """Add a slide at the end, whatever others have changed meanwhile."""
    dated = _dated(site, slide)
    while True:
        deck = find_deck(site, deck_id)
        deck.slides.append(dated)
        with suppress(decks.DeckConflict):
            return decks.save_deck(site.archive, deck)


@router.delete("/{deck_id}", status_code=204)
def delete_deck(
    site: ThisSite, deck_id: str, seen: Annotated[str | None, Query(description="Only at this revision.")] = None
) -> None:
    """Delete a deck."""
    decks.delete_deck(site.archive, deck_id, seen=seen)


@router.get("/{deck_id}/{format}", response_class=Response)
def export_deck(
    site: ThisSite,
    deck_id: str,
    format: Literal["pptx", "otio"],
    clips: Annotated[bool, Query(description="Put playing clips in a PPTX, and not only pictures.")] = True,
) -> Response:
    """Download a deck for PowerPoint, or as a timeline for an editor."""
    deck = find_deck(site, deck_id)
    headers = urls.attachment(f"{deck.title or 'Untitled'}.{format}")
    if format == "otio":
        return Response(deck_as_otio(site.archive, deck), headers=headers, media_type="application/json")
    data = deck_as_pptx(site.archive, deck, clip=(lambda slide: _clip(site, slide)) if clips else None)
    return Response(data, headers=headers, media_type=PPTX)


def sidecar_of(site: Site, slide: Slide) -> Sidecar | None:
    with suppress(Forbidden, HTTPException, Unusable):
        return site.open(slide.key).video.sidecar if slide.key else None
    return None


def _dated(site: Site, slide: Slide) -> Slide:
    sidecar = None if slide.source_version else sidecar_of(site, slide)
    return slide.model_copy(update={"source_version": sidecar.source.version}) if sidecar else slide


def _clip(site: Site, slide: Slide) -> Path | None:
    """A slide whose clip can't be made keeps its picture."""
    try:
        original = site.original(slide.key or "")
        return site.copies.wait_for(original, cut_of(original, slide.start_s, slide.end_s))
    except (ArchiveError, HTTPException, Unplayable) as error:
        logger.warning("a slide of %r gets a picture and no clip: %s", slide.key, error)
        return None
