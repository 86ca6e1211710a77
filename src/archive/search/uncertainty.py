"""Estimates from a sidecar how likely a caption is to be wrong, to order the review list."""

from dataclasses import dataclass

from archive.search.words import terms
from archive.sidecar import Concept, Keyframe

LOW_CONFIDENCE = 0.5  # for the models that never mark a caption as unsure
SUBJECT_WEIGHT = 0.2  # confidence has the rest
MIN_SUBJECT_LEAD = 1.5


@dataclass(frozen=True)
class Uncertainty:
    score: float  # from 0 to 1
    reasons: list[str]


def caption_uncertainty(keyframe: Keyframe) -> Uncertainty | None:
    """Score a caption by its confidence and by whether it names the most salient concept. None without a caption.

    The index stores the result, so a change here needs a new `INDEX_VERSION`.
    """
    if keyframe.caption is None:
        return None
    confidence = keyframe.caption.confidence
    reasons = ["the model was unsure"] if keyframe.caption.unsure or confidence < LOW_CONFIDENCE else []
    if not keyframe.concepts:
        return Uncertainty(1 - confidence, reasons)
    said = set(terms(keyframe.caption.text))
    subject, *_ = concepts = sorted(keyframe.concepts, key=_expected_saliency, reverse=True)
    mentioned = next((_expected_saliency(each) for each in concepts if said.issuperset(terms(each.label))), 0.0)
    if _expected_saliency(subject) > MIN_SUBJECT_LEAD * mentioned:
        reasons.append(f"it leaves out “{subject.label}”, which draws the eye")
    return Uncertainty(1 - (1 - SUBJECT_WEIGHT) * confidence - SUBJECT_WEIGHT * mentioned, reasons)


def _expected_saliency(concept: Concept) -> float:
    """Return the share of the frame's saliency that can be expected to fall on the concept."""
    return concept.score * concept.prominence
