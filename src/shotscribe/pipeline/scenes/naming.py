"""A scene's poster and title, from whatever the other stages have found."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from archive.sidecar import Keyframe, Shot
from shotscribe.pipeline.scenes.similarity import Floats

HEADING_HEIGHT = 0.06  # of the frame; subtitles, name straps and channel logos are smaller or off centre
LONGEST_TITLE = 80


def poster(shots: Sequence[Shot], palettes: Floats) -> Keyframe:
    """From a long shot that looks like the rest of the scene, and whose caption is to be trusted."""
    lengths_s = np.array([shot.end_s - shot.start_s for shot in shots])
    keyframes = [shot.poster_keyframe() for shot in shots]
    trust = np.array([1 + keyframe.caption.confidence if keyframe.caption else 1 for keyframe in keyframes])
    typical = palettes @ (lengths_s @ palettes)
    return keyframes[int(np.argmax(typical * trust * np.minimum(lengths_s, 8) ** 0.25))]


def title(shots: Sequence[Shot], poster: Keyframe) -> str:
    """Empty where nothing is known of the pictures."""
    caption = poster.caption.text.rstrip(".") if poster.caption else ""
    text = heading(shots[0].keyframes[0]) or caption or _subjects(shots)
    return text[:1].upper() + text[1:]


def heading(keyframe: Keyframe) -> str:
    """Large, centred lettering, as on a title card, slate or slide. Empty if there is none."""
    lines = [line for line in keyframe.screen_text if _is_headline(*line.box)]
    tallest = max((line.box[3] for line in lines), default=0)
    text = " ".join(line.text for line in lines if line.box[3] > 0.7 * tallest)
    return text if len(text) <= LONGEST_TITLE and any(map(str.isalpha, text)) else ""


def _is_headline(x: float, y: float, width: float, height: float) -> bool:
    return height >= HEADING_HEIGHT and abs(x + width / 2 - 0.5) < 0.1 and y + height / 2 < 0.75


def _subjects(shots: Sequence[Shot]) -> str:
    weights: Counter[str] = Counter()
    for shot in shots:
        for concept in shot.poster_keyframe().concepts:
            weights[concept.label] += round(1000 * concept.score * (1 + concept.prominence))
    return ", ".join(label for label, _ in weights.most_common(3))
