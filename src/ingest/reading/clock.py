"""Turn a file's timestamps, however broken, into times that start at zero and only increase."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction
from itertools import pairwise

from ingest.reading.pulldown import FIELD_S, PulldownDetector

MAX_GAP_S = 10.0  # in a broadcast stream, a longer gap is a reset and not a held picture, as in FFmpeg's tools
MIN_DROPOUT_S = 2.0
_STANDARD_RATES = [Fraction(n * 1000, 1001) for n in (24, 30, 60)] + [Fraction(n) for n in (24, 25, 30, 50, 60)]


class Clock:
    """Gives each frame of a video its time in seconds, and measures the frame rate.

    `may_jump` is for transport and program streams, in which a long gap means that the timestamps were reset.
    """

    def __init__(self, nominal_step_s: float, may_jump: bool) -> None:
        self.jumps_s: list[float] = []  # the times at which the file's timestamps restarted or leapt
        self.dropped_out = False  # whether the picture was missing before the last frame, while other tracks went on
        self.offset_s: float | None = None  # add to a timestamp, of any track, to get our time
        self._max_gap_s = max(MAX_GAP_S, 3 * nominal_step_s) if may_jump else float("inf")
        self._dropout_s = max(MIN_DROPOUT_S, 3 * nominal_step_s) if may_jump else float("inf")
        self._covered_s: set[int] = set()  # the seconds, on the file's present clock, in which another track has data
        self._step_s = nominal_step_s  # how long the last frame is taken to last
        self._time_s: float | None = None
        self._stamp_s: float | None = None
        self._steps_ms: Counter[int] = Counter()
        self._measured_pulldown = PulldownDetector()  # from the steps between timestamps
        self._stated_pulldown = PulldownDetector()  # from the durations that the frames state

    @property
    def in_pulldown(self) -> bool:
        """Whether the last frame is film with pulldown flags, and so progressive however it is marked."""
        return self._measured_pulldown.in_film or self._stated_pulldown.in_film

    @property
    def end_s(self) -> float:
        """The time at which the last frame ends."""
        return 0.0 if self._time_s is None else round(self._time_s + self._step_s, 6)

    def cover(self, stamp_s: float) -> None:
        """Note a packet of another track at this timestamp, which shows that a gap in the picture is no reset."""
        if self._max_gap_s < float("inf"):
            self._covered_s.add(round(stamp_s))

    def place(self, stamp_s: float | None, next_stamp_s: float | None, duration_s: float | None) -> float:
        """Return the next frame's time. The following frame's timestamp tells a stray timestamp from a real jump."""
        repeated, self._stamp_s = stamp_s == self._stamp_s, stamp_s
        time_s = (
            0.0 if self._time_s is None else self._follow(self._time_s, None if repeated else stamp_s, next_stamp_s)
        )
        if self.offset_s is None and stamp_s is not None:
            self.offset_s = time_s - stamp_s
        if self._time_s is not None:
            time_s = max(time_s, self._time_s + 1e-5)
            due_s = self._time_s + self._step_s
            # Where a packet has no timestamp, FFmpeg's guess ignores the repeated field.
            if self._stated_pulldown.in_film and 0.5 * FIELD_S < abs(time_s - due_s) < 1.5 * FIELD_S:
                time_s = due_s
            self._measured_pulldown.push(time_s - self._time_s)
            self.dropped_out = self._is_dropout(self._time_s, time_s)
            self._steps_ms[round((time_s - self._time_s) * 1000)] += 1
        self._time_s, self._step_s = time_s, duration_s or self._step_s
        self._stated_pulldown.push(self._step_s)
        return round(time_s, 6)

    def rate(self, claimed: Iterable[Fraction | None]) -> Fraction:
        """Return the frame rate: the film's under pulldown, else a claimed one that the times fit, else the average."""
        if pulldown_rate := self._measured_pulldown.rate:
            return pulldown_rate
        rates = [Fraction(rate) for rate in claimed if rate] + _STANDARD_RATES
        if not self._steps_ms or not self._time_s:
            return rates[0]
        steps = self._steps_ms.total()
        usual_ms = self._steps_ms.most_common(1)[0][0]
        fitting = [rate for rate in rates if abs(steps / rate - self._time_s) < 0.002 + self._time_s / 2000]
        fitting += [rate for rate in rates if abs(1000 / rate - usual_ms) < 1]
        return fitting[0] if fitting else Fraction(steps / self._time_s).limit_denominator(max(1001, int(self._time_s)))

    @property
    def variable(self) -> bool:
        """Whether over 1% of the steps between frames differ from the usual step by more than rounding."""
        usual_ms = max(self._steps_ms, key=self._steps_ms.__getitem__, default=0)
        odd = sum(count for step_ms, count in self._steps_ms.items() if abs(step_ms - usual_ms) > 1)
        return odd > max(1, self._steps_ms.total() / 100) and not self._measured_pulldown.is_all_film

    def _follow(self, last_s: float, stamp_s: float | None, next_stamp_s: float | None) -> float:
        """Return the time of the frame after the one at `last_s`, and record a jump if its timestamp makes one."""
        expected_s = last_s + self._step_s
        if self.offset_s is None:
            return expected_s
        next_s = None if next_stamp_s is None else next_stamp_s + self.offset_s
        if next_s is not None and not self._plausible(last_s, next_s):
            next_s = None
        between_s = expected_s if next_s is None else min(expected_s, (last_s + next_s) / 2)
        if stamp_s is None:
            return between_s
        time_s = stamp_s + self.offset_s
        if self._plausible(last_s, time_s):
            return time_s if next_s is None or time_s <= next_s else between_s
        if next_s is not None:
            return between_s
        self.offset_s = expected_s - stamp_s
        self.jumps_s.append(expected_s)
        self._covered_s.clear()
        return expected_s

    def _plausible(self, last_s: float, time_s: float) -> bool:
        """Whether the step goes forward, with no long stretch in which no track has a packet."""
        if time_s - last_s <= self._max_gap_s:
            return time_s - last_s > 1e-6
        covered_s = (second + (self.offset_s or 0) for second in self._covered_s)
        stops_s = [last_s, *sorted(stop_s for stop_s in covered_s if last_s < stop_s < time_s), time_s]
        return all(later - earlier <= self._max_gap_s for earlier, later in pairwise(stops_s))

    def _is_dropout(self, last_s: float, time_s: float) -> bool:
        """Whether the picture is missing between these times while another track goes on."""
        gap_s, middle_s = time_s - last_s, (last_s + time_s) / 2 - (self.offset_s or 0)
        if gap_s <= max(self._dropout_s, 1.5 * self._step_s):
            return False
        return gap_s > self._max_gap_s or round(middle_s) in self._covered_s
