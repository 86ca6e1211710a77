"""The default detector: the shot network, run in numpy over a stream of tiny frames."""

from collections import deque
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from ingest.options import WEIGHTS
from ingest.shots.boundary import Boundary, Glimpse, Pixels
from ingest.shots.events import Events
from ingest.shots.flats import FlatCuts
from ingest.shots.measures import Array, Measurer, Measures
from ingest.shots.network import CLASSIFY_REACH, COMPARE_REACH, REACH, Network

BATCH = 64  # frames; more would be slightly cheaper, but keyframe candidates wait in memory meanwhile
LEAST_RATE, LONGEST_HOLD_S = 4, 3  # a frame shown for longer, like a slide, is repeated so that it can be a shot


@cache
def shipped_network() -> Network:
    return Network({name: weight.astype(np.float32) for name, weight in load_file(WEIGHTS).items()})


class Scorer:
    """Gives the scores of the whole video at once, with its first and last frames held, in bounded memory."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._measure = Measurer()
        self._waiting: list[Pixels] = []
        self._last: Pixels | None = None
        self._measured: Measures | None = None
        self._compared: Array | None = None

    def push(self, tiny: Pixels) -> list[list[float]]:
        self._waiting += [tiny] * (REACH + 1 if self._last is None else 1)
        self._last = tiny
        return self._score() if len(self._waiting) >= BATCH else []

    def finish(self) -> list[list[float]]:
        if self._last is None:
            return []
        self._waiting += [self._last] * REACH
        return self._score()

    def _score(self) -> list[list[float]]:
        measured = self._measure(np.stack(self._waiting) / np.float32(255))
        self._waiting = []
        if self._measured:
            measured = Measures(*map(np.concatenate, zip(self._measured, measured, strict=True)))
        self._measured = Measures(*(part[-2 * COMPARE_REACH :] for part in measured))
        compared = self._network.compare(measured)
        if self._compared is not None:
            compared = np.concatenate([self._compared, compared])
        self._compared = compared[-2 * CLASSIFY_REACH :]
        if len(compared) <= 2 * CLASSIFY_REACH:
            return []
        scores: list[list[float]] = (0.5 + 0.5 * np.tanh(self._network.classify(compared) / 2)).tolist()  # sigmoid
        return scores


class NetworkDetector:
    def __init__(self, frame_rate: float) -> None:
        self._scorer = Scorer(shipped_network())
        self._events = Events(frame_rate)
        self._flats = FlatCuts()
        self._previous: Glimpse | None = None
        self._stands_for: deque[int] = deque()  # how many of the video's frames each coming score is for
        self._skipped = 0  # frames since the last that was decoded
        self._scores = [0.0, 0.0, 0.0]  # of the last frame scored

    @property
    def settled(self) -> int:
        return self._events.settled

    def push(self, glimpse: Glimpse) -> list[Boundary]:
        """The network is better served by a quicker pace than by a stutter, so it never sees a skipped frame."""
        self._flats.push(glimpse)
        if glimpse.skipped:
            self._skipped += 1
            return []
        previous, self._previous = self._previous or glimpse, glimpse
        held_s = min(glimpse.time_s - previous.time_s, LONGEST_HOLD_S)
        repeats = [previous.tiny] * (int(held_s * LEAST_RATE) - 1)
        self._stands_for += [0] * len(repeats) + [self._skipped + 1]
        self._skipped = 0
        return self._boundaries([frame for tiny in [*repeats, glimpse.tiny] for frame in self._scorer.push(tiny)])

    def finish(self) -> list[Boundary]:
        self._flats.finish()
        return self._boundaries(self._scorer.finish()) + self._events.finish()

    def _boundaries(self, scores: list[list[float]]) -> list[Boundary]:
        frames = [self._flats.overrule(frame) for scored in scores for frame in self._spread(scored)]
        return [found for frame in frames for found in self._events.push(*frame)]

    def _spread(self, scores: list[float]) -> list[list[float]]:
        """A skipped frame is never the cut, and otherwise scores midway between its neighbours."""
        count = self._stands_for.popleft()
        between = [0.0, (self._scores[1] + scores[1]) / 2, (self._scores[2] + scores[2]) / 2]
        self._scores = scores
        return [between] * (count - 1) + [scores] if count else []
