"""The default detector: the shot network, run in numpy over a stream of tiny frames."""

from collections import deque
from functools import cache

import numpy as np
from safetensors.numpy import load_file

from ingest.downscaled import DownscaledFrame, Pixels
from ingest.options import WEIGHTS
from ingest.shots.boundary import Boundary
from ingest.shots.features import Array, FeatureExtractor, FrameFeatures
from ingest.shots.flat_cuts import FlatColourCutDetector
from ingest.shots.network import CLASSIFY_RADIUS, COMPARE_RADIUS, CONTEXT_RADIUS, Network
from ingest.shots.postprocessing import BoundaryExtractor

BATCH_FRAMES = 64  # more would be slightly cheaper, but keyframe candidates wait in memory meanwhile
MIN_FRAME_RATE, MAX_HOLD_S = 4, 3  # a frame shown for longer, like a slide, is repeated so that it can be a shot


@cache
def shipped_network() -> Network:
    """Load the packaged weights, once."""
    return Network({name: weight.astype(np.float32) for name, weight in load_file(WEIGHTS).items()})


class FrameScorer:
    """Runs the network over a stream of frames in batches. The first and last frames are repeated as padding."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._extract = FeatureExtractor()
        self._waiting: list[Pixels] = []
        self._last: Pixels | None = None
        self._features: FrameFeatures | None = None
        self._compared: Array | None = None

    def push(self, tiny: Pixels) -> list[list[float]]:
        """Take the next 48×32 frame, and return the cut, gradual and matte probabilities that are ready."""
        self._waiting.append(tiny)
        self._last = tiny
        return self._score() if len(self._waiting) >= BATCH_FRAMES else []

    def finish(self) -> list[list[float]]:
        if self._last is None:
            return []
        self._waiting += [self._last] * CONTEXT_RADIUS
        return self._score()

    def _score(self) -> list[list[float]]:
        features = self._extract(np.stack(self._waiting) / np.float32(255))
        self._waiting = []
        # The first frame is compared only with itself, so its features are those of the padding before it too.
        earlier = self._features or FrameFeatures(*(part[[0] * CONTEXT_RADIUS] for part in features))
        features = FrameFeatures(*map(np.concatenate, zip(earlier, features, strict=True)))
        self._features = FrameFeatures(*(part[-2 * COMPARE_RADIUS :] for part in features))
        compared = self._network.compare(features)
        if self._compared is not None:
            compared = np.concatenate([self._compared, compared])
        self._compared = compared[-2 * CLASSIFY_RADIUS :]
        if len(compared) <= 2 * CLASSIFY_RADIUS:
            return []
        scores: list[list[float]] = (0.5 + 0.5 * np.tanh(self._network.classify(compared) / 2)).tolist()  # sigmoid
        return scores


class NetworkDetector:
    """Detects cuts and gradual transitions with the shot network."""

    def __init__(self, frame_rate: float) -> None:
        self._scorer = FrameScorer(shipped_network())
        self._extractor = BoundaryExtractor(frame_rate)
        self._flat_cuts = FlatColourCutDetector()
        self._previous: DownscaledFrame | None = None
        self._frames_per_score: deque[int] = deque()  # how many of the video's frames each coming score is for
        self._skipped = 0  # frames since the last that was decoded
        self._scores = [0.0, 0.0, 0.0]  # of the last frame scored

    @property
    def settled(self) -> int:
        return self._extractor.settled

    def push(self, downscaled: DownscaledFrame) -> list[Boundary]:
        """Take the next frame. The network never sees a skipped one, as a repeat would look like a stutter."""
        self._flat_cuts.push(downscaled)
        if downscaled.skipped:
            self._skipped += 1
            return []
        previous, self._previous = self._previous or downscaled, downscaled
        held_s = min(downscaled.time_s - previous.time_s, MAX_HOLD_S)
        repeats = [previous.tiny] * (int(held_s * MIN_FRAME_RATE) - 1)
        self._frames_per_score += [0] * len(repeats) + [self._skipped + 1]
        self._skipped = 0
        return self._boundaries([frame for tiny in [*repeats, downscaled.tiny] for frame in self._scorer.push(tiny)])

    def finish(self) -> list[Boundary]:
        self._flat_cuts.finish()
        return self._boundaries(self._scorer.finish()) + self._extractor.finish()

    def _boundaries(self, scores: list[list[float]]) -> list[Boundary]:
        frames = [self._flat_cuts.override(frame) for scored in scores for frame in self._expand_scores(scored)]
        return [found for frame in frames for found in self._extractor.push(*frame)]

    def _expand_scores(self, scores: list[float]) -> list[list[float]]:
        """Return scores for a scored frame and the skipped ones before it, which are interpolated and never cuts."""
        count = self._frames_per_score.popleft()
        between = [0.0, (self._scores[1] + scores[1]) / 2, (self._scores[2] + scores[2]) / 2]
        self._scores = scores
        return [between] * (count - 1) + [scores] if count else []
