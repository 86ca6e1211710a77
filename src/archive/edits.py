"""Stores people's captions, notes, tags and approvals in one append-only file a video. See docs/search.md."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from archive import layout
from archive.changes import record_change
from archive.documents import parse_document, retry_on_conflict, sanitize_line, sanitize_text
from archive.errors import Conflict, InvalidInput, UnusableObject
from archive.library import Archive
from archive.sidecar import Model, Shot, Sidecar, Source
from archive.timeline import Timeline
from archive.transcript import Correction

MAX_CAPTION_CHARACTERS = 1000
MAX_NOTE_CHARACTERS = 10_000
MAX_TAG_CHARACTERS = 100
MAX_AUTHOR_CHARACTERS = 100
MAX_TAGS = 50
MAX_DOCUMENT_BYTES = 32 << 20
CUT_TOLERANCE_S = 0.1  # another encoding of the same footage may move a cut by a frame or two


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


@dataclass
class ShotEdits:
    """The edits whose anchors lie in one shot. Where shots have merged, several may hold for one field."""

    shot: Shot
    source: Source
    history: list[Edit] = field(default_factory=list)
    active: list[Edit] = field(default_factory=list)
    set_aside: list[Edit] = field(default_factory=list)  # made on another version, which was cut differently

    @property
    def correction(self) -> str:
        return " / ".join(self.values("caption"))

    @property
    def caption(self) -> str:
        """The correction, else the poster's caption, else another keyframe's."""
        keyframes = (self.shot.poster_keyframe(), *self.shot.keyframes)
        return self.correction or next((keyframe.caption.text for keyframe in keyframes if keyframe.caption), "")

    @property
    def approved(self) -> bool:
        """Whether somebody has vouched for the very words that the model's caption has now."""
        return not self.correction and self.caption in self.values("approval")

    @property
    def note(self) -> str:
        return "\n\n".join(self.values("note"))

    @property
    def tags(self) -> list[str]:
        return _distinct(self.values("tags"))

    @property
    def revision(self) -> str:
        """A digest of the shot's edits and times. The times keep a stale page from editing a re-cut shot."""
        return self._revision_after(len(self.history))

    def since(self, revision: str) -> list[Edit] | None:
        """Return the edits made after a revision, or None if this shot, as it is cut now, never had that one."""
        counts = reversed(range(len(self.history) + 1))
        return next((self.history[count:] for count in counts if self._revision_after(count) == revision), None)

    def values(self, name: str) -> list[str]:
        """Return the distinct values of a field's active edits, in order of time."""
        edits = sorted((edit for edit in self.active if edit.field == name), key=lambda edit: edit.time_s)
        return list(dict.fromkeys(value for edit in edits for value in edit.values))

    def applies(self, edit: Edit) -> bool:
        """Return whether an edit was made on this same content, or on a shot with the same cuts."""
        moved_s = max(abs(edit.start_s - self.shot.start_s), abs(edit.end_s - self.shot.end_s))
        return edit.source_version in self.source.versions or moved_s <= CUT_TOLERANCE_S

    def _revision_after(self, count: int) -> str:
        ids = [edit.id for edit in self.history[:count]]
        return layout.digest(repr((self.source.versions[0], self.shot.start_s, self.shot.end_s, ids)))[:16]


class EditConflict(Conflict):
    """The shot changed after its editor read it. Holds the current values, and the `revision` to overwrite them."""

    def __init__(self, current: ShotEdits, seen: str) -> None:
        missed = current.since(seen)
        self.recut, self.author = missed is None, missed[-1].author if missed else ""
        change = "video was cut anew" if self.recut else f"shot was edited by {self.author or 'somebody else'}"
        super().__init__(f"this {change} since you opened it")
        self.caption, self.note, self.tags = current.caption, current.note, current.tags
        self.shot, self.revision = current.shot, current.revision


def edits_path(key: str) -> str:
    """Return the path of a video's edits below the annotations root."""
    return layout.edits(key) + "edits.json"


def read_edits(archive: Archive, key: str) -> Edits | None:
    """Read a video's edits, if any. Raises `UnusableObject` for a damaged file, or one from a later release."""
    return read_edits_with_version(archive, key)[0]


def edits_by_shot(sidecar: Sidecar, edits: Edits | None) -> list[ShotEdits]:
    """Assign each edit to the one shot that holds its anchor, so edits to different shots can't conflict."""
    shots = [ShotEdits(shot, sidecar.source) for shot in sidecar.shots]
    timeline = Timeline(sidecar.shots)
    history = edits.edits if edits else []
    replaced = {earlier for edit in history for earlier in edit.replaces}
    for edit in history:
        shot_edits = shots[timeline.index_at(edit.time_s)]
        shot_edits.history.append(edit)
        if edit.values and edit.id not in replaced:
            if shot_edits.applies(edit):
                shot_edits.active.append(edit)
            elif edit.field != "approval":  # which holds nobody's words, and so just lapses
                shot_edits.set_aside.append(edit)
    return shots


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
    if caption is not None and sanitize_line(caption) not in (sanitize_line(current.caption), current.correction):
        changes["caption"] = [sanitize_line(caption, "A caption", MAX_CAPTION_CHARACTERS)]
    if note is not None and sanitize_text(note) != current.note:
        changes["note"] = [sanitize_text(note, "A note", MAX_NOTE_CHARACTERS)]
    if (
        tags is not None
        and (tags := _distinct(sanitize_line(tag, "A tag", MAX_TAG_CHARACTERS) for tag in tags)) != current.tags
    ):
        if len(tags) > MAX_TAGS:
            raise InvalidInput(f"A shot may have {MAX_TAGS} tags, and these are {len(tags):,}")
        changes["tags"] = tags
    return {name: [value for value in values if value] for name, values in changes.items()}


def _distinct(tags: Iterable[str]) -> list[str]:
    """Drop empty tags, and repeats in any case."""
    first_spelling: dict[str, str] = {}
    for tag in filter(None, tags):
        first_spelling.setdefault(tag.casefold(), tag)
    return list(first_spelling.values())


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
