"""Works out which of a video's edits hold for each of its shots."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from archive import layout
from archive.edits.files import Edit, Edits
from archive.sidecar import Shot, Sidecar, Source
from archive.timeline import Timeline

CUT_TOLERANCE_S = 0.1  # another encoding of the same footage may move a cut by a frame or two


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
        return distinct_tags(self.values("tags"))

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
        if not self.active:  # as for nearly every shot, which the index asks many times
            return []
        edits = sorted((edit for edit in self.active if edit.field == name), key=lambda edit: edit.time_s)
        return list(dict.fromkeys(value for edit in edits for value in edit.values))

    def applies(self, edit: Edit) -> bool:
        """Return whether an edit was made on this same content, or on a shot with the same cuts."""
        moved_s = max(abs(edit.start_s - self.shot.start_s), abs(edit.end_s - self.shot.end_s))
        return edit.source_version in self.source.versions or moved_s <= CUT_TOLERANCE_S

    def _revision_after(self, count: int) -> str:
        ids = [edit.id for edit in self.history[:count]]
        return layout.digest(repr((self.source.versions[0], self.shot.start_s, self.shot.end_s, ids)))[:16]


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


def distinct_tags(tags: Iterable[str]) -> list[str]:
    """Drop empty tags, and repeats in any case."""
    first_spelling: dict[str, str] = {}
    for tag in filter(None, tags):
        first_spelling.setdefault(tag.casefold(), tag)
    return list(first_spelling.values())
