"""Choose a scene's poster and title from whatever the other stages have found."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from archive.sidecar import Keyframe, Shot
from shotscribe.pipeline.scenes.similarity import Floats

MIN_HEADING_HEIGHT = 0.06  # of the frame; subtitles, name straps and channel logos are smaller or off centre
MAX_TITLE_LENGTH = 80


def choose_poster(shots: Sequence[Shot], colours: Floats) -> Keyframe:
    """Return the keyframe of a long shot that looks like the rest of the scene and has a confident caption."""
    lengths_s = np.array([shot.end_s - shot.start_s for shot in shots])
    keyframes = [shot.poster_keyframe() for shot in shots]
    confidence = np.array([1 + keyframe.caption.confidence if keyframe.caption else 1 for keyframe in keyframes])
    typical = colours @ (lengths_s @ colours)
    return keyframes[int(np.argmax(typical * confidence * np.minimum(lengths_s, 8) ** 0.25))]


def choose_title(shots: Sequence[Shot], poster: Keyframe) -> str:
    """Return the opening heading, else the poster's caption, else the top concepts, else an empty string."""
    caption = poster.caption.text.rstrip(".") if poster.caption else ""
    text = heading_text(shots[0].keyframes[0]) or caption or _top_concepts(shots)
    return text[:1].upper() + text[1:]


def heading_text(keyframe: Keyframe) -> str:
    """Return large, centred lettering, as on a title card, slate or slide, or an empty string."""
    lines = [line for line in keyframe.screen_text if _is_heading(*line.box)]
    tallest = max((line.box[3] for line in lines), default=0)
    text = " ".join(line.text for line in lines if line.box[3] > 0.7 * tallest)
    return text if len(text) <= MAX_TITLE_LENGTH and any(map(str.isalpha, text)) else ""


def _is_heading(x: float, y: float, width: float, height: float) -> bool:
    return height >= MIN_HEADING_HEIGHT and abs(x + width / 2 - 0.5) < 0.1 and y + height / 2 < 0.75


def _top_concepts(shots: Sequence[Shot]) -> str:
    weights: Counter[str] = Counter()
    for shot in shots:
        for concept in shot.poster_keyframe().concepts:
            weights[concept.label] += round(1000 * concept.score * (1 + concept.prominence))
    return ", ".join(label for label, _ in weights.most_common(3))
