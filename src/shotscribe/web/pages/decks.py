"""The list of decks, the editor and the show."""

from fastapi import APIRouter, Request, Response

from archive import decks
from shotscribe.web.api.decks import find_deck
from shotscribe.web.rendering import render
from shotscribe.web.site import ThisSite

router = APIRouter(prefix="/decks")


@router.get("")
def decks_page(request: Request, site: ThisSite) -> Response:
    troubles: list[str] = []
    return render(request, "decks.html", decks=decks.list_decks(site.archive, troubles.append), troubles=troubles)


@router.get("/{deck_id}")
def deck_page(request: Request, site: ThisSite, deck_id: str) -> Response:
    limits = {"heading": decks.HEADING_CHARACTERS, "text": decks.TEXT_CHARACTERS}
    return render(request, "deck.html", deck=find_deck(site, deck_id), blank=decks.Slide(), limits=limits)


@router.get("/{deck_id}/present")
def present_page(request: Request, site: ThisSite, deck_id: str) -> Response:
    return render(request, "present.html", deck=find_deck(site, deck_id))
