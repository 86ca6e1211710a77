"""How likely a caption is to be wrong, judged from its sidecar alone. docs/concepts.md has how well this ranks."""

from dataclasses import dataclass

from archive.search.words import terms
from archive.sidecar import Concept, Keyframe

LOW_CONFIDENCE = 0.5  # a quarter of the shipped model's captions of photographs are below this
SUBJECT_WEIGHT = 0.2  # confidence has the rest
CLEAR_LEAD = 1.5


@dataclass(frozen=True)
class Doubt:
    score: float  # from 0 to 1
    reasons: list[str]


def doubt(keyframe: Keyframe) -> Doubt | None:
    """None where there is no caption. A change here needs a new `archive.search.backend.FORMAT`."""
    if keyframe.caption is None:
        return None
    confidence = keyframe.caption.confidence
    reasons = ["the model was unsure"] if confidence < LOW_CONFIDENCE else []
    if not keyframe.concepts:
        return Doubt(1 - confidence, reasons)
    said = set(terms(keyframe.caption.text))
    named = max((_draw(each) for each in keyframe.concepts if said.issuperset(terms(each.label))), default=0.0)
    subject = max(keyframe.concepts, key=_draw)
    if _draw(subject) > CLEAR_LEAD * named:
        reasons.append(f"it leaves out “{subject.label}”, which draws the eye")
    return Doubt(1 - (1 - SUBJECT_WEIGHT) * confidence - SUBJECT_WEIGHT * named, reasons)


def _draw(concept: Concept) -> float:
    """The share of saliency that can be expected to fall on it."""
    return concept.score * concept.prominence
