"""Saves a person's correction of a transcript line, among the video's other edits."""

import uuid
from datetime import UTC, datetime

from archive.changes import record_change
from archive.documents import retry_on_conflict, sanitize_line
from archive.edits import MAX_AUTHOR_CHARACTERS, Edits, read_edits_with_version, write_edits
from archive.errors import Conflict, InvalidInput
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.transcript import Correction, Line, corrected_transcript

MAX_LINE_CHARACTERS = 1000


class LineConflict(Conflict):
    """The line changed after its editor read it. `current` holds the lines that are at that time now."""

    def __init__(self, current: list[Line]) -> None:
        by_person = any(line.correction for line in current)
        super().__init__(f"this line {'was corrected' if by_person else 'has changed'} since you opened it")
        self.current = current


def correct_line(archive: Archive, key: str, time_s: float, text: str, *, seen: str, author: str = "") -> list[Line]:
    """Change the line at `time_s` whose revision the editor has `seen`, and return the lines that are then there.

    An empty text brings the sidecar's back. Raises `InvalidInput`, `LineConflict` or `UnusableObject`.
    """
    text = sanitize_line(text, "A line", MAX_LINE_CHARACTERS)
    author = sanitize_line(author, "A name", MAX_AUTHOR_CHARACTERS)
    sidecar = archive.read_sidecar(key)
    if sidecar is None:
        raise InvalidInput(f"{key} has not been annotated, so it has no transcript to correct")
    correction_id = uuid.uuid4().hex

    def attempt() -> list[Correction]:
        edits, version = read_edits_with_version(archive, key)
        edits = edits or Edits(schema_version=1, key=key, edits=[])
        lines = _lines_at(sidecar, edits.corrections, time_s)
        line = next((line for line in lines if line.revision == seen), None)
        if any(each.text == (text or each.original) for each in ([line] if line else lines)):
            return edits.corrections  # as when a request is sent twice, or a write landed but lost its answer
        if not lines:
            raise InvalidInput(f"the transcript of {key} has no line at {time_s} s")
        if line is None:
            raise LineConflict(lines)
        correction = Correction(
            id=correction_id,
            start_s=line.start_s,
            end_s=line.end_s,
            text="" if text == line.original else text,
            original=line.original,
            language=line.language,
            source_version=sidecar.source.version,
            author=author,
            made_at=datetime.now(UTC),
            replaces=[line.correction.id] if line.correction else [],
        )
        edits.corrections.append(correction)
        write_edits(archive, edits, version)
        return edits.corrections

    corrections = retry_on_conflict(attempt, unless=LineConflict)
    if any(correction.id == correction_id for correction in corrections):
        record_change(archive, "edited", key)
    return _lines_at(sidecar, corrections, time_s)


def _lines_at(sidecar: Sidecar, corrections: list[Correction], time_s: float) -> list[Line]:
    """Return the lines at a time. There are several where people speak at once, or subtitles in several languages."""
    lines = corrected_transcript(sidecar, corrections)
    return [line for line in lines if line.start_s == time_s or line.start_s < time_s < line.end_s]
