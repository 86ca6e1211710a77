"""People's captions, notes and tags: one document a video, which only ever grows. docs/edits.md gives the rules."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from archive import layout
from archive.documents import keep_trying, parse, sanitize_line, sanitize_text
from archive.errors import Conflict, InvalidInput, Unusable
from archive.library import Archive
from archive.sidecar import Model, Shot, Sidecar
from archive.timeline import Timeline

CAPTION_CHARACTERS = 1000
NOTE_CHARACTERS = 10_000
TAG_CHARACTERS = 100
AUTHOR_CHARACTERS = 100
MOST_TAGS = 50
DOCUMENT_BYTES = 32 << 20
SAME_CUT_S = 0.1  # another encoding of the same footage may move a cut by a frame or two


class Edit(Model):
    """One person's value for one field of one shot."""

    id: str
    field: str
    """caption, note or tags."""
    values: list[str]
    """The text, or the tags. Empty where the field was cleared."""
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


@dataclass
class ShotEdits:
    """The edits whose anchors lie in one shot. Where shots have merged, several may hold for one field."""

    shot: Shot
    source_version: str
    history: list[Edit] = field(default_factory=list)
    in_force: list[Edit] = field(default_factory=list)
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
    def note(self) -> str:
        return "\n\n".join(self.values("note"))

    @property
    def tags(self) -> list[str]:
        return _distinct(self.values("tags"))

    @property
    def revision(self) -> str:
        """Covers the shot's extent too, so that a page from before a new cut can't write to the wrong shot."""
        ids = [edit.id for edit in self.history]
        return layout.digest(repr((self.source_version, self.shot.start_s, self.shot.end_s, ids)))[:16]

    def values(self, name: str) -> list[str]:
        edits = sorted((edit for edit in self.in_force if edit.field == name), key=lambda edit: edit.time_s)
        return list(dict.fromkeys(value for edit in edits for value in edit.values))

    def fits(self, edit: Edit) -> bool:
        moved_s = max(abs(edit.start_s - self.shot.start_s), abs(edit.end_s - self.shot.end_s))
        return edit.source_version == self.source_version or moved_s <= SAME_CUT_S


class EditConflict(Conflict):
    """The shot is no longer as its editor saw it. Holds what stands now; to overwrite that, send its `revision`."""

    def __init__(self, now: ShotEdits) -> None:
        super().__init__("this shot was edited by somebody else, or cut anew, since you opened it")
        self.caption, self.note, self.tags, self.revision = now.caption, now.note, now.tags, now.revision
        self.author = now.history[-1].author if now.history else ""


def edits_path(key: str) -> str:
    return layout.edits(key) + "edits.json"


def read_edits(archive: Archive, key: str) -> Edits | None:
    """Raises `Unusable` for a damaged file, or one from a later release."""
    return _read(archive, key)[0]


def by_shot(sidecar: Sidecar, edits: Edits | None) -> list[ShotEdits]:
    """Every edit goes to exactly one shot, which is why edits to different shots can't conflict."""
    shots = [ShotEdits(shot, sidecar.source.version) for shot in sidecar.shots]
    timeline = Timeline(sidecar.shots)
    history = edits.edits if edits else []
    replaced = {earlier for edit in history for earlier in edit.replaces}
    for edit in history:
        home = shots[timeline.index_at(edit.time_s)]
        home.history.append(edit)
        if edit.values and edit.id not in replaced:
            (home.in_force if home.fits(edit) else home.set_aside).append(edit)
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

    None leaves a field alone and an empty value clears it, which brings the model's caption back. `dismiss` moves
    the shot's set-aside edits into its history, and `confirm` makes the model's caption the person's own.
    Raises `InvalidInput`, `EditConflict` or `Unusable`.
    """
    author = sanitize_line(author, "A name", AUTHOR_CHARACTERS)
    sidecar = _sidecar_at(archive, key, time_s)
    index = Timeline(sidecar.shots).index_at(time_s)

    def attempt() -> ShotEdits:
        edits, version = _read(archive, key)
        edits = edits or Edits(schema_version=1, key=key, edits=[])
        now = by_shot(sidecar, edits)[index]
        changes = _changes(now, caption, note, tags)
        if confirm and now.caption and not now.correction:
            changes.setdefault("caption", [now.caption])
        for edit in now.set_aside if dismiss else []:
            changes.setdefault(edit.field, now.values(edit.field))
        if not changes:  # as when a request is sent twice, or a write landed but lost its answer
            return now
        if seen != now.revision:
            raise EditConflict(now)
        edits.edits += [_new_edit(now, name, values, author) for name, values in changes.items()]
        _write(archive, edits, version)
        return by_shot(sidecar, edits)[index]

    return keep_trying(attempt, unless=EditConflict)


def _sidecar_at(archive: Archive, key: str, time_s: float) -> Sidecar:
    sidecar = archive.read_sidecar(key)
    if sidecar is None:
        raise InvalidInput(f"{key} has not been annotated, so it has no shots to edit")
    if not 0 <= time_s <= sidecar.shots[-1].end_s:
        raise InvalidInput(f"{key} has no shot at {time_s} s: it runs from 0 to {sidecar.shots[-1].end_s} s")
    return sidecar


def _changes(now: ShotEdits, caption: str | None, note: str | None, tags: list[str] | None) -> dict[str, list[str]]:
    """What a form sends back untouched is no change, even where merged shots have taken it past a limit."""
    changes = {}
    if caption is not None and sanitize_line(caption) not in (sanitize_line(now.caption), now.correction):
        changes["caption"] = [sanitize_line(caption, "A caption", CAPTION_CHARACTERS)]
    if note is not None and sanitize_text(note) != now.note:
        changes["note"] = [sanitize_text(note, "A note", NOTE_CHARACTERS)]
    if (
        tags is not None
        and (tags := _distinct(sanitize_line(tag, "A tag", TAG_CHARACTERS) for tag in tags)) != now.tags
    ):
        if len(tags) > MOST_TAGS:
            raise InvalidInput(f"A shot may have {MOST_TAGS} tags, and these are {len(tags):,}")
        changes["tags"] = tags
    return {name: [value for value in values if value] for name, values in changes.items()}


def _distinct(tags: Iterable[str]) -> list[str]:
    first_spelling: dict[str, str] = {}
    for tag in filter(None, tags):
        first_spelling.setdefault(tag.casefold(), tag)
    return list(first_spelling.values())


def _new_edit(now: ShotEdits, name: str, values: list[str], author: str) -> Edit:
    shot = now.shot
    poster_s = shot.poster_keyframe().time_s
    return Edit(
        id=uuid.uuid4().hex,
        field=name,
        values=values,
        time_s=poster_s if shot.start_s < poster_s < shot.end_s else (shot.start_s + shot.end_s) / 2,
        start_s=shot.start_s,
        end_s=shot.end_s,
        source_version=now.source_version,
        author=author,
        made_at=datetime.now(UTC),
        replaces=[edit.id for edit in now.in_force + now.set_aside if edit.field == name],
    )


def _read(archive: Archive, key: str) -> tuple[Edits | None, str | None]:
    blob = archive.annotations.read(edits_path(key))
    if blob is None:
        return None, None
    name = f"{archive.annotations.uri(edits_path(key))} (the edits of {key})"
    return parse(Edits, blob.data, name), blob.version


def _write(archive: Archive, edits: Edits, version: str | None) -> None:
    data = edits.model_dump_json().encode()
    if len(data) > DOCUMENT_BYTES:
        raise Unusable(f"the edits of {edits.key} have reached their limit of {DOCUMENT_BYTES >> 20} MiB")
    archive.annotations.swap(edits_path(edits.key), data, expected=version)
