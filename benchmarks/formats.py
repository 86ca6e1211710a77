"""Encode a clip as archives hold video, frame for frame. Light grain is added, as the clips have lost theirs."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

FFMPEG = ["ffmpeg", "-nostdin", "-v", "error"]

_HD, _SD = "scale=1920:1080,setsar=1,noise=alls=4:allf=t", "scale=720:576,setdar=16/9,noise=alls=4:allf=t"
_PAL = "settb=1/25,setpts=N"  # film is sped up to 25 frames a second, so that none is repeated
_MPEG2 = "-r 25 -c:v mpeg2video -bf 2 -g 12 -flags +ildct"


class Format(NamedTuple):
    title: str
    suffix: str
    picture: str  # FFmpeg's arguments
    sound: str
    sound_tracks: int = 1


FORMATS = {
    "h264": Format(
        "1080p H.264, 3.5 Mbit/s",
        ".mp4",
        f"-vf {_HD} -pix_fmt yuv420p -c:v libx264 -preset veryfast -b:v 3.5M -maxrate 6M -bufsize 7M",
        "-c:a aac",
    ),
    "xdcam": Format(
        "XDCAM HD422, 50 Mbit/s",
        ".mxf",
        f"-vf {_PAL},{_HD},setfield=tff -pix_fmt yuv422p {_MPEG2} -b:v 50M -minrate 50M -maxrate 50M -bufsize 17825792"
        " -intra_vlc 1 -non_linear_quant 1 -qmin 1 -qmax 12 -dc 10 -sc_threshold 1000000000",
        "-c:a pcm_s24le -ar 48000 -ac 1",
        sound_tracks=8,
    ),
    "sd": Format(
        "SD MPEG-2, 5 Mbit/s",
        ".ts",
        f"-vf {_PAL},{_SD},setfield=tff -pix_fmt yuv420p {_MPEG2} -b:v 5M -maxrate 8M -bufsize 1835k",
        "-c:a mp2 -ar 48000 -b:a 192k",
    ),
    "prores": Format(
        "1080p ProRes 422",
        ".mov",
        f"-vf {_HD} -pix_fmt yuv422p10le -c:v prores -profile:v 2",
        "-c:a pcm_s24le -ar 48000",
    ),
    "dv": Format(
        "DV", ".avi", f"-vf {_PAL},{_SD},setfield=bff -pix_fmt yuv420p -r 25 -c:v dvvideo", "-c:a pcm_s16le -ar 48000"
    ),
}


def encode(clip: Path, name: str, folder: Path) -> Path:
    """Return the clip in the format of that name, encoding it unless it is in `folder` already."""
    chosen = FORMATS[name]
    tracks = "-map 0:v:0" + " -map 0:a:0?" * chosen.sound_tracks
    arguments = f"{tracks} -fps_mode passthrough {chosen.picture} {chosen.sound}"
    if _PAL in chosen.picture:
        arguments += " -af atempo=25/24"
    return make_once(folder / f"{clip.stem}-{name}{chosen.suffix}", "-i", clip, *arguments.split())


def make_once(path: Path, *arguments: str | Path) -> Path:
    """Have FFmpeg write `path`, unless it exists."""
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"draft-{path.name}")
        subprocess.run([*FFMPEG, "-y", *arguments, draft], check=True)
        draft.rename(path)
    return path
