"""PySceneDetect's detectors at their default settings, fed from our reader."""

from collections.abc import Callable

import numpy as np
import scenedetect
from scenedetect import FrameTimecode, SceneDetector

from ingest.downscaled import DownscaledFrame
from ingest.shots.boundary import Boundary

_DETECTORS: dict[str, Callable[[], SceneDetector]] = {
    "adaptive": scenedetect.AdaptiveDetector,
    "content": scenedetect.ContentDetector,
    "hash": scenedetect.HashDetector,
    "histogram": scenedetect.HistogramDetector,
    "threshold": scenedetect.ThresholdDetector,
}
_MAX_LAG_FRAMES = 100  # the threshold detector dates a cut back to the middle of a black stretch of any length


class PySceneDetector:
    """Adapts a PySceneDetect detector, which reports only cuts. A cut dated before `settled` moves up to it."""

    def __init__(self, name: str, frame_rate: float) -> None:
        self._detector = _DETECTORS[name]()
        self._frame_rate = frame_rate
        self._count = 0
        self.settled = 1

    def push(self, downscaled: DownscaledFrame) -> list[Boundary]:
        now = FrameTimecode(self._count, self._frame_rate)
        self._count += 1
        return self._boundaries(self._detector.process_frame(now, np.ascontiguousarray(downscaled.small[..., ::-1])))

    def finish(self) -> list[Boundary]:
        return self._boundaries(self._detector.post_process(FrameTimecode(self._count - 1, self._frame_rate)))

    def _boundaries(self, cuts: list[FrameTimecode]) -> list[Boundary]:
        frames = sorted({max(cut.frame_num, self.settled) for cut in cuts})
        self.settled = max(self.settled, self._count - _MAX_LAG_FRAMES, *(frame + 1 for frame in frames))
        return [Boundary(frame, frame) for frame in frames if frame < self._count]
