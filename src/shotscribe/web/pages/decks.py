"""The pages that list, edit and present decks."""

from fastapi import APIRouter, Request, Response

from archive import decks
from shotscribe.web.api.decks import find_deck, sidecar_of
from shotscribe.web.playback.transcode import has_ffmpeg
from shotscribe.web.rendering import render
from shotscribe.web.state import Server, ServerState

router = APIRouter(prefix="/decks")


@router.get("")
def decks_page(request: Request, server: Server) -> Response:
    errors: list[str] = []
    return render(request, "decks.html", decks=decks.list_decks(server.archive, errors.append), errors=errors)


@router.get("/{deck_id}")
def deck_page(request: Request, server: Server, deck_id: str) -> Response:
    limits = {"heading": decks.MAX_HEADING_CHARACTERS, "text": decks.MAX_TEXT_CHARACTERS}
    context = {"blank": decks.Slide(), "limits": limits, "has_ffmpeg": has_ffmpeg()}
    return render(request, "deck.html", **_deck_context(server, deck_id), **context)


@router.get("/{deck_id}/present")
def present_page(request: Request, server: Server, deck_id: str) -> Response:
    return render(request, "present.html", **_deck_context(server, deck_id))


def _deck_context(server: ServerState, deck_id: str) -> dict[str, object]:
    deck = find_deck(server, deck_id)
    outdated = [slide for slide in deck.slides if (sidecar := sidecar_of(server, slide)) and slide.is_outdated(sidecar)]
    return {"deck": deck, "outdated": outdated}
