"""Reads and writes the one append-only file that holds a video's edits."""

from datetime import datetime
from typing import Literal

from archive import layout
from archive.documents import parse_document
from archive.errors import UnusableObject
from archive.library import Archive
from archive.sidecar import Model
from archive.transcript import Correction

MAX_DOCUMENT_BYTES = 32 << 20


class Edit(Model):
    """One person's value for one field of one shot."""

    id: str
    field: str
    """caption, note, tags or approval."""
    values: list[str]
    """The text, the tags, or the model's caption that was approved. Empty where the field was cleared."""
    time_s: float
    """The anchor: the time of the picture that stood for the shot."""
    start_s: float
    end_s: float
    source_version: str
    author: str = ""
    made_at: datetime
    replaces: list[str]
    """The ids of the edits that its author saw and wrote over."""


class Edits(Model):
    schema_version: Literal[1]
    key: str
    edits: list[Edit]
    """Oldest first."""
    corrections: list[Correction] = []  # noqa: RUF012
    """Of the transcript, oldest first."""


def edits_path(key: str) -> str:
    """Return the path of a video's edits below the annotations root."""
    return layout.edits(key) + "edits.json"


def read_edits(archive: Archive, key: str) -> Edits | None:
    """Read a video's edits, if any. Raises `UnusableObject` for a damaged file, or one from a later release."""
    return read_edits_with_version(archive, key)[0]


def read_edits_with_version(archive: Archive, key: str) -> tuple[Edits | None, str | None]:
    """Read a video's edits with the file's version, which `write_edits` takes."""
    blob = archive.annotations.read(edits_path(key))
    if blob is None:
        return None, None
    name = f"{archive.annotations.uri(edits_path(key))} (the edits of {key})"
    return parse_document(Edits, blob.data, name), blob.version


def write_edits(archive: Archive, edits: Edits, version: str | None) -> None:
    """Store a video's edits, or raise `Conflict` if the file is no longer at `version`."""
    data = edits.model_dump_json().encode()
    if len(data) > MAX_DOCUMENT_BYTES:
        raise UnusableObject(f"the edits of {edits.key} have reached their limit of {MAX_DOCUMENT_BYTES >> 20} MiB")
    archive.annotations.compare_and_swap(edits_path(edits.key), data, expected=version)
