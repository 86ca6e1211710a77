"""One shot's keyframes: the shot is split into views wherever its content changes, and each view gives one."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from ingest.keyframes.candidates import Candidate
from ingest.keyframes.writer import KeyframeWriter
from ingest.results import Keyframe, ShotKind

POOL = 6  # candidates held for a view
SHORTEST_VIEW_S = 3.0  # each keyframe adds a second to it, so an hour of restless picture gets at most about 80
NEW_SHARE = 0.45  # of the picture must be new for a new view
SLIDE_SHARE = 0.004  # of the picture must change at a stroke, and stay so, for a new slide
STEADY = 3  # candidates, about a second
_DIFFERENT, _SAME = 24, 8  # grey levels


class View:
    """Holds a few candidates, spread evenly over however long the view lasts."""

    def __init__(self, first: Candidate, slide: bool = False) -> None:
        self.began_s, self.opening, self.slide = first.time_s, first.tiny, slide
        self._pool = [first]
        self._count, self._stride = 1, 1

    def add(self, candidate: Candidate) -> None:
        if self._count == POOL * self._stride:
            self._pool = [_sharper(*pair) for pair in zip(self._pool[::2], self._pool[1::2], strict=True)]
            self._stride *= 2
        if self._count % self._stride:
            self._pool[-1] = _sharper(self._pool[-1], candidate)
        else:
            self._pool.append(candidate)
        self._count += 1

    def best(self, until_s: float = float("inf")) -> Candidate:
        """Sharp, and like the rest of the view."""
        pool = [candidate for candidate in self._pool if candidate.time_s <= until_s] or self._pool
        pool = [candidate for candidate in pool if not candidate.flat] or pool
        typical = np.median([candidate.tiny for candidate in pool], axis=0)
        return max(pool, key=lambda candidate: candidate.sharpness / (15 + np.abs(candidate.tiny - typical).mean()))


class Chooser:
    def __init__(self, writer: KeyframeWriter) -> None:
        self._writer = writer
        self._view: View | None = None
        self._fallback: Candidate | None = None  # the best frame of a transition, for a shot with no other
        self._recent: deque[tuple[float, NDArray[np.int16]]] = deque(maxlen=2 * STEADY + 1)
        self._departed = 0
        self._shown: deque[Candidate] = deque(maxlen=16)
        self._written: list[tuple[ShotKind, Keyframe]] = []
        self._views = 0

    @property
    def has_candidates(self) -> bool:
        return bool(self._view or self._fallback)

    def offer(self, candidate: Candidate, in_transition: bool) -> None:
        if in_transition:
            self._fallback = _sharper(self._fallback or candidate, candidate)
            return
        self._recent.append((candidate.time_s, candidate.grey))
        if self._view is None:
            self._view = View(candidate)
        elif self._slide_changed():
            self._write(self._view.best(until_s=self._recent[STEADY - 1][0]), self._view.slide)
            self._view = View(candidate, slide=True)
            self._recent = deque(list(self._recent)[-STEADY:], maxlen=self._recent.maxlen)
        elif self._moved_on(self._view, candidate):
            self._write(self._view.best(), self._view.slide)
            self._view, self._views = View(candidate), self._views + 1
        else:
            self._view.add(candidate)

    def finish(self) -> tuple[ShotKind, tuple[Keyframe, ...]]:
        """Blank keyframes are kept only by a shot that has no other, and then only one."""
        last = self._view.best() if self._view else self._fallback
        assert last is not None, "the shot had no candidate"
        self._write(last, slide=bool(self._view and self._view.slide))
        kept = [entry for entry in self._written if not entry[1].blank] or self._written[:1]
        for entry in self._written:
            if entry[1].blank and entry not in kept:
                entry[1].path.unlink()
        return kept[0][0], tuple(keyframe for _, keyframe in kept)

    def _moved_on(self, view: View, candidate: Candidate) -> bool:
        self._departed = self._departed + 1 if _new_share(candidate.tiny, view.opening) > NEW_SHARE else 0
        return self._departed >= STEADY and candidate.time_s - view.began_s >= SHORTEST_VIEW_S + self._views

    def _slide_changed(self) -> bool:
        """Part of the picture was still, jumped, and is still again; and more of it did that than merely moved."""
        if len(self._recent) < 2 * STEADY + 1 or self._recent[-1][0] - self._recent[0][0] < 1.0:
            return False
        greys = [grey for _, grey in self._recent]
        jumped = np.abs(greys[STEADY - 1] - greys[STEADY + 1]) > _DIFFERENT
        if jumped.mean() < SLIDE_SHARE:
            return False
        still = (np.ptp(greys[:STEADY], axis=0) < _SAME) & (np.ptp(greys[-STEADY:], axis=0) < _SAME)
        stayed = (jumped & still).mean()
        return bool(stayed > SLIDE_SHARE and stayed > 0.5 * jumped.mean() and still.mean() > 0.8)

    def _write(self, candidate: Candidate, slide: bool) -> None:
        """Unless the shot has shown this already."""
        for shown in self._shown:
            if slide and (np.abs(candidate.grey - shown.grey) > _DIFFERENT).mean() < SLIDE_SHARE:
                return
            if not slide and _new_share(candidate.tiny, shown.tiny) < NEW_SHARE / 2:
                return
        self._written.append(self._writer.write(candidate))
        self._shown.append(candidate)


def _sharper(one: Candidate, two: Candidate) -> Candidate:
    return two if two.sharpness > one.sharpness else one


def _new_share(one: NDArray[np.int16], two: NDArray[np.int16]) -> float:
    """The share of pixels that differ, once a change of exposure is discounted, and judged by the contrast."""
    gain = ((two.mean() + 4) / (one.mean() + 4)) ** 0.5
    difference = np.abs(one * gain - two / gain).max(-1)
    lit = np.maximum(one, two).max(-1) > _SAME  # black bars never change, and must not count
    return float((difference > np.clip(max(one.std(), two.std()) / 2, _SAME, _DIFFERENT)).sum() / max(lit.sum(), 150))
