"""Merges a video's sidecar with people's edits and its catalogue record, for search, pages and exports."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from archive.catalogue import Catalogue, Record
from archive.catalogue.records import titles
from archive.edits import Edit, Edits, ShotEdits, edits_by_shot, read_edits
from archive.errors import Forbidden, UnusableObject
from archive.library import Archive
from archive.sidecar import Concept, Keyframe, Label, Scene, Shot, Sidecar
from archive.timeline import Timeline, labels_by_shot, speech_by_shot
from archive.transcript import Line, corrected_transcript


@dataclass(frozen=True)
class ShotView:
    """A shot with its speech, scene, labels and edits."""

    shot: Shot
    number: int  # from 1
    speech: str
    scene: Scene | None
    edits: ShotEdits
    labels: list[Label]  # from plugins; each may run on into other shots

    @property
    def poster(self) -> Keyframe:
        return self.shot.poster_keyframe()

    @property
    def caption(self) -> str:
        """A person's correction, else the model's caption, else empty."""
        return self.edits.caption

    @property
    def model_captions(self) -> list[str]:
        """The distinct captions of the shot's keyframes, the poster's first."""
        keyframes = (self.poster, *self.shot.keyframes)
        return list(dict.fromkeys(keyframe.caption.text for keyframe in keyframes if keyframe.caption))

    @property
    def unsure_captions(self) -> list[str]:
        """Those of `model_captions` that the model doubts in every keyframe that has them, and nobody has approved."""
        captions = (keyframe.caption for keyframe in self.shot.keyframes)
        sure = {caption.text for caption in captions if caption and not caption.unsure}
        return [
            text for text in self.model_captions if text not in sure and not (self.approved and text == self.caption)
        ]

    @property
    def caption_unsure(self) -> bool:
        """Whether `caption` is the model's, and the model doubts it."""
        return not self.corrected and self.caption in self.unsure_captions

    @property
    def corrected(self) -> bool:
        return bool(self.edits.correction)

    @property
    def approved(self) -> bool:
        """Whether `caption` is the model's, and a person has found it right."""
        return self.edits.approved

    @property
    def reviewed(self) -> bool:
        return self.corrected or self.approved

    @property
    def note(self) -> str:
        return self.edits.note

    @property
    def tags(self) -> list[str]:
        return self.edits.tags

    @property
    def history(self) -> list[Edit]:
        """Every edit of the shot, oldest first."""
        return self.edits.history

    @property
    def set_aside(self) -> list[Edit]:
        """Edits that aren't applied, because they were made on a replaced version that was cut differently."""
        return self.edits.set_aside

    @property
    def revision(self) -> str:
        """The value that `save_edit` takes as `seen`."""
        return self.edits.revision

    @property
    def screen_text(self) -> list[str]:
        return list(dict.fromkeys(line.text for keyframe in self.shot.keyframes for line in keyframe.screen_text))

    @property
    def label_texts(self) -> list[str]:
        """The distinct texts of the shot's labels, earliest first."""
        return list(dict.fromkeys(label.text for label in self.labels))

    @property
    def concepts(self) -> list[Concept]:
        """The keyframes' concepts, each once at its highest score, likeliest first."""
        concepts = (concept for keyframe in self.shot.keyframes for concept in keyframe.concepts)
        best: dict[str, Concept] = {}
        for concept in sorted(concepts, key=lambda concept: -concept.score):
            best.setdefault(concept.label, concept)
        return list(best.values())


@dataclass(frozen=True)
class AnnotatedVideo:
    """A sidecar, a `ShotView` of each of its shots, its corrected transcript and its catalogue record."""

    sidecar: Sidecar
    shots: list[ShotView]
    transcript: list[Line]
    catalogue: Record

    @classmethod
    def of(cls, sidecar: Sidecar, edits: Edits | None = None, catalogue: Record | None = None) -> "AnnotatedVideo":
        scenes, timeline = Timeline(sidecar.scenes), Timeline(sidecar.shots)
        transcript = corrected_transcript(sidecar, edits.corrections if edits else [])
        speech, labels = speech_by_shot(timeline, transcript), labels_by_shot(timeline, sidecar.labels)
        shots = []
        for index, (shot, shot_edits) in enumerate(zip(sidecar.shots, edits_by_shot(sidecar, edits), strict=True)):
            scene = sidecar.scenes[scenes.index_of(shot)] if sidecar.scenes else None
            shots.append(ShotView(shot, index + 1, speech[index], scene, shot_edits, labels[index]))
        return cls(sidecar, shots, transcript, catalogue or {})

    @property
    def key(self) -> str:
        return self.sidecar.source.key

    @property
    def title(self) -> str | None:
        """The catalogue's title, else the one inside the video's file."""
        return next(iter(titles(self.catalogue)), self.sidecar.video.title)

    @property
    def cover(self) -> Keyframe:
        """The first poster that isn't blank, or else the first poster."""
        return next((view for view in self.shots if not view.poster.blank), self.shots[0]).poster

    def shot_at(self, time_s: float) -> ShotView:
        """Return the shot at a time. A time beyond either end gives the nearest shot."""
        return self.shots[self._timeline.index_at(time_s)]

    def models(self, stage: str) -> list[str]:
        """Name the models behind a stage's results. Where the sidecar names none, name the program that wrote it."""
        provenance = self.sidecar.provenance
        run = provenance.stages.get(stage)
        return run.models if run and run.models else [provenance.generator]

    def machine_text(self, view: ShotView) -> dict[str, list[str]]:
        """Return the models that wrote each of a shot's texts, by field. What people wrote is left out."""
        stages = {
            "scene": ["scenes"] if view.scene else [],
            "caption": ["captions"] if view.caption and not view.corrected else [],
            "speech": ["speech"] if self._recognised_speech[view.number - 1] else [],
            "screen_text": ["text"] if view.screen_text else [],
            "concepts": ["concepts"] if view.concepts else [],
            "labels": [label.stage for label in view.labels],
        }
        return {
            name: list(dict.fromkeys(model for stage in own for model in self.models(stage)))
            for name, own in stages.items()
            if own
        }

    @cached_property
    def _recognised_speech(self) -> list[str]:
        """For each shot, the speech that a model heard, as against the file's own subtitles."""
        return speech_by_shot(self._timeline, [line for line in self.transcript if line.origin == "speech"])

    @cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.sidecar.shots)


def read_video(archive: Archive, key: str) -> AnnotatedVideo | None:
    """Read a video, or None if it isn't annotated. Raises `UnusableObject` if any part of it can't be read."""
    if (sidecar := archive.read_sidecar(key)) is None:
        return None
    return AnnotatedVideo.of(sidecar, read_edits(archive, key), Catalogue(archive.annotations).read(key))


def read_video_if_readable(archive: Archive, key: str) -> AnnotatedVideo | None:
    """Read a video, leaving out unreadable edits and records. Return None if its sidecar is missing or unreadable.

    Decks use this, so that one damaged file doesn't spoil a whole deck.
    """
    video = None
    with suppress(Forbidden, UnusableObject):
        if sidecar := archive.read_sidecar(key):
            video = AnnotatedVideo.of(sidecar)
            video = AnnotatedVideo.of(sidecar, read_edits(archive, key))
            return replace(video, catalogue=Catalogue(archive.annotations).read(key))
    return video
