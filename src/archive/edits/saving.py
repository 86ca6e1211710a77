"""Checks a person's change to a shot against the limits and against others' changes, and saves it."""

import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from archive.changes import record_change
from archive.documents import MAX_INPUT_CHARACTERS, retry_on_conflict, sanitize_line, sanitize_text
from archive.edits.by_shot import ShotEdits, distinct_tags, edits_by_shot
from archive.edits.files import Edit, Edits, read_edits_with_version, write_edits
from archive.errors import Conflict, InvalidInput
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.timeline import Timeline

MAX_CAPTION_CHARACTERS = 1000
MAX_NOTE_CHARACTERS = 10_000
MAX_TAG_CHARACTERS = 100
MAX_AUTHOR_CHARACTERS = 100
MAX_TAGS = 50


class EditConflict(Conflict):
    """The shot changed after its editor read it. Holds the current values, and the `revision` to overwrite them."""

    def __init__(self, current: ShotEdits, seen: str) -> None:
        missed = current.since(seen)
        self.recut, self.author = missed is None, missed[-1].author if missed else ""
        change = "video was cut anew" if self.recut else f"shot was edited by {self.author or 'somebody else'}"
        super().__init__(f"this {change} since you opened it")
        self.caption, self.note, self.tags = current.caption, current.note, current.tags
        self.shot, self.revision = current.shot, current.revision


def save_edit(
    archive: Archive,
    key: str,
    time_s: float,
    *,
    seen: str,
    author: str = "",
    caption: str | None = None,
    note: str | None = None,
    tags: list[str] | None = None,
    dismiss: bool = False,
    confirm: bool = False,
) -> ShotEdits:
    """Change the shot at `time_s`, whose revision the editor has `seen`, and return it as it then stands.

    None leaves a field alone and an empty value clears it, which brings the model's caption back unapproved.
    `dismiss` moves the shot's set-aside edits into its history, and `confirm` approves the model's caption.
    Raises `InvalidInput`, `EditConflict` or `UnusableObject`.
    """
    author = sanitize_line(author, "A name", MAX_AUTHOR_CHARACTERS)
    sidecar = _sidecar_at(archive, key, time_s)
    index = Timeline(sidecar.shots).index_at(time_s)
    wrote = False

    def attempt() -> ShotEdits:
        nonlocal wrote
        edits, version = read_edits_with_version(archive, key)
        edits = edits or Edits(schema_version=1, key=key, edits=[])
        current = edits_by_shot(sidecar, edits)[index]
        changes = _changes(current, caption, note, tags)
        if confirm and current.caption and not (current.correction or current.approved or "caption" in changes):
            changes["approval"] = [current.caption]
        elif not confirm and caption is not None and not sanitize_line(caption) and current.values("approval"):
            changes["approval"] = []
        for edit in current.set_aside if dismiss else []:
            changes.setdefault(edit.field, current.values(edit.field))
        if not changes:  # as when a request is sent twice, or a write landed but lost its answer
            return current
        if seen != current.revision:
            raise EditConflict(current, seen)
        edits.edits += [_new_edit(current, name, values, author) for name, values in changes.items()]
        wrote = True  # set first, because a write may land and still raise a conflict
        write_edits(archive, edits, version)
        return edits_by_shot(sidecar, edits)[index]

    saved = retry_on_conflict(attempt, unless=EditConflict)
    if wrote:
        record_change(archive, "edited", key)
    return saved


def check_tags_size(tags: Sequence[str]) -> None:
    """Refuse, without reading them, tags that are far too many or too long in all."""
    if (size := len(tags) + sum(map(len, tags))) > MAX_INPUT_CHARACTERS:
        raise InvalidInput(
            f"A shot may have {MAX_TAGS} tags of {MAX_TAG_CHARACTERS} characters, and these come to {size - 1:,}"
        )


def _sidecar_at(archive: Archive, key: str, time_s: float) -> Sidecar:
    sidecar = archive.read_sidecar(key)
    if sidecar is None:
        raise InvalidInput(f"{key} has not been annotated, so it has no shots to edit")
    if not 0 <= time_s <= sidecar.shots[-1].end_s:
        raise InvalidInput(f"{key} has no shot at {time_s} s: it runs from 0 to {sidecar.shots[-1].end_s} s")
    return sidecar


def _changes(current: ShotEdits, caption: str | None, note: str | None, tags: list[str] | None) -> dict[str, list[str]]:
    """Return the new values of the fields that differ. An unchanged value passes even if it is over a limit."""
    changes = {}
    if caption is not None and not _is_among(
        caption, sanitize_line, sanitize_line(current.caption), current.correction
    ):
        changes["caption"] = [sanitize_line(caption, "A caption", MAX_CAPTION_CHARACTERS)]
    if note is not None and not _is_among(note, sanitize_text, current.note):
        changes["note"] = [sanitize_text(note, "A note", MAX_NOTE_CHARACTERS)]
    if tags is not None and (tags := _sanitize_tags(tags)) != current.tags:
        if len(tags) > MAX_TAGS:
            raise InvalidInput(f"A shot may have {MAX_TAGS} tags, and these are {len(tags):,}")
        changes["tags"] = tags
    return {name: [value for value in values if value] for name, values in changes.items()}


def _is_among(text: str, sanitize: Callable[[str], str], *values: str) -> bool:
    return text in values or (len(text) <= MAX_INPUT_CHARACTERS and sanitize(text) in values)


def _sanitize_tags(tags: list[str]) -> list[str]:
    check_tags_size(tags)
    return distinct_tags(sanitize_line(tag, "A tag", MAX_TAG_CHARACTERS) for tag in dict.fromkeys(tags))


def _new_edit(current: ShotEdits, name: str, values: list[str], author: str) -> Edit:
    shot = current.shot
    poster_s = shot.poster_keyframe().time_s
    return Edit(
        id=uuid.uuid4().hex,
        field=name,
        values=values,
        time_s=poster_s if shot.start_s < poster_s < shot.end_s else (shot.start_s + shot.end_s) / 2,
        start_s=shot.start_s,
        end_s=shot.end_s,
        source_version=current.source.version,
        author=author,
        made_at=datetime.now(UTC),
        replaces=[edit.id for edit in current.active + current.set_aside if edit.field == name],
    )
