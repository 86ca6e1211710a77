"""Make a short sample video from photographs that scikit-image ships."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

import av
from PIL import Image

PHOTOGRAPHS = ("chelsea.png", "rocket.jpg", "astronaut.png", "coffee.png")  # all inside scikit-image's wheel
WIDTH, HEIGHT = 640, 480
FRAME_RATE = 25
FRAMES_PER_SHOT = 50


def compose_sample(path: Path) -> None:
    """Write an MP4 of four two-second shots: a cat, a rocket, an astronaut and a cup of coffee."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=FRAME_RATE, options={"preset": "veryfast", "crf": "20"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        encoder.thread_count = 1  # the same bytes on every machine
        for name in PHOTOGRAPHS:
            for image in _slow_zoom(name):
                container.mux(stream.encode(av.VideoFrame.from_bytes(image.tobytes(), WIDTH, HEIGHT)))
        container.mux(stream.encode())


def _slow_zoom(name: str) -> Iterator[Image.Image]:
    with (files("skimage") / "data" / name).open("rb") as file:
        photograph = Image.open(file).convert("RGB")
    widest = min(photograph.width, photograph.height * WIDTH // HEIGHT)
    for step in range(FRAMES_PER_SHOT):
        width = widest * (1 - 0.06 * step / FRAMES_PER_SHOT)
        height = width * HEIGHT / WIDTH
        left, top = (photograph.width - width) / 2, (photograph.height - height) / 4
        view = photograph.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR, (left, top, left + width, top + height))
        yield view.convert("RGBA")
