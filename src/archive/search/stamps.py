"""A video's stamp, which says what it was indexed from, and the shots that its newer edits have changed."""

from typing import NamedTuple

from archive import layout
from archive.annotated import AnnotatedVideo, ShotView
from archive.edits import Edits
from archive.search.documents import MAX_FOLLOWING_TERMS
from archive.stores.base import Entry

_SEPARATOR = " | "


class Stamp(NamedTuple):
    """A stamp is taken before its files are read, so the next update repairs whatever a race left stale."""

    annotations: str = ""  # the versions of the sidecar and the catalogue record
    edits: str = ""  # the version of the edits' file
    history: str = ""  # how many edits and transcript corrections that held, and their digest

    @classmethod
    def of(cls, sidecar: Entry, edits: Entry | None, record_digest: str) -> "Stamp":
        """An ETag repeats when old content is written again, so the sidecar's time counts, in HEAD's whole seconds."""
        return cls(f"{sidecar.version} {int(sidecar.changed_at)} {record_digest}", edits.version if edits else "")

    @classmethod
    def parse(cls, text: str) -> "Stamp":
        return cls(*text.split(_SEPARATOR, 2))

    def __str__(self) -> str:
        return _SEPARATOR.join(self)

    def has_versions_of(self, other: "Stamp") -> bool:
        return self[:2] == other[:2]

    def with_history(self, edits: Edits | None) -> "Stamp":
        return self._replace(history=_history(edits))

    def without(self, part: str) -> "Stamp":
        """Return the stamp of a video that is indexed only in part. It matches no listing, so it is read again."""
        return self._replace(annotations=f"without {part}: {self.annotations}")


def edited_shots(video: AnnotatedVideo, edits: Edits | None, indexed: Stamp, current: Stamp) -> list[ShotView] | None:
    """Return the shots whose documents may have changed, or None if more has happened than that edits were added."""
    if edits is None or indexed.annotations != current.annotations:
        return None
    shot_edits, corrections = (int(count) for count in indexed.history.split()[:2] or (0, 0))
    earlier = edits.model_copy(
        update={"edits": edits.edits[:shot_edits], "corrections": edits.corrections[:corrections]}
    )
    if _history(earlier) != indexed.history:
        return None
    before = AnnotatedVideo.of(video.sidecar, earlier).shots
    changed = {place for place, view in enumerate(video.shots) if view.edits.active != before[place].edits.active}
    for place, view in enumerate(video.shots):
        if view.speech != before[place].speech:  # the shots before it hold its first words too
            changed.update(range(max(place - MAX_FOLLOWING_TERMS, 0), place + 1))
    return [video.shots[place] for place in sorted(changed)]


def _history(edits: Edits | None) -> str:
    if edits is None or not (edits.edits or edits.corrections):
        return ""
    digest = layout.digest(edits.model_dump_json(include={"edits", "corrections"}))
    return f"{len(edits.edits)} {len(edits.corrections)} {digest}"
