"""A video as people meet it in search, pages and exports: its sidecar, with their edits laid over it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from archive.edits import Edit, Edits, ShotEdits, by_shot, read_edits
from archive.errors import Forbidden, Unusable
from archive.library import Archive
from archive.sidecar import Concept, Keyframe, Scene, Shot, Sidecar
from archive.timeline import Timeline, speech_by_shot


@dataclass(frozen=True)
class ShotView:
    shot: Shot
    number: int  # from 1
    speech: str
    scene: Scene | None
    edits: ShotEdits

    @property
    def poster(self) -> Keyframe:
        return self.shot.poster_keyframe()

    @property
    def caption(self) -> str:
        """A person's, else the model's, else empty."""
        return self.edits.caption

    @property
    def model_captions(self) -> list[str]:
        """The poster's comes first."""
        keyframes = (self.poster, *self.shot.keyframes)
        return list(dict.fromkeys(keyframe.caption.text for keyframe in keyframes if keyframe.caption))

    @property
    def corrected(self) -> bool:
        return bool(self.edits.correction)

    @property
    def note(self) -> str:
        return self.edits.note

    @property
    def tags(self) -> list[str]:
        return self.edits.tags

    @property
    def history(self) -> list[Edit]:
        """Oldest first."""
        return self.edits.history

    @property
    def set_aside(self) -> list[Edit]:
        """Words about a version of the video that has been replaced. They may not be true of this one."""
        return self.edits.set_aside

    @property
    def revision(self) -> str:
        """What `save_edit` takes as `seen`."""
        return self.edits.revision

    @property
    def screen_text(self) -> list[str]:
        return list(dict.fromkeys(line.text for keyframe in self.shot.keyframes for line in keyframe.screen_text))

    @property
    def concepts(self) -> list[Concept]:
        """Each label as the keyframe that is surest of it has it, likeliest first."""
        concepts = (concept for keyframe in self.shot.keyframes for concept in keyframe.concepts)
        best: dict[str, Concept] = {}
        for concept in sorted(concepts, key=lambda concept: -concept.score):
            best.setdefault(concept.label, concept)
        return list(best.values())


@dataclass(frozen=True)
class AnnotatedVideo:
    sidecar: Sidecar
    shots: list[ShotView]

    @classmethod
    def of(cls, sidecar: Sidecar, edits: Edits | None = None) -> "AnnotatedVideo":
        scenes = Timeline(sidecar.scenes)
        speech = speech_by_shot(Timeline(sidecar.shots), sidecar.transcript)
        shots = []
        for index, (shot, shot_edits) in enumerate(zip(sidecar.shots, by_shot(sidecar, edits), strict=True)):
            scene = sidecar.scenes[scenes.index_of(shot)] if sidecar.scenes else None
            shots.append(ShotView(shot, index + 1, speech[index], scene, shot_edits))
        return cls(sidecar, shots)

    @property
    def key(self) -> str:
        return self.sidecar.source.key

    @property
    def cover(self) -> Keyframe:
        """The first poster that shows something."""
        return next((view for view in self.shots if not view.poster.blank), self.shots[0]).poster

    def shot_at(self, time_s: float) -> ShotView:
        """A time beyond either end gives the nearest shot."""
        return self.shots[self._timeline.index_at(time_s)]

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.sidecar.shots)


def read_video(archive: Archive, key: str) -> AnnotatedVideo | None:
    """None if it hasn't been annotated. Raises `Unusable` if its sidecar or its edits can't be read."""
    sidecar = archive.read_sidecar(key)
    return AnnotatedVideo.of(sidecar, read_edits(archive, key)) if sidecar else None


def read_video_if_readable(archive: Archive, key: str) -> AnnotatedVideo | None:
    """For a deck, which one damaged file mustn't spoil: without unreadable edits, and None without a sidecar."""
    video = None
    with suppress(Forbidden, Unusable):
        if sidecar := archive.read_sidecar(key):
            video = AnnotatedVideo.of(sidecar)
            return AnnotatedVideo.of(sidecar, read_edits(archive, key))
    return video
