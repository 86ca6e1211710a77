"""The list of decks, the editor and the show."""

from fastapi import APIRouter, Request, Response

from archive import decks
from shotscribe.web.api.decks import find_deck, sidecar_of
from shotscribe.web.playback.transcode import has_ffmpeg
from shotscribe.web.rendering import render
from shotscribe.web.site import Site, ThisSite

router = APIRouter(prefix="/decks")


@router.get("")
def decks_page(request: Request, site: ThisSite) -> Response:
    troubles: list[str] = []
    return render(request, "decks.html", decks=decks.list_decks(site.archive, troubles.append), troubles=troubles)


@router.get("/{deck_id}")
def deck_page(request: Request, site: ThisSite, deck_id: str) -> Response:
    limits = {"heading": decks.HEADING_CHARACTERS, "text": decks.TEXT_CHARACTERS}
    context = {"blank": decks.Slide(), "limits": limits, "has_ffmpeg": has_ffmpeg()}
    return render(request, "deck.html", **_checked(site, deck_id), **context)


@router.get("/{deck_id}/present")
def present_page(request: Request, site: ThisSite, deck_id: str) -> Response:
    return render(request, "present.html", **_checked(site, deck_id))


def _checked(site: Site, deck_id: str) -> dict[str, object]:
    deck = find_deck(site, deck_id)
    outdated = [slide for slide in deck.slides if (sidecar := sidecar_of(site, slide)) and slide.is_outdated(sidecar)]
    return {"deck": deck, "outdated": outdated}
