"""The sidecar: all that is known of one video. `python -m archive.sidecar` prints its JSON Schema.

Version 1 only ever gains fields, and each new one needs a default so that older sidecars still open.
"""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from archive import layout

SIGNATURE_SUFFIX = ".signature-v1.png"  # a signature in another format needs another suffix

Unit = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(ge=0, le=1e9, description="Seconds from the first frame that a player shows")]
Box = Annotated[tuple[Unit, Unit, Unit, Unit], Field(description="x, y, width, height, in 0-1 of the whole frame")]
Asset = Annotated[str, Field(description="A file's path below the annotations root")]


class Model(BaseModel):
    # Fields that a later release wrote pass through this one unharmed.
    model_config = ConfigDict(extra="allow", allow_inf_nan=False, use_attribute_docstrings=True)


class Source(Model):
    key: str
    """The video's path below the videos root."""
    uri: str
    version: str
    """An object's ETag without quotes, or a file's size and modification time."""
    bytes: int
    identity: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    """The SHA-256 of the file. None where the first release wrote the sidecar and the file hasn't been read since."""
    earlier_versions: list[str] = []
    """The versions that this same content had before, oldest first."""
    earlier_keys: list[str] = []
    """The keys that it had before it was renamed or moved, oldest first."""

    @property
    def versions(self) -> list[str]:
        """Every version of this content, oldest first."""
        return [*self.earlier_versions, self.version]

    def has_content_of(self, other: "Source") -> bool:
        """Whether two sources are the same video. Without both identities, their versions must be equal."""
        return self.identity == other.identity if self.identity and other.identity else self.version == other.version

    def shot_id(self, fingerprint: str, number: int) -> str:
        """The id of the shot at this place, from 0, given the fingerprint of the shots stage."""
        return f"{layout.digest(repr((self.key, self.versions[0], fingerprint)))[:20]}-{number:05}"


class Video(Model):
    duration_s: float
    """Measured from timestamps, whatever the header claims."""
    frame_count: int
    frame_rate: str = Field(pattern=r"^[0-9]{1,20}/[0-9]{1,20}$")
    width: int
    """As displayed: after rotation and pixel aspect ratio."""
    height: int
    start_timecode: str | None
    """Such as 10:00:00:00, with a semicolon before the frames where it is drop-frame."""
    complete: bool
    """False if the file ends early or is damaged. The warnings say how."""
    container: str = ""
    codec: str = ""
    variable_frame_rate: bool = False
    rotation_deg: int = 0
    """The clockwise turn from stored to displayed, after any mirroring."""
    mirrored: bool = False
    interlaced: bool = False
    hdr: str | None = None
    """pq or hlg."""
    audio_tracks: int = 0
    subtitle_tracks: int = 0
    title: str | None = None


class StageRun(Model):
    fingerprint: str
    """Changes with the stage's model, options or algorithm, and with nothing else."""
    elapsed_s: float
    models: list[str] = []
    """The models that made this stage's results."""


class Provenance(Model):
    generator: str
    created_at: datetime
    stages: dict[str, StageRun]
    """The stages whose results this sidecar holds."""


class Word(Model):
    text: str
    box: Box
    """Where the evidence for this word lies."""
    salient_share: Unit
    """How much of that evidence lies in salient regions."""


class Caption(Model):
    text: str = Field(min_length=1)
    confidence: Unit
    unsure: bool = False
    """The model doubts that this caption is true."""
    words: list[Word] = []


class Region(Model):
    box: Box
    mass: Unit
    """The share of the frame's saliency that this region holds."""


class Saliency(Model):
    map: Asset
    """A small grey PNG of the whole frame, proportional to the predicted density of eye fixations."""
    regions: list[Region]


class Concept(Model):
    label: str
    score: Unit
    """How likely a person describing the frame is to name it."""
    prominence: Unit
    """The share of the frame's saliency that falls on it."""


class ScreenText(Model):
    text: str
    box: Box
    confidence: Unit = 1


class Keyframe(Model):
    time_s: Seconds
    frame: int
    image: Asset
    """A JPEG of the whole displayed frame."""
    picture_box: Box
    """The part inside any black bars."""
    blank: bool = False
    """One flat colour, colour bars or tape snow: nothing to describe."""
    caption: Caption | None = None
    saliency: Saliency | None = None
    concepts: list[Concept] = []
    """Likeliest first."""
    vector_row: int | None = None
    """Its row in the video's vectors."""
    screen_text: list[ScreenText] = []
    """Lines, in reading order."""


class Span(Model):
    start_s: Seconds
    end_s: Seconds
    """Exclusive."""


class Signature(Model):
    """How a shot's picture changes over time, by which search recognises its copies."""

    file: Asset
    """A grey PNG of square samples of the picture inside any black bars, one below another."""
    step_s: float = Field(gt=0)
    """Each sample is the mean of this much time."""


class Shot(Span):
    id: str
    """Unique in the archive, and the same for the same key, content and shots fingerprint."""
    start_frame: int
    end_frame: int
    """Exclusive."""
    transition: Literal["start", "cut", "gradual"]
    """How the shot begins."""
    transition_span_s: tuple[float, float] | None = None
    """The extent of a gradual transition, whose midpoint is start_s."""
    kind: str = "picture"
    """picture, black, bars or snow."""
    keyframes: list[Keyframe] = Field(min_length=1)
    poster: int = Field(default=0, ge=0)
    """Which of the keyframes stands for the shot, from 0."""
    crops: dict[str, Box] = {}
    """For 9:16 and 1:1, the part of the poster in that shape which holds most saliency."""
    motion: str | None = None
    """The camera's movement: static, pan, tilt or zoom. None where it is unknown."""
    colour: str | None = None
    """colour or monochrome, which includes tinted film."""
    size: str | None = None
    """close-up, medium or wide."""
    signature: Signature | None = None
    """None for a blank or very short shot."""

    def poster_keyframe(self) -> Keyframe:
        return self.keyframes[min(self.poster, len(self.keyframes) - 1)]


class Scene(Span):
    """Whole, neighbouring shots."""

    title: str
    poster: Asset | None = None
    """The image of one of its keyframes."""


class SpokenWord(Span):
    text: str


class Speech(Span):
    text: str
    language: str | None = None
    """A BCP 47 tag, such as en."""
    origin: str = "speech"
    """speech where a model heard it, and subtitles where the video or a file beside it carried it."""
    file: str | None = None
    """The name of the subtitle file that it comes from, or its address if it lay beside the video's original."""
    words: list[SpokenWord] = []
    """Where their times are known."""

    @property
    def is_inherited(self) -> bool:
        """Whether its subtitle file stayed behind when the video was renamed or copied."""
        return "/" in (self.file or "")


class Label(Span):
    """What a plugin says of a span of the video."""

    text: str = Field(min_length=1)
    stage: str
    """The name of the stage that added it."""
    score: Unit | None = None


class Vectors(Model):
    file: Asset
    """A NumPy .npy array of float16, with a row of length 1 for each keyframe that has a vector_row."""
    encoder: str
    """The model in whose space they lie. Vectors of different encoders can't be compared."""


class Sidecar(Model):
    """What shotscribe knows of one video."""

    schema_version: Literal[1]
    source: Source
    video: Video
    provenance: Provenance
    pending_stages: list[str] = []
    """The stages still to come, in order. Empty once the video is annotated."""
    warnings: list[str]
    shots: list[Shot] = Field(min_length=1)
    """In order, with no gap or overlap."""
    scenes: list[Scene] = []
    """In order, with no gap or overlap."""
    transcript: list[Speech] = []
    replaced_transcript: list[Speech] = []
    """The video's own speech that subtitle files stand in for. It comes back when they go."""
    labels: list[Label] = []
    vectors: Vectors | None = None
    sound: Asset | None = None
    """Each shot's sound in brief, kept so that scenes can be found again without the video."""

    def keyframes(self) -> list[Keyframe]:
        return [keyframe for shot in self.shots for keyframe in shot.keyframes]

    def fingerprints(self) -> dict[str, str]:
        return {name: run.fingerprint for name, run in self.provenance.stages.items()}

    def assets(self) -> set[str]:
        """Every file named anywhere in here. Found by path, so those in fields unknown to this release count too."""
        folder = layout.assets(self.source.key)
        return {text for text in _strings(self.model_dump()) if text.startswith(folder)}


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Sidecar.model_json_schema()}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
