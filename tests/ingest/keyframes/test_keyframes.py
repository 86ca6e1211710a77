import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from ingest.keyframes.borders import BorderFinder
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, flat, ingest, photograph, take, view

BARS = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1)]


def keyframes(result):
    return [keyframe for shot in result.shots for keyframe in shot.keyframes]


def lettered(picture, text, at, size=14, ink="white"):
    image = Image.fromarray(picture)
    ImageDraw.Draw(image).text(at, text, ink, font_size=size)
    return np.array(image)


def framed(picture, x, y, level=0):
    return np.pad(picture, ((y, y), (x, x), (0, 0)), constant_values=level)


def box(picture, finder=None):
    return (finder or BorderFinder()).picture_box(np.array(Image.fromarray(picture).convert("L")))


def test_the_sharp_moment_is_chosen(tmp_path):
    sharp = Image.fromarray(view(CAT))
    frames = [np.array(sharp.filter(ImageFilter.GaussianBlur(min(abs(n - 50) / 10, 2)))) for n in range(70)]
    (keyframe,) = keyframes(ingest(tmp_path, frames))
    assert keyframe.frame == pytest.approx(50, abs=5)


def test_a_static_hour_gets_one(tmp_path):
    rng, still = np.random.default_rng(0), view(ASTRONAUT)
    frames = [(still * rng.uniform(0.95, 1) + rng.normal(0, 3, still.shape)).clip(0, 255) for _ in range(10)]
    frames = [frame.astype(np.uint8) for frame in frames] * 20
    assert len(keyframes(ingest(tmp_path, frames, times_s=[18 * n for n in range(200)]))) == 1


def test_a_long_pan_gets_several(tmp_path):
    panorama = np.hstack([photograph(name).resize((160, 120)) for name in (CAT, ROCKET, ASTRONAUT, COFFEE)])
    (shot,) = ingest(tmp_path, [panorama[:, x : x + 160].copy() for x in range(0, 480, 2)], rate=12).shots
    assert 3 <= len(shot.keyframes) <= 6
    assert shot.keyframes[0].frame < 60
    assert shot.keyframes[-1].frame > 170


def test_each_slide_of_a_lecture_gets_one(tmp_path):
    texts = ["Tides\nThe moon pulls", "Tides\nThe moon pulls\nSo does the sun", "Waves\nWind makes them"]
    frames = []
    for n in range(150):
        frames.append(lettered(flat(240, size=(320, 180))[0], texts[n // 50], (20, 20), 18, "black"))
        frames[-1][130:, 250:] = view(ASTRONAUT, x=0.5 + 0.3 * np.sin(n / 3), size=(70, 50))  # the speaker
    assert [keyframe.frame // 50 for keyframe in keyframes(ingest(tmp_path, frames, rate=10))] == [0, 1, 2]


def test_black_and_colour_bars_are_marked_and_a_title_is_not(tmp_path):
    bars = np.array(Image.fromarray(np.array([BARS], np.uint8) * 191).resize((160, 120), Image.Resampling.NEAREST))
    title = lettered(flat(0)[0], "The End", (60, 55), 10)
    frames = [lettered(bars, "VT 4", (60, 30))] * 25 + flat(6, 25) + take(CAT, 25) + flat((0, 0, 200), 25)
    result = ingest(tmp_path, frames + take(ROCKET, 25) + [title] * 25)
    assert [shot.kind for shot in result.shots] == ["bars", "black", "picture", "picture", "picture", "picture"]
    assert [keyframe.blank for keyframe in keyframes(result)] == [True, True, False, True, False, False]
    assert sorted((tmp_path / "keyframes").iterdir()) == [keyframe.path for keyframe in keyframes(result)]


@pytest.mark.parametrize(("ground", "ink"), [(0, "white"), (0, "grey"), (240, "black"), ((0, 0, 160), "yellow")])
def test_one_small_word_is_not_blank_but_specks_are(tmp_path, ground, ink):
    (card,) = flat(ground, size=(1280, 720))
    (title,) = keyframes(ingest(tmp_path, [lettered(card, "Fin", (620, 350), 20, ink)]))
    assert (title.blank, title.picture_box) == (False, (0, 0, 1, 1))
    dusty = card.copy()
    dusty[100:104, 300:304] = dusty[500:503, 900:905] = 128
    assert keyframes(ingest(tmp_path, [dusty]))[0].blank


@pytest.mark.parametrize(("x", "y", "at"), [(0, 30, (60, 160)), (0, 30, (60, 22)), (40, 0, (15, 50))])
def test_a_title_keeps_the_lettering_that_lies_where_bars_were(x, y, at):
    finder = BorderFinder()
    assert box(framed(view(CAT), x, y), finder) != (0, 0, 1, 1)
    assert box(lettered(framed(flat(0)[0], x, y), "Part One", at), finder) == (0, 0, 1, 1)


def test_a_keyframe_is_the_whole_frame_at_most_1280_wide(tmp_path):
    (keyframe,) = keyframes(ingest(tmp_path, [framed(view(CAT, size=(1920, 800)), 0, 140)]))
    assert Image.open(keyframe.path).size == (1280, 720)
    assert keyframe.picture_box == pytest.approx((0, 140 / 1080, 1, 800 / 1080), abs=0.004)


@pytest.mark.parametrize("level", [0, 18])
@pytest.mark.parametrize(("x", "y"), [(0, 0), (0, 24), (40, 0), (150, 0), (40, 30)])
@pytest.mark.parametrize("name", [CAT, ASTRONAUT, ROCKET])
def test_bars_are_outside_the_picture_box(name, x, y, level):
    width, height = 160 + 2 * x, 120 + 2 * y
    expected = (x / width, y / height, 160 / width, 120 / height)
    assert box(framed(view(name), x, y, level)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name", [CAT, ASTRONAUT])
@pytest.mark.parametrize("bar", [22, 30])
def test_compression_ripples_in_a_bar_do_not_hide_it(name, bar):
    Image.fromarray(framed(view(name), 0, bar)).save(jpeg := io.BytesIO(), "JPEG", quality=30)
    height = 120 + 2 * bar
    assert box(np.asarray(Image.open(jpeg))) == pytest.approx((0, bar / height, 1, 120 / height), abs=0.012)


def test_a_shadow_with_a_slanting_edge_is_no_bar():
    y, x = np.mgrid[:120, :160]
    assert box(view(CAT) * (x > 6 + y / 8)[..., None]) == (0, 0, 1, 1)


def test_subtitles_in_a_bar_do_not_hide_it():
    picture = lettered(framed(view(CAT), 0, 30), "Where is the cat?", (25, 158))
    assert box(picture) == pytest.approx((0, 1 / 6, 1, 2 / 3), abs=0.01)


def test_darkness_is_no_bar_but_known_bars_outlast_a_dark_scene():
    y, x = np.mgrid[-1:1:120j, -1:1:160j]
    spotlit = (view(CAT) * (1 - 3 * (x * x + y * y)).clip(0)[..., None]).astype(np.uint8)
    assert box(spotlit) == (0, 0, 1, 1)
    assert box(lettered(flat(0)[0], "THE END", (8, 40), 34)) == (0, 0, 1, 1)
    finder = BorderFinder()
    letterbox = box(framed(view(CAT), 0, 30), finder)
    assert box(framed(spotlit, 0, 30), finder) == letterbox
