"""Find cuts between flat colours, which the network takes for the middle of a fade."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.downscaled import DownscaledFrame, Pixels
from ingest.keyframes.blank import is_flat

MIN_STEADY_S = 0.5  # longer than a flash
MIN_STEADY_FRAMES = 32  # enough at any rate, so that the override is ready before the network's scores
_MAX_SAME_LEVELS, _MIN_DIFFERENT_LEVELS = 6, 32  # levels, in the channel that differs most
_CUT_SCORES, _NO_BOUNDARY_SCORES = [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]


@dataclass
class _Run:
    """Successive frames of one flat colour, or one frame of anything else."""

    colour: NDArray[np.float64] | None
    began_s: float
    frames: int = 0
    steady: bool = False
    after_cut: bool = False


class FlatColourCutDetector:
    """Overrides the network with a cut between two steady, different colours, and no boundary within them."""

    def __init__(self) -> None:
        self._before, self._run = _Run(None, 0.0), _Run(None, 0.0)
        self._time_s = self._step_s = 0.0
        self._overrides: deque[list[float] | None] = deque()  # for each frame still to be scored

    def push(self, downscaled: DownscaledFrame) -> None:
        self._step_s, self._time_s = downscaled.time_s - self._time_s, downscaled.time_s
        self._check_run(downscaled.time_s)
        colour = _flat_colour(downscaled.tiny)
        if colour is None or self._run.colour is None or np.abs(colour - self._run.colour).max() > _MAX_SAME_LEVELS:
            self._before, self._run = self._run, _Run(colour, downscaled.time_s)
        self._run.frames += 1
        self._overrides.append(_NO_BOUNDARY_SCORES if self._run.after_cut else None)

    def finish(self) -> None:
        self._check_run(self._time_s + self._step_s)

    def override(self, scores: list[float]) -> list[float]:
        """Take the network's scores for the next frame, and return the scores to use."""
        return self._overrides.popleft() or scores

    def _check_run(self, now_s: float) -> None:
        """Mark the current run steady once it is long enough, and record a cut if the one before was too."""
        before, run = self._before, self._run
        if run.steady or run.colour is None or (now_s - run.began_s < MIN_STEADY_S and run.frames < MIN_STEADY_FRAMES):
            return
        run.steady = True
        if (
            before.steady
            and before.colour is not None
            and np.abs(run.colour - before.colour).max() >= _MIN_DIFFERENT_LEVELS
        ):
            run.after_cut = True
            for back in range(1, min(run.frames + before.frames - 1, len(self._overrides)) + 1):
                self._overrides[-back] = _CUT_SCORES if back == run.frames else _NO_BOUNDARY_SCORES


def _flat_colour(tiny: Pixels) -> NDArray[np.float64] | None:
    return np.array(cv2.mean(tiny)[:3]) if is_flat(tiny) else None
