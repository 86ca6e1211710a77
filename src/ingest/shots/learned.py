"""The default detector: the shot network, run in numpy over a stream of tiny frames."""

from functools import cache

import numpy as np
from safetensors.numpy import load_file

from ingest.options import WEIGHTS
from ingest.shots.boundary import Boundary, Pixels
from ingest.shots.events import Events
from ingest.shots.network import CLASSIFY_REACH, COMPARE_REACH, REACH, Array, Description, Network

BATCH = 64  # frames; more would be slightly cheaper, but keyframe candidates wait in memory meanwhile


@cache
def shipped_network() -> Network:
    return Network({name: weight.astype(np.float32) for name, weight in load_file(WEIGHTS).items()})


class Scorer:
    """Gives the scores of the whole video at once, with its first and last frames held, in bounded memory."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._waiting: list[Pixels] = []
        self._last: Pixels | None = None
        self._seen: Description | None = None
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
        seen = self._network.describe(np.stack(self._waiting)[None] / np.float32(255))
        self._waiting = []
        if self._seen:
            seen = Description(*(np.concatenate(parts, 1) for parts in zip(self._seen, seen, strict=True)))
        self._seen = Description(*(part[:, -2 * COMPARE_REACH :] for part in seen))
        compared = self._network.compare(seen)
        if self._compared is not None:
            compared = np.concatenate([self._compared, compared], 1)
        self._compared = compared[:, -2 * CLASSIFY_REACH :]
        if compared.shape[1] <= 2 * CLASSIFY_REACH:
            return []
        scores: list[list[float]] = (0.5 + 0.5 * np.tanh(self._network.classify(compared)[0] / 2)).tolist()
        return scores


class NetworkDetector:
    def __init__(self, frame_rate: float) -> None:
        self._scorer = Scorer(shipped_network())
        self._events = Events(frame_rate)

    @property
    def settled(self) -> int:
        return self._events.settled

    def push(self, small: Pixels, tiny: Pixels) -> list[Boundary]:
        return self._boundaries(self._scorer.push(tiny))

    def finish(self) -> list[Boundary]:
        return self._boundaries(self._scorer.finish()) + self._events.finish()

    def _boundaries(self, scores: list[list[float]]) -> list[Boundary]:
        return [found for frame in scores for found in self._events.push(*frame)]
