"""Cuts between flat colours, which the network takes for the middle of a fade."""

from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ingest.keyframes.blank import is_flat
from ingest.shots.boundary import Glimpse, Pixels

STEADY_S = 0.5  # longer than a flash
STEADY_FRAMES = 32  # enough at any rate, so that the verdict is in before the network's scores
_SAME, _DIFFERENT = 6, 32  # levels, in the channel that differs most
_CUT, _NOTHING = [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]


@dataclass
class _Run:
    """Successive frames of one flat colour, or one frame of anything else."""

    colour: NDArray[np.float64] | None
    began_s: float
    frames: int = 0
    steady: bool = False
    after_cut: bool = False


class FlatCuts:
    """Two steady, clearly different colours in succession are a cut, and nothing else happens while they last."""

    def __init__(self) -> None:
        self._before, self._run = _Run(None, 0.0), _Run(None, 0.0)
        self._time_s = self._step_s = 0.0
        self._verdicts: deque[list[float] | None] = deque()  # for each frame still to be scored

    def push(self, glimpse: Glimpse) -> None:
        self._step_s, self._time_s = glimpse.time_s - self._time_s, glimpse.time_s
        self._judge(glimpse.time_s)
        colour = _flat_colour(glimpse.tiny)
        if colour is None or self._run.colour is None or np.abs(colour - self._run.colour).max() > _SAME:
            self._before, self._run = self._run, _Run(colour, glimpse.time_s)
        self._run.frames += 1
        self._verdicts.append(_NOTHING if self._run.after_cut else None)

    def finish(self) -> None:
        self._judge(self._time_s + self._step_s)

    def overrule(self, scores: list[float]) -> list[float]:
        """Takes the network's scores for each frame in turn."""
        return self._verdicts.popleft() or scores

    def _judge(self, now_s: float) -> None:
        before, run = self._before, self._run
        if run.steady or run.colour is None or (now_s - run.began_s < STEADY_S and run.frames < STEADY_FRAMES):
            return
        run.steady = True
        if before.steady and before.colour is not None and np.abs(run.colour - before.colour).max() >= _DIFFERENT:
            run.after_cut = True
            for back in range(1, min(run.frames + before.frames - 1, len(self._verdicts)) + 1):
                self._verdicts[-back] = _CUT if back == run.frames else _NOTHING


def _flat_colour(tiny: Pixels) -> NDArray[np.float64] | None:
    return np.asarray(tiny.mean((0, 1)), np.float64) if is_flat(tiny) else None
