"""Stores slide decks: shots from any videos, in a chosen order, with text. Each is one JSON file under edits/."""

import logging
import re
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Literal
from weakref import WeakKeyDictionary

from pydantic import Field
from pydantic_core import PydanticSerializationError

from archive import layout
from archive.documents import check_length, parse_document, retry_on_conflict, sanitize_line, sanitize_text
from archive.errors import Conflict, Forbidden, InvalidInput, UnusableObject
from archive.library import Archive
from archive.parallel import in_parallel
from archive.sidecar import Model, Sidecar
from archive.stores.base import Entry, Store
from archive.stores.names import compose

FOLDER = f"{layout.EDITS}decks/"
MAX_SLIDES = 500
MAX_HEADING_CHARACTERS = 200
MAX_TEXT_CHARACTERS = 2000
MAX_KEY_CHARACTERS = 16_384  # the longest path, with each of its bytes escaped
MAX_TIME_S = 10_000_000
MAX_DOCUMENT_BYTES = 8 << 20
_ID = re.compile("[a-z0-9][a-z0-9_-]{0,63}")

logger = logging.getLogger(__name__)
_keys_shown: WeakKeyDictionary[Store, dict[Entry, set[str]]] = WeakKeyDictionary()  # by each version of a deck


class Slide(Model):
    id: str = Field(default="", coerce_numbers_to_str=True)
    """Unique in its deck. A slide that is saved without one, or with one that is taken, gets one."""
    key: str | None = None
    """None for a slide of text alone."""
    start_s: float = 0
    end_s: float = 0
    heading: str = ""
    text: str = ""
    source_version: str = ""
    """Of the video when the shot was chosen. Empty if unknown."""

    def is_outdated(self, sidecar: Sidecar) -> bool:
        """Return whether the video has changed since the shot was chosen, so its times may show other footage."""
        return self.source_version not in ("", *sidecar.source.versions)


class Deck(Model):
    schema_version: Literal[1] = 1
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    title: str = ""
    slides: list[Slide] = Field(default_factory=list)
    revision: str = ""
    """Opaque, and new with every save. Empty until the first."""
    saved_at: datetime | None = None


class _StoredDeck(Deck):
    """A deck as read from a file. Its fields are required, so that other JSON can't pass for an empty deck."""

    schema_version: Literal[1]
    slides: list[Slide]
    revision: str = Field(min_length=1)


class DeckConflict(Conflict):
    """Somebody else changed the deck first. `current` is the deck as they left it, or None if they deleted it."""

    def __init__(self, current: Deck | None) -> None:
        super().__init__(f"this deck was {'changed' if current else 'deleted'} by somebody else since you opened it")
        self.current = current


def list_decks(archive: Archive, on_error: Callable[[str], None] = logger.warning) -> list[Deck]:
    """Return the readable decks, the latest saved first. `on_error` gets the reason for each unreadable one."""

    def read(name: str) -> Deck | None:
        try:
            return read_deck(archive, name.removesuffix(".json"))
        except (Forbidden, UnusableObject) as error:
            on_error(str(error))
            return None

    names = [entry.key.removeprefix(FOLDER) for entry in archive.annotations.list(FOLDER)]
    decks = filter(None, in_parallel(read, [name for name in names if name.endswith(".json")]))
    return sorted(decks, key=lambda deck: deck.saved_at.timestamp() if deck.saved_at else 0, reverse=True)


def read_deck(archive: Archive, deck_id: str) -> Deck | None:
    """Read a deck, or None if it is absent. Raises `UnusableObject` for a damaged file, or one from a later release."""
    return _read(archive, deck_id)[0] if _ID.fullmatch(deck_id) else None


def save_deck(archive: Archive, deck: Deck) -> Deck:
    """Store a deck and return it with its new revision. Raises `InvalidInput`, or `DeckConflict` if it is stale."""
    validated = _validated_deck(deck)

    def attempt() -> Deck:
        current, version = _read(archive, deck.id)
        if current and _has_contents_of(current, validated):
            return current  # as when a request is sent twice, or a write landed but lost its answer
        if deck.revision != (current.revision if current else ""):
            raise DeckConflict(current)
        revision = uuid.uuid4().hex
        changes = {
            "title": validated.title,
            "slides": _with_ids(validated.slides, revision),
            "revision": revision,
            "saved_at": datetime.now(UTC),
        }
        saved = (current or validated).model_copy(update=changes)
        if len(data := saved.model_dump_json().encode()) > MAX_DOCUMENT_BYTES:
            raise InvalidInput(f"A deck may take {MAX_DOCUMENT_BYTES >> 20} MiB")
        archive.annotations.compare_and_swap(_path(deck.id), data, expected=version)
        return saved

    return retry_on_conflict(attempt, unless=DeckConflict)


def delete_deck(archive: Archive, deck_id: str, *, seen: str | None = None) -> None:
    """Delete a deck. Raises `DeckConflict` if the revision that the caller has `seen` is stale."""
    if current := read_deck(archive, deck_id):
        if seen not in (None, current.revision):
            raise DeckConflict(current)
        archive.annotations.delete(_path(deck_id))


def decks_showing(archive: Archive, key: str, on_error: Callable[[str], None] = logger.warning) -> list[str]:
    """Return the ids of the decks with a slide of a video. Only decks that changed since the last call are read."""
    known = _keys_shown.get(archive.annotations, {})

    def read_keys(entry: Entry) -> set[str] | None:
        try:
            deck = read_deck(archive, _id_of(entry))
        except (Forbidden, UnusableObject) as error:
            on_error(str(error))
            return None
        return {compose(slide.key) for slide in deck.slides if slide.key} if deck else None

    entries = [entry for entry in archive.annotations.list(FOLDER) if entry.key.endswith(".json")]
    found = in_parallel(lambda entry: known[entry] if entry in known else read_keys(entry), entries)
    shown = {entry: keys for entry, keys in zip(entries, found, strict=True) if keys is not None}
    _keys_shown[archive.annotations] = shown
    return sorted(_id_of(entry) for entry, keys in shown.items() if compose(key) in keys)


def change_slides(archive: Archive, key: str, change: Callable[[Slide], Slide | None]) -> None:
    """Replace each slide of a video, in every readable deck, with what `change` makes of it. None removes it."""

    def attempt(deck_id: str) -> None:
        deck, version = _read(archive, deck_id)
        if deck:
            changed = (change(slide) if compose(slide.key or "") == compose(key) else slide for slide in deck.slides)
            if (slides := [slide for slide in changed if slide]) != deck.slides:
                saved = deck.model_copy(update={"slides": slides, "revision": uuid.uuid4().hex})
                archive.annotations.compare_and_swap(_path(deck_id), saved.model_dump_json().encode(), expected=version)

    for deck_id in decks_showing(archive, key):
        retry_on_conflict(partial(attempt, deck_id))


def _id_of(entry: Entry) -> str:
    return entry.key.removeprefix(FOLDER).removesuffix(".json")


def _path(deck_id: str) -> str:
    return f"{FOLDER}{deck_id}.json"


def _read(archive: Archive, deck_id: str) -> tuple[Deck | None, str | None]:
    blob = archive.annotations.read(_path(deck_id))
    if blob is None:
        return None, None
    stored = parse_document(_StoredDeck, blob.data, archive.annotations.uri(_path(deck_id)))
    slides = _with_ids(stored.slides, stored.revision)  # the first release stored none
    return Deck(**dict(stored) | {"id": deck_id, "slides": slides}), blob.version  # a copied file is a deck of its own


def _with_ids(slides: list[Slide], revision: str) -> list[Slide]:
    """Give an id to each slide that lacks one of its own. Every reader of one revision gives the same ids."""
    by_id: dict[str, Slide] = {}
    for place, slide in enumerate(slides):
        slide_id = slide.id if slide.id and slide.id not in by_id else layout.digest(f"{revision} {place}")[:16]
        by_id[slide_id] = slide.model_copy(update={"id": slide_id})
    return list(by_id.values())


def _has_contents_of(stored: Deck, revised: Deck) -> bool:
    """Whether saving a revised deck would change nothing. Its slides may lack their ids."""
    if (stored.title, len(stored.slides)) != (revised.title, len(revised.slides)):
        return False
    pairs = zip(stored.slides, revised.slides, strict=True)
    return all(old == new.model_copy(update={"id": new.id or old.id}) for old, new in pairs)


def check_slide_count(count: int) -> None:
    if count > MAX_SLIDES:
        raise InvalidInput(f"A deck may have {MAX_SLIDES} slides, and this has {count:,}")


def _validated_deck(deck: Deck) -> Deck:
    """Check a deck against the limits, and return it with its text sanitised."""
    if not _ID.fullmatch(deck.id):
        raise InvalidInput("A deck's id is up to 64 small letters, digits, - and _")
    check_slide_count(len(deck.slides))
    slides = [_validated_slide(slide, number) for number, slide in enumerate(deck.slides, start=1)]
    return deck.model_copy(
        update={"title": sanitize_line(deck.title, "A title", MAX_HEADING_CHARACTERS), "slides": slides}
    )


def _validated_slide(slide: Slide, number: int) -> Slide:
    for name in ("id", "key", "source_version"):
        check_length(getattr(slide, name) or "", f"The {name} of slide {number}", MAX_KEY_CHARACTERS)
    if slide.key is not None:
        if {"", ".", ".."} & set(slide.key.split("/")) or re.search("[\0\ud800-\udfff]", slide.key):
            raise InvalidInput(f"Slide {number} needs a video's path below the videos root")
        if not 0 <= slide.start_s < slide.end_s <= MAX_TIME_S:
            raise InvalidInput(f"Slide {number} needs a start, then an end, between 0 and {MAX_TIME_S:,} s")
    try:
        slide.model_dump_json(exclude={"heading", "text"})
    except PydanticSerializationError as error:
        raise InvalidInput(f"Slide {number} holds text that is not valid Unicode") from error
    heading = sanitize_line(slide.heading, f"The heading of slide {number}", MAX_HEADING_CHARACTERS)
    text = sanitize_text(slide.text, f"The text of slide {number}", MAX_TEXT_CHARACTERS)
    return slide.model_copy(update={"heading": heading, "text": text})
