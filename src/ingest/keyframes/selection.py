"""Select one shot's keyframes: split it into views wherever its content changes, and take one from each."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ingest.keyframes.candidates import Candidate

POOL_SIZE = 6  # candidates held for a view
MIN_VIEW_S = 3.0  # each keyframe adds a second to it, so an hour of restless picture gets at most about 80
MIN_CHANGED_SHARE = 0.45  # of the picture must be new for a new view
MIN_SLIDE_CHANGE_SHARE = 0.004  # of the picture must change at a stroke, and stay so, for a new slide
STEADY_CANDIDATES = 3  # candidates, about a second
_MIN_DIFFERENT_LEVELS, _MAX_SAME_LEVELS = 24, 8  # grey levels


class View:
    """A part of a shot with similar content. It holds a few candidates, spread evenly over its length."""

    def __init__(self, first: Candidate, slide: bool = False) -> None:
        self.began_s, self.opening, self.slide = first.time_s, first.tiny, slide
        self._pool = [first]
        self._count, self._stride = 1, 1

    def add(self, candidate: Candidate) -> None:
        if self._count == POOL_SIZE * self._stride:
            self._pool = [_sharper(*pair) for pair in zip(self._pool[::2], self._pool[1::2], strict=True)]
            self._stride *= 2
        if self._count % self._stride:
            self._pool[-1] = _sharper(self._pool[-1], candidate)
        else:
            self._pool.append(candidate)
        self._count += 1

    def best(self, until_s: float = float("inf")) -> Candidate:
        """Return the candidate up to `until_s` that is sharpest and most like the rest of the view."""
        pool = [candidate for candidate in self._pool if candidate.time_s <= until_s] or self._pool
        pool = [candidate for candidate in pool if not candidate.flat] or pool
        typical = np.median([candidate.tiny for candidate in pool], axis=0)
        return max(pool, key=lambda candidate: candidate.sharpness / (15 + np.abs(candidate.tiny - typical).mean()))


class KeyframeSelector:
    """Takes one shot's candidates in order, and chooses a keyframe as each view ends."""

    def __init__(self) -> None:
        self._view: View | None = None
        self._fallback: Candidate | None = None  # the best frame of a transition, for a shot with no other
        self._recent: deque[tuple[float, NDArray[np.int16]]] = deque(maxlen=2 * STEADY_CANDIDATES + 1)
        self._changed_count = 0
        self._chosen: deque[Candidate] = deque(maxlen=16)
        self._views = 0

    @property
    def has_candidates(self) -> bool:
        return bool(self._view or self._fallback)

    def add(self, candidate: Candidate, in_transition: bool) -> Iterator[Candidate]:
        """Take the next candidate, and yield the keyframe of a view that it ends."""
        if in_transition:
            self._fallback = _sharper(self._fallback or candidate, candidate)
            return
        self._recent.append((candidate.time_s, candidate.grey))
        if self._view is None:
            self._view = View(candidate)
        elif self._slide_changed():
            yield from self._choose(self._view.best(until_s=self._recent[STEADY_CANDIDATES - 1][0]), self._view.slide)
            self._view = View(candidate, slide=True)
            self._recent = deque(list(self._recent)[-STEADY_CANDIDATES:], maxlen=self._recent.maxlen)
        elif self._view_changed(self._view, candidate):
            yield from self._choose(self._view.best(), self._view.slide)
            self._view, self._views = View(candidate), self._views + 1
        else:
            self._view.add(candidate)

    def finish(self) -> Iterator[Candidate]:
        """Yield the last view's keyframe."""
        last = self._view.best() if self._view else self._fallback
        assert last is not None, "the shot had no candidate"
        yield from self._choose(last, slide=bool(self._view and self._view.slide))

    def _view_changed(self, view: View, candidate: Candidate) -> bool:
        """Whether much of the picture has differed from the view's first for about a second."""
        self._changed_count = (
            self._changed_count + 1 if _changed_share(candidate.tiny, view.opening) > MIN_CHANGED_SHARE else 0
        )
        return self._changed_count >= STEADY_CANDIDATES and candidate.time_s - view.began_s >= MIN_VIEW_S + self._views

    def _slide_changed(self) -> bool:
        """Whether part of a still picture changed at once and then stayed, as a presentation slide does."""
        if len(self._recent) < 2 * STEADY_CANDIDATES + 1 or self._recent[-1][0] - self._recent[0][0] < 1.0:
            return False
        greys = [grey for _, grey in self._recent]
        jumped = np.abs(greys[STEADY_CANDIDATES - 1] - greys[STEADY_CANDIDATES + 1]) > _MIN_DIFFERENT_LEVELS
        if jumped.mean() < MIN_SLIDE_CHANGE_SHARE:
            return False
        still = (np.ptp(greys[:STEADY_CANDIDATES], axis=0) < _MAX_SAME_LEVELS) & (
            np.ptp(greys[-STEADY_CANDIDATES:], axis=0) < _MAX_SAME_LEVELS
        )
        stayed = (jumped & still).mean()
        return bool(stayed > MIN_SLIDE_CHANGE_SHARE and stayed > 0.5 * jumped.mean() and still.mean() > 0.8)

    def _choose(self, candidate: Candidate, slide: bool) -> Iterator[Candidate]:
        """Yield a candidate, unless it repeats a recent keyframe of this shot."""
        for other in self._chosen:
            if slide and (np.abs(candidate.grey - other.grey) > _MIN_DIFFERENT_LEVELS).mean() < MIN_SLIDE_CHANGE_SHARE:
                return
            if not slide and _changed_share(candidate.tiny, other.tiny) < MIN_CHANGED_SHARE / 2:
                return
        self._chosen.append(candidate)
        yield candidate


def _sharper(one: Candidate, two: Candidate) -> Candidate:
    return two if two.sharpness > one.sharpness else one


def _largest_channel(pixels: NDArray[Any]) -> NDArray[Any]:
    """Much quicker than `max` over so short an axis."""
    return np.asarray(np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]))


def _changed_share(one: NDArray[np.int16], two: NDArray[np.int16]) -> float:
    """Return the share of pixels that differ, relative to the contrast and ignoring a change of exposure."""
    (one_mean, one_spread), (two_mean, two_spread) = (np.ravel(cv2.meanStdDev(each.ravel())) for each in (one, two))
    gain = ((two_mean + 4) / (one_mean + 4)) ** 0.5
    difference = _largest_channel(np.abs(one * gain - two / gain))
    lit = _largest_channel(np.maximum(one, two)) > _MAX_SAME_LEVELS  # black bars never change, and must not count
    threshold = min(max(one_spread / 2, two_spread / 2, _MAX_SAME_LEVELS), _MIN_DIFFERENT_LEVELS)
    return int(np.count_nonzero(difference > threshold)) / max(int(np.count_nonzero(lit)), 150)
