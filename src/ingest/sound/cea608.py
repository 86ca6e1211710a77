"""Decode a CEA-608 closed caption track to cues, in pop-on, roll-up and paint-on modes."""

from collections import Counter
from fractions import Fraction

import av
from av.subtitles.codeccontext import SubtitleCodecContext
from av.subtitles.subtitle import AssSubtitle

from ingest.sound.cues import Cue, plain_rows
from ingest.sound.transcript import MAX_LINE_S

_CARRIAGE_RETURN, _END_OF_CAPTION = 0x2D, 0x2F  # second bytes of control codes
_MIN_ROW_ADDRESS = 0x40  # control codes with a second byte from here up move the cursor to a row
_MIN_LAST_CUE_S = 0.5


class Cea608Decoder:
    """Follows the caption screen through FFmpeg's decoder, one pair of bytes at a time.

    By default that decoder gives a cue only when the next one replaces it, and never gives the last rolled-up row.
    In real-time mode it gives the whole screen after each change.
    """

    def __init__(self, codec: SubtitleCodecContext) -> None:
        self.cues: list[Cue] = []
        self._codec = codec
        codec.options = {"real_time": "1", "real_time_latency_msec": "0"}
        self._pair_count = 0
        self._is_first_channel = True
        self._screen: list[str] = []
        self._old_rows: list[str] = []  # on screen before the current cue began
        self._simultaneous_rows: list[str] = []
        self._starts_cue = True  # whether the next change does

    def decode(self, data: bytes, time_s: float) -> None:
        """Decode a packet, which holds a marker byte before each pair."""
        for offset in range(0, len(data) - 2, 3):
            first, second = data[offset + 1] & 0x7F, data[offset + 2] & 0x7F  # the top bit is parity
            is_control = 0x10 <= first <= 0x1F
            is_first_field = data[offset] & 3 == 0
            if is_control and is_first_field:
                self._is_first_channel = first < 0x18  # CC2, often a translation, is interleaved with CC1
            if not (first and is_first_field and self._is_first_channel):
                continue
            if first == 0x14 and second == _END_OF_CAPTION:
                self._starts_cue, self._old_rows = True, []
            elif is_control and (second >= _MIN_ROW_ADDRESS or (first == 0x14 and second == _CARRIAGE_RETURN)):
                self._starts_cue, self._old_rows = True, self._screen
            self._decode_pair(data[offset : offset + 3], time_s)

    def finish(self, track_end_s: float) -> None:
        """End a cue that is never erased with the track, unless that leaves no time to read it."""
        if self.cues and track_end_s - self.cues[-1].start_s >= _MIN_LAST_CUE_S:
            self._end_cue(track_end_s)

    def _decode_pair(self, data: bytes, time_s: float) -> None:
        packet = av.Packet(data)
        self._pair_count += 1  # the decoder reports a change only once its clock has moved on
        packet.pts, packet.time_base = self._pair_count, Fraction(1)
        for event in self._codec.decode(packet):
            if isinstance(event, AssSubtitle):
                self._update_screen(plain_rows(event.ass), time_s)

    def _update_screen(self, rows: list[str], time_s: float) -> None:
        self._screen = rows
        if not rows:
            self._end_cue(time_s)
            self._starts_cue, self._old_rows = True, []
        elif new_rows := list((Counter(rows) - Counter(self._old_rows)).elements()):
            if self._starts_cue:
                self._begin_cue(time_s)
            self.cues[-1].rows, self.cues[-1].end_s = self._simultaneous_rows + new_rows, time_s + MAX_LINE_S

    def _begin_cue(self, time_s: float) -> None:
        """Begin a cue, which takes over the rows of one that began in the same packet."""
        is_simultaneous = bool(self.cues) and self.cues[-1].start_s == time_s
        self._simultaneous_rows = self.cues.pop().rows if is_simultaneous else []
        self._end_cue(time_s)
        self.cues.append(Cue(time_s, time_s, []))
        self._starts_cue = False

    def _end_cue(self, time_s: float) -> None:
        if self.cues:
            self.cues[-1].end_s = min(self.cues[-1].end_s, time_s)
