"""Transcodes a video or a part of it to H.264 MP4, as a player would show it and with the sidecar's times."""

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
from archive.timecode import FrameClock
from shotscribe.web.playback.original import Crop, SourceVideo, Unplayable
from shotscribe.web.playback.source import FfmpegInput, ffmpeg_input

ENCODING_VERSION = 3  # part of each copy's name: raise it when the copies change
MAX_FRAME_RATE = 60
PREROLL_S = 3  # a seek may land late, or among frames that refer to earlier ones
POLL_INTERVAL_S = 0.5
NO_FFMPEG = (
    "This needs FFmpeg, which is not installed on the server. Install it (apt install ffmpeg, or brew install "
    "ffmpeg) so that ffmpeg is on the PATH, and try again."
)
# Seeking in any other, such as a transport stream whose clock may restart, can land anywhere.
_SEEKABLE_FORMATS = {"mov", "matroska", "mxf", "dv"}

ProgressCallback = Callable[[float], None]  # called with the seconds written so far; cancels by raising


@dataclass(frozen=True)
class Rendition:
    """The time range, size limit in pixels and x264 quality of a playback copy or a clip."""

    start_s: float
    end_s: float
    long_side: int
    crf: int

    @classmethod
    def whole(cls, facts: Video) -> "Rendition":
        return cls(0, facts.duration_s, long_side=1280, crf=23)

    @classmethod
    def clip(cls, start_s: float, end_s: float) -> "Rendition":
        """Return a clip's rendition. It is of higher quality than a whole copy, because people download clips."""
        return cls(float(start_s), float(end_s), long_side=1920, crf=20)

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


def has_ffmpeg() -> bool:
    return shutil.which("ffmpeg") is not None


def transcode(original: SourceVideo, rendition: Rendition, target: Path, on_progress: ProgressCallback) -> None:
    """Write the rendition to `target`. Raises `Unplayable` if FFmpeg fails, or the store's error if reading does."""
    if not has_ffmpeg():
        raise Unplayable(NO_FFMPEG)
    with ffmpeg_input(original.store, original.entry) as source:
        _encode(original, source, rendition, target, on_progress)


def _encode(
    original: SourceVideo, source: FfmpegInput, rendition: Rendition, target: Path, on_progress: ProgressCallback
) -> None:
    facts = original.facts
    start_s = _first_frame_s(original, source, on_progress) + rendition.start_s
    seek_s = max(start_s - PREROLL_S, 0) if facts.container in _SEEKABLE_FORMATS else 0
    video, *audio = _streams(original, source, seek_s)
    shift = f"PTS-{start_s - seek_s:.6f}/TB"  # not STARTPTS, which starts afresh where the picture's size changes
    video = _constant_rate(video.filter("setpts", shift), facts)
    streams = [_as_displayed(video, facts, original.tracks().crop, rendition.long_side)]
    streams += [_aligned_audio(track.filter("asetpts", shift)) for track in audio]
    picture = {
        "vcodec": "libx264",
        "preset": "veryfast",
        "crf": rendition.crf,
        "force_key_frames": "expr:gte(t,2*n_forced)",
    }
    file = {"format": "mp4", "movflags": "+faststart", "map_metadata": -1, "map_chapters": -1}
    file["timecode"] = _start_timecode(facts, rendition.start_s)
    output = ffmpeg.output(
        *streams, f"file:{target}", t=f"{rendition.length_s:.6f}", acodec="aac", ac=2, **picture, **file
    )
    report, error_text = _run(output.global_args("-progress", "pipe:1"), on_progress)
    if (
        error_text and facts.complete and _written_s(report) < rendition.length_s - PREROLL_S
    ):  # a lost connection exits with 0
        raise Unplayable(f"FFmpeg stopped early: {error_text}")


def _streams(original: SourceVideo, source: FfmpegInput, seek_s: float = 0) -> list[Any]:
    tracks = original.tracks()
    seek = {"ss": f"{seek_s:.6f}", "noaccurate_seek": None} if seek_s else {}
    file = ffmpeg.input(source.address, **source.options, **original.format_options, **seek)
    return [file[str(index)] for index in (tracks.video, tracks.audio) if index is not None]


def _first_frame_s(original: SourceVideo, source: FfmpegInput, on_progress: ProgressCallback) -> float:
    """Return the time of the first frame shown. FFmpeg's zero is the earliest packet, which may be sound."""
    video, *audio = _streams(original, source)
    video = video.filter("settb", "AVTB").filter("trim", end_frame=1).filter("metadata", "add", "first", 1)
    video = video.filter("metadata", "print", file="-")
    audio = [track.filter("atrim", end_sample=1) for track in audio]  # the tracks in use decide where it counts from
    report, error_text = _run(ffmpeg.output(video, *audio, "-", format="null"), on_progress)
    if not (first := re.search(r"\bpts:(-?\d+)", report)):
        raise Unplayable(f"FFmpeg found no picture in the file: {error_text}")
    return int(first[1]) / 1e6


def _constant_rate(video: Any, facts: Video) -> Any:
    """Resample to a constant frame rate, so that a clip can start inside a frame that is held for minutes."""
    return video.filter("fps", str(_output_rate(facts))).filter("trim", start=0)


def _output_rate(facts: Video) -> Fraction:
    return min(Fraction(facts.frame_rate), Fraction(MAX_FRAME_RATE)) or Fraction(25)


def _start_timecode(facts: Video, start_s: float) -> str:
    """Return the source timecode of a time, with its frames counted at the output's rate if that is no SMPTE one."""
    source, base = FrameClock.smpte(facts), FrameClock(_output_rate(facts)).base
    timecode = source.timecode(source.frame_at(start_s))
    return timecode if base == source.base else f"{timecode[:8]}:{int(timecode[9:]) * base // source.base:02}"


def _as_displayed(video: Any, facts: Video, crop: Crop | None, long_side: int) -> Any:
    """Deinterlace, crop, scale to square pixels and tone-map HDR. The longer side is at most `long_side` pixels."""
    scale = min(long_side / max(facts.width, facts.height), 1)
    width, height = (max(2 * round(side * scale / 2), 2) for side in (facts.width, facts.height))
    video = video.filter("bwdif", mode="send_frame", deint="interlaced")
    if crop:
        video = _cropped(video, crop.oriented(facts.rotation_deg, facts.mirrored))  # FFmpeg has turned the frames
    fitted = f"2*ceil(min({width},{height}*dar)/2)", f"2*ceil(min({height},{width}/dar)/2)"  # the shape may change
    video = video.filter("scale", *fitted, out_range="tv")
    if facts.hdr:
        video = video.filter("zscale", t="linear", npl=203).filter("format", "gbrpf32le").filter("zscale", p="bt709")
        video = video.filter("tonemap", "mobius", desat=0).filter("zscale", t="bt709", m="bt709", r="tv")
    return video.filter("format", "yuv420p").filter("pad", width, height, -1, -1).filter("setsar", 1)


def _cropped(video: Any, crop: Crop) -> Any:
    """Crop only frames that are still at their stored size, because FFmpeg 7.1 and later apply some crops itself."""
    is_uncropped = "eq(iw,{})*eq(ih,{})".format(*crop.frame_size)
    left, top, width, height = crop.area
    video = video.filter(
        "crop", f"if({is_uncropped},{width},iw)", f"if({is_uncropped},{height},ih)", left, top, exact=1
    )
    return video.filter("setsar", str(crop.pixel_aspect), max=10_000) if crop.pixel_aspect else video


def _aligned_audio(audio: Any) -> Any:
    return audio.filter("atrim", start=0).filter("aresample", 48000, **{"async": 1})


def _run(output: Any, on_progress: ProgressCallback) -> tuple[str, str]:
    """Run FFmpeg, and return its latest standard output and its last error lines."""
    command = output.global_args("-nostdin", "-loglevel", "error").compile(overwrite_output=True)
    report = ""
    with tempfile.TemporaryFile() as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as run:
        assert run.stdout
        os.set_blocking(run.stdout.fileno(), False)
        try:
            while run.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    run.wait(POLL_INTERVAL_S)
                report = (run.stdout.read() or b"").decode(errors="replace") or report
                on_progress(_written_s(report))
        finally:
            run.kill()
        errors.seek(max(errors.seek(0, os.SEEK_END) - 4096, 0))
        lines = errors.read().decode(errors="replace").strip().splitlines()
    error_text = re.sub(r"https?://\S+", "the video", " ".join(lines[-3:]))  # the relay's address is a secret
    if run.returncode:
        raise Unplayable(f"FFmpeg could not convert the video: {error_text or f'exit status {run.returncode}'}")
    return report, error_text


def _written_s(report: str) -> float:
    return max(map(int, re.findall(r"out_time_us=(\d+)", report)), default=0) / 1e6
