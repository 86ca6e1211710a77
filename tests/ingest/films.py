"""Write and read small videos whose every frame and timestamp a test chooses."""

import subprocess
from fractions import Fraction
from functools import cache
from importlib.resources import files

import av
import numpy as np
from PIL import Image

from ingest.reading.reader import open_video
from ingest.video import ingest_video
from tests import needs

SIZE = (160, 120)
CAT, ROCKET, ASTRONAUT, COFFEE = "chelsea.png", "rocket.jpg", "astronaut.png", "coffee.png"


@cache
def photograph(name):
    return Image.open(files("skimage") / "data" / name).convert("RGB").resize((400, 300))


def view(name, x=0.5, y=0.5, zoom=0.8, size=SIZE):
    """Return one RGB frame: the `zoom` share of a photograph, placed at `x` and `y` in 0–1."""
    left, top = 400 * (1 - zoom) * x, 300 * (1 - zoom) * y
    box = (left, top, min(left + 400 * zoom, 400), min(top + 300 * zoom, 300))
    return np.array(photograph(name).resize(size, Image.Resampling.BILINEAR, box))


def take(name, frames, size=SIZE):
    """Return the frames of one shot: a slow pan across a photograph."""
    return [view(name, x=0.2 + 0.6 * n / max(frames, 50), size=size) for n in range(frames)]


def flat(colour, frames=1, size=SIZE):
    """Return frames of one colour."""
    return [np.full((size[1], size[0], 3), colour, np.uint8)] * frames


def mix(one, two, share):
    return (one * (1.0 - share) + two * share).round().clip(0, 255).astype(np.uint8)


def dissolve(one, two, frames):
    """Join two shots, with the last `frames` of one mixed into the first of the other."""
    mixed = [mix(one[n - frames], two[n], (n + 1) / (frames + 1)) for n in range(frames)]
    return one[:-frames] + mixed + two[frames:]


def write(path, frames, rate=25, codec="libx264", pix_fmt="yuv420p", times_s=None, prepare=None, options=None, **muxer):
    """Encode RGB arrays or `VideoFrame`s. `prepare(container, stream)` may set tags or add tracks."""
    frames = [av.VideoFrame.from_ndarray(f, "rgb24") if isinstance(f, np.ndarray) else f for f in frames]
    defaults = {"preset": "superfast", "crf": "18", "g": "24"} if codec == "libx264" else {}
    with av.open(str(path), "w", **muxer) as container:
        stream = container.add_stream(codec, rate=rate, options=defaults | (options or {}))
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frames[0].width, frames[0].height, pix_fmt
        encoder.thread_count = 1
        if codec not in ("libx264", "ffv1"):
            encoder.bit_rate = 1_500_000
        if times_s is not None:
            encoder.time_base = Fraction(1, 1000)
        if prepare:
            prepare(container, stream)
        for index, frame in enumerate(frames):
            frame.pts = index if times_s is None else round(times_s[index] * 1000)
            frame.time_base = 1 / Fraction(rate) if times_s is None else Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def ffmpeg(*arguments):
    """Run the system's ffmpeg, and return the last argument, which is its output."""
    subprocess.run([needs.program("ffmpeg"), "-v", "error", *map(str, arguments)], check=True)
    return arguments[-1]


def read(path):
    """Return every frame's time, the facts and the warnings."""
    with open_video(path) as reader:
        return [frame.time_s for frame in reader], reader.facts, reader.warnings


def shown(path, index=0):
    """Return a frame as a player shows it, in RGB."""
    with open_video(path) as reader:
        return np.array(next(frame for frame in reader if frame.index == index).picture.image(1280))


def ingest(folder, frames, **how):
    return ingest_video(write(folder / "film.mkv", frames, **how), folder / "keyframes")


def difference(one, two):
    return np.abs(np.asarray(one, float) - np.asarray(two, float)).mean()


def assert_tiles(result):
    """Check that the shots cover the video with no gap, and that each holds its own keyframes."""
    shots, facts = result.shots, result.facts
    assert [shot.start_s for shot in shots] + [facts.duration_s] == [0] + [shot.end_s for shot in shots]
    assert [shot.start_frame for shot in shots] + [facts.frame_count] == [0] + [shot.end_frame for shot in shots]
    assert [shot.transition == "start" for shot in shots] == [True] + [False] * (len(shots) - 1)
    for shot in shots:
        assert shot.keyframes
        assert [key.frame for key in shot.keyframes] == sorted({key.frame for key in shot.keyframes})
        assert (shot.transition == "gradual") == (shot.transition_span_s is not None)
        if shot.transition_span_s:
            assert shot.transition_span_s[0] <= shot.start_s < shot.transition_span_s[1]
        for key in shot.keyframes:
            assert shot.start_frame <= key.frame < shot.end_frame
            assert shot.start_s <= key.time_s < shot.end_s
