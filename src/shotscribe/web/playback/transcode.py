"""An H.264 MP4 of a video or a part of it: as a player would show it, and on the sidecar's clock."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import ffmpeg

from archive.sidecar import Video
from shotscribe.web.playback.original import Original, Unplayable

RECIPE = 1  # part of each copy's name: raise it when the copies change
MOST_FRAMES_A_SECOND = 60
RUN_UP_S = 3  # a seek may land late, or among frames that refer to earlier ones
TICK_S = 0.5
NO_FFMPEG = (
    "This needs FFmpeg, which is not installed on the server. Install it (apt install ffmpeg, or brew install "
    "ffmpeg) so that ffmpeg is on the PATH, and try again."
)
# Seeking in any other, such as a transport stream whose clock may restart, can land anywhere.
_INDEXED = {"mov", "matroska", "mxf", "dv"}

Watcher = Callable[[float], None]  # told the seconds written so far; cancels by raising


@dataclass(frozen=True)
class Cut:
    start_s: float
    end_s: float
    long_side: int
    crf: int

    @classmethod
    def whole(cls, facts: Video) -> "Cut":
        return cls(0, facts.duration_s, long_side=1280, crf=23)

    @classmethod
    def clip(cls, start_s: float, end_s: float) -> "Cut":
        """Finer than a whole copy, as people take clips away with them."""
        return cls(float(start_s), float(end_s), long_side=1920, crf=20)

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


def has_ffmpeg() -> bool:
    return shutil.which("ffmpeg") is not None


def transcode(original: Original, cut: Cut, target: Path, watch: Watcher) -> None:
    if not has_ffmpeg():
        raise Unplayable(NO_FFMPEG)
    facts = original.facts
    start_s = _first_frame_s(original, watch) + cut.start_s
    seek_s = max(start_s - RUN_UP_S, 0) if facts.container in _INDEXED else 0
    video, *audio = _streams(original, seek_s)
    shift = f"PTS-{start_s - seek_s:.6f}/TB"  # not STARTPTS, which starts afresh where the picture's size changes
    streams = [_as_displayed(_on_the_clock(video.filter("setpts", shift), facts, cut), facts, cut.long_side)]
    streams += [_sound(track.filter("asetpts", shift)) for track in audio]
    picture = {"vcodec": "libx264", "preset": "veryfast", "crf": cut.crf, "force_key_frames": "expr:gte(t,2*n_forced)"}
    file = {"format": "mp4", "movflags": "+faststart", "map_metadata": -1, "map_chapters": -1}
    output = ffmpeg.output(*streams, f"file:{target}", t=f"{cut.length_s:.6f}", acodec="aac", ac=2, **picture, **file)
    report, complaint = _run(output.global_args("-progress", "pipe:1"), watch)
    if complaint and facts.complete and _written_s(report) < cut.length_s - RUN_UP_S:  # a lost connection exits with 0
        raise Unplayable(f"FFmpeg stopped early: {complaint}")


def _streams(original: Original, seek_s: float = 0) -> list[Any]:
    tracks = original.tracks()
    address, options = original.opening()
    source = ffmpeg.input(address, **options, **({"ss": f"{seek_s:.6f}", "noaccurate_seek": None} if seek_s else {}))
    return [source[str(index)] for index in (tracks.video, tracks.audio) if index is not None]


def _first_frame_s(original: Original, watch: Watcher) -> float:
    """FFmpeg counts from the earliest packet, which may be sound, or a frame that can't be decoded."""
    video, *audio = _streams(original)
    video = video.filter("settb", "AVTB").filter("trim", end_frame=1).filter("metadata", "add", "first", 1)
    video = video.filter("metadata", "print", file="-")
    audio = [track.filter("atrim", end_sample=1) for track in audio]  # the tracks in use decide where it counts from
    report, complaint = _run(ffmpeg.output(video, *audio, "-", format="null"), watch)
    if not (first := re.search(r"\bpts:(-?\d+)", report)):
        raise Unplayable(f"FFmpeg found no picture in the file: {complaint}")
    return int(first[1]) / 1e6


def _on_the_clock(video: Any, facts: Video, cut: Cut) -> Any:
    """A steady rate, so that a picture that is held for minutes can be cut into."""
    rate = min(Fraction(facts.frame_rate), MOST_FRAMES_A_SECOND) or 25
    return video.filter("fps", str(rate)).filter("trim", start=0)


def _as_displayed(video: Any, facts: Video, long_side: int) -> Any:
    scale = min(long_side / max(facts.width, facts.height), 1)
    width, height = (max(2 * round(side * scale / 2), 2) for side in (facts.width, facts.height))
    video = video.filter("bwdif", mode="send_frame", deint="interlaced")
    fitted = f"2*ceil(min({width},{height}*dar)/2)", f"2*ceil(min({height},{width}/dar)/2)"  # the shape may change
    video = video.filter("scale", *fitted, out_range="tv")
    if facts.hdr:
        video = video.filter("zscale", t="linear", npl=203).filter("format", "gbrpf32le").filter("zscale", p="bt709")
        video = video.filter("tonemap", "mobius", desat=0).filter("zscale", t="bt709", m="bt709", r="tv")
    return video.filter("format", "yuv420p").filter("pad", width, height, -1, -1).filter("setsar", 1)


def _sound(audio: Any) -> Any:
    return audio.filter("atrim", start=0).filter("aresample", 48000, **{"async": 1})


def _run(output: Any, watch: Watcher) -> tuple[str, str]:
    """FFmpeg's latest standard output, and its last error."""
    command = output.global_args("-nostdin", "-loglevel", "error").compile(overwrite_output=True)
    report = ""
    with tempfile.TemporaryFile() as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as run:
        assert run.stdout
        os.set_blocking(run.stdout.fileno(), False)
        try:
            while run.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    run.wait(TICK_S)
                report = (run.stdout.read() or b"").decode(errors="replace") or report
                watch(_written_s(report))
        finally:
            run.kill()
        errors.seek(max(errors.seek(0, os.SEEK_END) - 4096, 0))
        lines = errors.read().decode(errors="replace").strip().splitlines()
    complaint = re.sub(r"https?://\S+", "the video", " ".join(lines[-3:]))  # a signed address is a credential
    if run.returncode:
        raise Unplayable(f"FFmpeg could not convert the video: {complaint or f'exit status {run.returncode}'}")
    return report, complaint


def _written_s(report: str) -> float:
    return max(map(int, re.findall(r"out_time_us=(\d+)", report)), default=0) / 1e6
