"""How likely a caption is to be wrong, judged from its sidecar alone. docs/search.md has how well this ranks."""

from dataclasses import dataclass

from archive.sidecar import Keyframe

LOW_CONFIDENCE = 0.3


@dataclass(frozen=True)
class Doubt:
    score: float  # from 0 to 1
    reasons: list[str]


def doubt(keyframe: Keyframe) -> Doubt | None:
    """None where there is no caption."""
    if keyframe.caption is None:
        return None
    confidence = keyframe.caption.confidence
    return Doubt(1 - confidence, ["the model was unsure"] if confidence < LOW_CONFIDENCE else [])
