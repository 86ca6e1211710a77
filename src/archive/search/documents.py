"""The flat search document of one shot. Every backend stores it, and the bulk export writes it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile

from pydantic import BaseModel

from archive.annotated import AnnotatedVideo, ShotView
from archive.catalogue.records import descriptions, titles
from archive.search.uncertainty import caption_uncertainty
from archive.search.words import first_terms, tokens
from archive.sidecar import SIGNATURE_SUFFIX, Box, Shot, Signature
from archive.timecode import FrameClock

MAX_FOLLOWING_TERMS = 24  # how far past a cut a spoken phrase may run
MAX_SHARED_CHARACTERS = 1000  # of a video's descriptions belong to every shot, and the rest to its first


@dataclass(slots=True)  # much cheaper than a model, and a shot has a dozen
class IndexedConcept:
    label: str
    score: float
    prominence: float


class KeyframeReference(BaseModel):
    time_s: float
    image: str
    picture_box: Box


class Document(BaseModel):
    id: str
    """The shot's id in its sidecar, and the document's in OpenSearch."""
    key: str
    number: int
    start_s: float
    end_s: float
    timecode: str
    """The source timecode of its first frame."""
    end_timecode: str
    image: str
    scene: str
    caption: str
    corrected: bool
    other_captions: list[str]
    """The model's captions of the shot's keyframes, other than `caption`."""
    unsure_captions: list[str]
    """Those of the model's captions that it doubts."""
    note: str
    tags: list[str]
    speech: str
    speech_after: str
    """The next words spoken, in which a phrase that began in this shot may end."""
    screen_text: list[str]
    concepts: list[IndexedConcept]
    labels: list[str]
    """The texts of the plugins' labels that overlap the shot."""
    doubt: float | None
    doubt_reasons: list[str]
    title: str
    """The video's title in the catalogue, or else in its file."""
    other_titles: list[str] = []
    descriptions: list[str] = []
    """The catalogue's, cut short in every shot but the first."""
    colour: str | None
    motion: str | None
    size: str | None
    keyframes: list[KeyframeReference]
    """Those that have a search vector."""
    signature: Signature | None = None

    @property
    def caption_unsure(self) -> bool:
        return not self.corrected and self.caption in self.unsure_captions


def documents(video: AnnotatedVideo, shots: Iterable[ShotView] | None = None) -> Iterator[Document]:
    """Yield a search document for each shot of a video, or for these of its shots."""
    all_titles = dict.fromkeys([*titles(video.catalogue), video.sidecar.video.title])
    other_titles = [text for text in all_titles if text and text != video.title]
    whole = descriptions(video.catalogue)
    shared = _shorten(whole)
    clock, title = FrameClock.smpte(video.sidecar.video), video.title or ""
    for view in video.shots if shots is None else shots:
        uncertainty = None if view.reviewed else caption_uncertainty(view.poster)
        yield Document(
            id=view.shot.id,
            key=video.key,
            number=view.number,
            start_s=view.shot.start_s,
            end_s=view.shot.end_s,
            timecode=clock.timecode(clock.frame_at(view.shot.start_s)),
            end_timecode=clock.timecode(clock.frame_at(view.shot.end_s)),
            image=view.poster.image,
            scene=view.scene.title if view.scene else "",
            caption=view.caption,
            corrected=view.corrected,
            other_captions=[text for text in view.model_captions if text != view.caption],
            unsure_captions=view.unsure_captions,
            note=view.note,
            tags=view.tags,
            speech=view.speech,
            speech_after=_speech_after(video, view) if view.speech else "",
            screen_text=view.screen_text,
            concepts=[IndexedConcept(each.label, each.score, each.prominence) for each in view.concepts],
            labels=view.label_texts,
            doubt=uncertainty.score if uncertainty else None,
            doubt_reasons=uncertainty.reasons if uncertainty else [],
            title=title,
            other_titles=other_titles,
            descriptions=whole if view.number == 1 else shared,
            colour=view.shot.colour,
            motion=view.shot.motion,
            size=view.shot.size,
            keyframes=[
                KeyframeReference.model_validate(keyframe, from_attributes=True)
                for keyframe in view.shot.keyframes
                if keyframe.vector_row is not None
            ],
            signature=_readable_signature(view.shot),
        )


def _shorten(texts: list[str]) -> list[str]:
    """Return the whole words within the first `MAX_SHARED_CHARACTERS` of the texts, taking the shortest text first."""
    kept: list[str] = []
    room = MAX_SHARED_CHARACTERS
    for text in sorted(texts, key=len):
        if len(text) > room:
            ends = takewhile(room.__ge__, (token.end for token in tokens(text)))
            return [*kept, text[: max(ends, default=0)]]
        kept.append(text)
        room -= len(text)
    return kept


def _readable_signature(shot: Shot) -> Signature | None:
    return shot.signature if shot.signature and shot.signature.file.endswith(SIGNATURE_SUFFIX) else None


def _speech_after(video: AnnotatedVideo, view: ShotView) -> str:
    """Return the first words spoken after the shot, up to `MAX_FOLLOWING_TERMS`."""
    following = video.shots[view.number : view.number + MAX_FOLLOWING_TERMS]
    return first_terms(" ".join([later.speech for later in following if later.speech]), MAX_FOLLOWING_TERMS)
