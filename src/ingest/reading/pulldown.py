"""Recognise soft telecine: film whose frames are flagged to last two or three fields of 60 Hz video in turn."""

from collections import deque
from fractions import Fraction

FIELD_S = 1001 / 60_000
_TOLERANCE_S = 0.0012  # Matroska rounds timestamps to milliseconds
_MIN_FILM_SHARE = 0.1  # of the frames; fewer are the accidents of a variable frame rate


class PulldownDetector:
    """Finds a pulldown cadence in successive frames' durations, which show it in any codec and wrapper."""

    def __init__(self) -> None:
        self._recent_fields: deque[int] = deque(maxlen=3)  # 0 for a duration of neither two nor three fields
        self._frames = self._film_frames = self._regular_frames = self._fields = 0
        self._regular_s = 0.0  # the total duration of the regular frames: those of two or three fields

    def push(self, duration_s: float) -> None:
        fields = next((count for count in (2, 3) if abs(duration_s - count * FIELD_S) < _TOLERANCE_S), 0)
        self._recent_fields.append(fields)
        self._frames += 1
        self._film_frames += self.in_film
        if fields:
            self._regular_frames += 1
            self._fields += fields
            self._regular_s += duration_s

    @property
    def in_film(self) -> bool:
        """Whether the latest frames follow a pulldown cadence."""
        return set(self._recent_fields) == {2, 3}

    @property
    def is_all_film(self) -> bool:
        """Whether 99% of the frames follow the cadence, not counting the two that it takes to show."""
        return self.rate is not None and self._film_frames + 2 >= 0.99 * self._frames

    @property
    def rate(self) -> Fraction | None:
        """Frames a second: the film's, or the video's where that makes up most of a mixture. None without pulldown."""
        if self._film_frames < max(_MIN_FILM_SHARE * self._frames, 4) or self._regular_frames < 0.9 * self._frames:
            return None
        field_rate = Fraction(60) if self._fields / self._regular_s > 59.97 else Fraction(60_000, 1001)
        if 2 * self._film_frames < self._frames:
            return field_rate / 2
        long_frames = self._fields - 2 * self._regular_frames
        is_pal_film = self._film_frames > 50 and abs(long_frames / self._film_frames - 0.4) < 0.02  # 2:3:2:3:2
        return Fraction(25) if is_pal_film else field_rate * 2 / 5
