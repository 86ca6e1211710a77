"""What is known of one shot, flat: both backends store this, and the bulk export writes it."""

from collections.abc import Iterator
from itertools import islice

from pydantic import BaseModel

from archive.annotated import AnnotatedVideo, ShotView
from archive.search.uncertainty import doubt
from archive.search.words import terms, tokens

FOLLOWING_TERMS = 24  # how far past a cut a spoken phrase may run


class Label(BaseModel):
    label: str
    score: float
    prominence: float


class Document(BaseModel):
    id: str
    """The shot's id in its sidecar, and the document's in OpenSearch."""
    key: str
    number: int
    start_s: float
    end_s: float
    image: str
    scene: str
    caption: str
    corrected: bool
    other_captions: list[str]
    """The model's, of the other keyframes. A correction replaces these too."""
    note: str
    tags: list[str]
    speech: str
    speech_after: str
    """The next words spoken, in which a phrase that began in this shot may end."""
    screen_text: list[str]
    concepts: list[Label]
    doubt: float | None
    doubt_reasons: list[str]


def documents(video: AnnotatedVideo) -> Iterator[Document]:
    for view in video.shots:
        doubted = None if view.corrected else doubt(view.poster)
        yield Document(
            id=view.shot.id,
            key=video.key,
            number=view.number,
            start_s=view.shot.start_s,
            end_s=view.shot.end_s,
            image=view.poster.image,
            scene=view.scene.title if view.scene else "",
            caption=view.caption,
            corrected=view.corrected,
            other_captions=[] if view.corrected else [text for text in view.model_captions if text != view.caption],
            note=view.note,
            tags=view.tags,
            speech=view.speech,
            speech_after=_speech_after(video, view) if view.speech else "",
            screen_text=view.screen_text,
            concepts=_concepts(view),
            doubt=doubted.score if doubted else None,
            doubt_reasons=doubted.reasons if doubted else [],
        )


def _concepts(view: ShotView) -> list[Label]:
    """Without those that the model's caption named and a person took out of it."""
    struck = set(terms(" ".join(view.model_captions))) - set(terms(view.caption)) if view.corrected else set()
    return [
        Label(label=concept.label, score=concept.score, prominence=concept.prominence)
        for concept in view.concepts
        if not (struck and struck.intersection(terms(concept.label)))
    ]


def _speech_after(video: AnnotatedVideo, view: ShotView) -> str:
    following = video.shots[view.number : view.number + FOLLOWING_TERMS]
    text = " ".join(later.speech for later in following if later.speech)
    return text[: max((token.end for token in islice(tokens(text), FOLLOWING_TERMS)), default=0)]
