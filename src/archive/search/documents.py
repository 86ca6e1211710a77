"""The flat search document of one shot. Both backends store it, and the bulk export writes it."""

from collections.abc import Iterator
from itertools import islice

from pydantic import BaseModel

from archive.annotated import AnnotatedVideo, ShotView
from archive.search.uncertainty import caption_uncertainty
from archive.search.words import terms, tokens

MAX_FOLLOWING_TERMS = 24  # how far past a cut a spoken phrase may run


class IndexedConcept(BaseModel):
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
    concepts: list[IndexedConcept]
    labels: list[str]
    """The texts of the plugins' labels that overlap the shot."""
    doubt: float | None
    doubt_reasons: list[str]


def documents(video: AnnotatedVideo) -> Iterator[Document]:
    """Yield a search document for each shot of a video."""
    for view in video.shots:
        uncertainty = None if view.corrected else caption_uncertainty(view.poster)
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
            labels=view.label_texts,
            doubt=uncertainty.score if uncertainty else None,
            doubt_reasons=uncertainty.reasons if uncertainty else [],
        )


def _concepts(view: ShotView) -> list[IndexedConcept]:
    """Return the shot's concepts, except those that a person's correction removed from the model's caption."""
    removed_terms = set(terms(" ".join(view.model_captions))) - set(terms(view.caption)) if view.corrected else set()
    return [
        IndexedConcept(label=concept.label, score=concept.score, prominence=concept.prominence)
        for concept in view.concepts
        if not (removed_terms and removed_terms.intersection(terms(concept.label)))
    ]


def _speech_after(video: AnnotatedVideo, view: ShotView) -> str:
    """Return the first words spoken after the shot, up to `MAX_FOLLOWING_TERMS`."""
    following = video.shots[view.number : view.number + MAX_FOLLOWING_TERMS]
    text = " ".join(later.speech for later in following if later.speech)
    return text[: max((token.end for token in islice(tokens(text), MAX_FOLLOWING_TERMS)), default=0)]
