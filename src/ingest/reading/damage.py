"""Detect, while a file is read, that it is damaged or ends early."""

from typing import Any

from av.container import InputContainer
from av.packet import Packet
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from ingest.reading.container import tag

# Other formats have no stated length: FFmpeg guesses one from the bit rate or the last timestamp.
_FORMATS_WITH_DURATION = {"asf", "avi", "flv", "matroska", "mov", "mxf", "rm"}
_END_TOLERANCE_S = 0.5
_NEAR_FRAMES = 32  # packets run ahead of frames by the decoder's delay
_MAX_BLOCK_GAP_BYTES = 512  # more than Matroska puts between two blocks


class DamageTracker:
    """Collects faults from a video's packets and frames, and words them as warnings."""

    def __init__(self, container: InputContainer, track: VideoStream, step_s: float) -> None:
        self._container, self._track, self._step_s = container, track, step_s
        self._format = container.format.name.split(",")[0]
        self._stated_end_s = self._read_stated_end_s()
        self._faults = 0
        self._first_fault_s = 0.0
        self._stopped: str | None = None
        self._data_end_s = float("-inf")  # over all tracks, on the file's clock
        self._next_byte: int | None = None
        self._last_byte = self._block = 0
        self._since_skip = self._since_gap = _NEAR_FRAMES  # frames since data was skipped, and since one came late
        self._last_packet_pts: int | None = None
        self._last_frame_pts: int | None = None

    @property
    def stated_duration_s(self) -> float:
        """The duration that the header gives, or 0 if it gives none."""
        return max(self._stated_end_s - max(self._container.start_time or 0, 0) / 1e6, 0)

    @property
    def found(self) -> bool:
        return self._faults > 0

    def check_packet(self, packet: "Packet[Any]", time_s: float) -> None:
        """Check a packet of any track, read at about `time_s`, for corruption and skipped data."""
        stamp = packet.dts if self._format == "avi" else packet.pts
        if stamp is not None and (unit := packet.time_base):
            end_s = (stamp + (packet.duration or 0)) * unit.numerator / unit.denominator
            self._data_end_s = max(self._data_end_s, end_s)
        if self._format in ("asf", "matroska"):
            self._detect_skipped_bytes(packet)
        if packet.stream_index != self._track.index or packet.is_discard:
            return
        self._last_packet_pts = packet.pts
        if packet.is_corrupt:
            if self._format == "mpegts":  # flagged at every join of two recordings too, where nothing is lost
                self._since_skip = 0
            else:
                self.record_fault(time_s)

    def check_frame(self, frame: VideoFrame | None, time_s: float, gap_s: float) -> None:
        """Check a frame that is `gap_s` late, None if undecoded. A late frame near skipped data means lost frames."""
        self._last_frame_pts = frame.pts if frame else self._last_frame_pts
        self._since_gap = 0 if gap_s > 0.75 * self._step_s else self._since_gap + 1
        self._since_skip += 1
        if (frame and frame.is_corrupt) or max(self._since_skip, self._since_gap) < _NEAR_FRAMES:
            self.record_fault(time_s - gap_s)
            self._since_skip = _NEAR_FRAMES

    def record_fault(self, time_s: float) -> None:
        self._first_fault_s = self._first_fault_s if self._faults else max(time_s, 0)
        self._faults += 1

    def record_stop(self, cause: str) -> None:
        """Record why reading stopped before the end of the file."""
        self._stopped = cause

    def warnings(self, duration_s: float) -> list[str]:
        """Describe the damage, given the measured duration. The list is empty for a complete file."""
        found = []
        if self._stopped:
            found.append(f"reading stopped at {duration_s:.2f} s: {self._stopped}")
        if self._ends_early():
            promise = f", but its header promises {self.stated_duration_s:.2f} s" if self._stated_end_s else ""
            found.append(f"the file ends early: its picture stops at {duration_s:.2f} s{promise}")
        if self._faults:
            places = "1 place" if self._faults == 1 else f"{self._faults} places"
            found.append(f"the picture is damaged or missing in {places}, first near {self._first_fault_s:.2f} s")
        if not found and self._lost_last_frames():
            found.append(f"the last frames, after {duration_s:.2f} s, could not be decoded")
        return found

    def _lost_last_frames(self) -> bool:
        """Whether the last packets gave no frames. PyAV hides errors met while the decoder drains.

        AVI and ASF stamp packets in stored order, so they can't show this.
        """
        if self._last_packet_pts is None or self._last_frame_pts is None or self._format in ("avi", "asf"):
            return False
        return (self._last_packet_pts - self._last_frame_pts) * (self._track.time_base or 0) > 1.5 * self._step_s

    def _detect_skipped_bytes(self, packet: "Packet[Any]") -> None:
        """Note a gap between packet positions. The ASF and Matroska demuxers skip damage without an error."""
        if packet.pos is None:
            return
        if self._format == "asf" and 0 < self._last_byte < packet.pos:  # positions move in steps of one fixed block
            self._block = min(self._block or packet.pos, packet.pos - self._last_byte)
        self._last_byte = packet.pos
        if self._next_byte is not None and packet.pos - self._next_byte > _MAX_BLOCK_GAP_BYTES + 2 * self._block:
            self._since_skip = 0
        has_alpha = packet.has_sidedata("matroska_block_additional")  # bytes that `size` leaves out
        self._next_byte = None if has_alpha else max(packet.pos, self._next_byte or 0) + packet.size

    def _ends_early(self) -> bool:
        index = self._track.index_entries
        if len(index) and index[-1].pos + index[-1].size > (self._container.size or 0) and self._format == "mov":
            return True
        slack_s = max(_END_TOLERANCE_S, 2 * self._step_s)
        return self._stated_end_s > 0 and float("-inf") < self._data_end_s < self._stated_end_s - slack_s

    def _read_stated_end_s(self) -> float:
        track = self._track
        if self._format not in _FORMATS_WITH_DURATION:
            return 0.0
        if self._format == "avi":  # FFmpeg shortens the duration of a cut-off AVI, but not its count of frames
            return float(track.frames * (track.time_base or 0)) if track.frames < 2**30 else 0.0
        if self._format in ("mov", "mxf"):
            return float(((track.start_time or 0) + (track.duration or 0)) * (track.time_base or 0))
        if self._format == "matroska" and track.duration and not tag("duration", track):
            return 0.0  # tracks get a duration only where FFmpeg has guessed one
        return (self._container.duration or 0) / 1e6
