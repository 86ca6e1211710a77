from importlib.resources import files

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ingest.options import IngestOptions
from ingest.video import ingest_video
from tests.ingest.films import CAT, COFFEE, ROCKET, assert_tiles, flat, ingest, take, write

SIZE = WIDTH, HEIGHT = 320, 180


def as_frame(levels):
    return np.broadcast_to(np.atleast_3d(levels), (HEIGHT, WIDTH, 3)).clip(0, 255).astype(np.uint8)


def snow(style, count):
    rng, frames = np.random.default_rng(0), []
    for n in range(count):
        levels = rng.uniform(0, 255, (HEIGHT, WIDTH, 3 if style == "colour" else 1))
        if style == "streaks":
            levels = levels[:, :40].repeat(8, 1)
        elif style == "dark specks":
            levels = (levels > 235) * 220.0 + 10
        elif style == "hum bars":
            levels = levels / 2 + 64 + 50 * np.sin(np.arange(HEIGHT) / 20 + n / 5)[:, None, None]
        elif style == "faint":
            levels = levels / 8 + 112
        elif style == "pillarbox":
            levels[:, :40] = levels[:, -40:] = 0
        image = Image.fromarray(as_frame(levels))
        if style == "on-screen display":
            ImageDraw.Draw(image).text((60, 30), "PLAY  SP", "white", font_size=20, stroke_width=2, stroke_fill="black")
        frames.append(frames[-1] if style == "repeated frames" and n % 2 else np.array(image))
    return frames


def shots_of(result):
    assert_tiles(result)
    return [(shot.start_frame, shot.kind, [keyframe.blank for keyframe in shot.keyframes]) for shot in result.shots]


@pytest.mark.parametrize(
    "style",
    [
        "grey",
        "colour",
        "faint",
        "streaks",
        "dark specks",
        "hum bars",
        "pillarbox",
        "on-screen display",
        "repeated frames",
    ],
)
def test_snow_is_one_blank_shot_between_cuts(tmp_path, style):
    frames = take(CAT, 20, SIZE) + snow(style, 30) + take(COFFEE, 20, SIZE)
    result = ingest(tmp_path, frames, options={"crf": "30"})
    assert shots_of(result) == [(0, "picture", [False]), (20, "snow", [True]), (50, "picture", [False])]
    assert {shot.transition for shot in result.shots[1:]} == {"cut"}


@pytest.mark.parametrize("detector", ["network", "content"])
def test_snow_at_both_ends_beside_black_and_with_a_blink_in_it(tmp_path, detector):
    noise = snow("grey", 40)
    frames = noise[:20] + flat(0, 20, SIZE) + take(CAT, 20, SIZE) + noise[:20] + flat(0, 1, SIZE) + noise[20:]
    result = ingest_video(write(tmp_path / "a.mkv", frames), tmp_path, IngestOptions(detector))
    assert [shot[:2] for shot in shots_of(result)] == [(0, "snow"), (20, "black"), (40, "picture"), (60, "snow")]


@pytest.mark.parametrize("speed", [0, 3, 25])
@pytest.mark.parametrize("name", ["gravel.png", "grass.png"])
def test_a_fine_texture_is_no_snow_even_in_a_fast_pan(tmp_path, name, speed):
    texture = Image.open(files("skimage") / "data" / name).resize((128, 128))
    ground = np.block([[np.rot90(texture, row + column) for column in range(8)] for row in (0, 2)])
    result = ingest(tmp_path, [as_frame(ground[:HEIGHT, n * speed :][:, :WIDTH]) for n in range(25)])
    assert {shot.kind for shot in result.shots} == {"picture"}


@pytest.mark.parametrize("scene", ["grainy film", "weak signal", "rain", "grainy title"])
def test_a_picture_under_noise_is_no_snow(tmp_path, scene):
    rng, frames = np.random.default_rng(0), take(ROCKET, 25, SIZE)
    if scene == "grainy title":
        card = Image.new("RGB", SIZE, (40, 40, 40))
        ImageDraw.Draw(card).text((130, 80), "The End", "white", font_size=16)
        frames = [np.array(card)] * 25
    if scene == "rain":
        frames = [as_frame(frame + 120 * (rng.random((15, WIDTH, 1)) > 0.8).repeat(12, 0)) for frame in frames]
    else:
        strength = {"grainy film": 20, "weak signal": 50, "grainy title": 10}[scene]
        frames = [as_frame(frame + rng.normal(0, strength, (HEIGHT, WIDTH, 1))) for frame in frames]
    assert {shot[1:] == ("picture", [False]) for shot in shots_of(ingest(tmp_path, frames))} == {True}
