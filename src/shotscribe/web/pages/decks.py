"""The pages that list, edit and present decks."""

from fastapi import APIRouter, Request, Response

from archive import decks
from shotscribe.web.api.decks import find_deck, sidecar_of, visible_decks
from shotscribe.web.guard import Guard, Guarded
from shotscribe.web.playback.transcode import has_ffmpeg
from shotscribe.web.rendering import render

router = APIRouter(prefix="/decks")


@router.get("")
def decks_page(request: Request, guard: Guarded) -> Response:
    errors: list[str] = []
    return render(request, "decks.html", decks=visible_decks(guard, errors.append), errors=errors)


@router.get("/{deck_id}")
def deck_page(request: Request, guard: Guarded, deck_id: str) -> Response:
    limits = {"heading": decks.MAX_HEADING_CHARACTERS, "text": decks.MAX_TEXT_CHARACTERS}
    context = {"blank": decks.Slide(), "limits": limits, "has_ffmpeg": has_ffmpeg()}
    return render(request, "deck.html", **_deck_context(guard, deck_id), **context)


@router.get("/{deck_id}/present")
def present_page(request: Request, guard: Guarded, deck_id: str) -> Response:
    return render(request, "present.html", **_deck_context(guard, deck_id))


def _deck_context(guard: Guard, deck_id: str) -> dict[str, object]:
    deck = find_deck(guard, deck_id)
    outdated = [slide for slide in deck.slides if (sidecar := sidecar_of(guard, slide)) and slide.is_outdated(sidecar)]
    return {"deck": deck, "outdated": outdated}
