from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ingest.motion import classifier
from ingest.motion.classifier import MotionClassifier
from ingest.motion.estimation import MotionFrame, estimate_movement
from ingest.options import DETECTORS, IngestOptions
from ingest.reading.picture import Orientation
from ingest.video import ingest_video
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, dissolve, flat, ingest, view, write

SMALL = (192, 128)


def move(kind, distance=0.3, frames=40, name=ASTRONAUT, size=SMALL):
    """Return a shot that moves by `distance`, a share of the frame or the log of a zoom."""
    steps = np.linspace(0, distance, frames)
    if kind == "zoom":
        return [view(name, zoom=0.8 * np.exp(-step), size=size) for step in steps]
    x, y = kind == "pan", kind == "tilt"
    return [view(name, x=x * step, y=y * step, zoom=0.5, size=size) for step in steps]


def motion_frame(number, rgb, rate=25):
    return MotionFrame(number, number / rate, np.ascontiguousarray(rgb[..., 1]), 4 / 3, Orientation())


def classify(frames, rate=25):
    motion = MotionClassifier()
    for number, rgb in enumerate(frames):
        motion.add(motion_frame(number, rgb, rate))
    return motion.finish(len(frames) / rate)


def with_overlays(rgb):
    """Add letterbox bars, a logo and a two-line caption."""
    image = Image.fromarray(rgb)
    draw = ImageDraw.Draw(image)
    for box in ((0, 0, 192, 15), (0, 113, 192, 128), (8, 88, 184, 110)):
        draw.rectangle(box, "black")
    draw.text((160, 18), "TV 1")
    draw.text((10, 87), "Storm closes the harbour for a week\nFerries stay in port until Monday", spacing=1)
    return np.array(image)


def as_old_film(frames):
    """Add gate weave, flicker and grain."""
    rng = np.random.default_rng(0)
    woven = (np.roll(rgb, rng.integers(-1, 2, 2), (0, 1)) * rng.uniform(0.75, 1.15) for rgb in frames)
    return [(rgb + rng.normal(0, 6, (*rgb.shape[:2], 1))).clip(0, 255).astype(np.uint8) for rgb in woven]


@pytest.mark.parametrize("kind", ["pan", "tilt", "zoom"])
@pytest.mark.parametrize(("distance", "frames", "rate"), [(0.08, 40, 10), (0.9, 20, 25), (0.3, 60, 60), (0.4, 5, 1)])
def test_slow_and_fast_moves_count_at_any_frame_rate(kind, distance, frames, rate):
    assert classify(move(kind, distance, frames), rate) == kind


@pytest.mark.parametrize("kind", ["static", "pan", "tilt", "zoom"])
def test_overlays_and_film_faults_change_nothing(kind):
    assert classify([with_overlays(rgb) for rgb in as_old_film(move(kind, frames=60))]) == kind


def test_a_pan_there_and_back_is_a_pan():
    assert classify(move("pan") + move("pan")[::-1]) == "pan"


def test_a_zoom_into_a_corner_is_a_zoom():
    assert classify([view(CAT, 0, 0, zoom, SMALL) for zoom in np.linspace(0.9, 0.6, 40)]) == "zoom"


@pytest.mark.parametrize("background", [view(COFFEE, size=SMALL), flat(150, size=SMALL)[0]], ids=["room", "plain"])
def test_a_subject_that_crosses_the_picture_is_no_pan(background):
    frames = [background.copy() for _ in range(60)]
    for number, rgb in enumerate(frames):
        rgb[24:, 2 * number : 2 * number + 56] = view(ASTRONAUT, size=(56, 104))
    assert classify(frames) in (["static"] if background.std() else ["static", None])


def test_short_featureless_and_chaotic_shots_have_no_motion():
    rng = np.random.default_rng(0)
    assert classify(move("pan", frames=6)) is None
    assert classify(flat(90, 40, SMALL)) is None
    assert classify([rng.integers(0, 256, (128, 192, 3), np.uint8) for _ in range(40)]) is None


def test_a_held_frame_is_static():
    assert classify([view(CAT, size=SMALL)], rate=0.2) == "static"


def test_a_long_shot_is_measured_in_few_steps_and_its_drift_is_no_move(monkeypatch):
    spans = []

    def estimate(before, after, expected):
        spans.append(after.number - before.number)
        return estimate_movement(before, after, expected)

    monkeypatch.setattr(classifier, "estimate_movement", estimate)
    assert classify(move("pan", 0.4, frames=600), rate=2) == "static"
    assert np.median(spans) == 3


@pytest.mark.parametrize(
    ("orientation", "shift"),
    [(Orientation(), -1), (Orientation(True), 1), (Orientation(False, 90), -1j), (Orientation(True, 270), -1j)],
)
def test_a_shift_is_measured_as_displayed(orientation, shift):
    before, after = (replace(motion_frame(0, rgb), orientation=orientation) for rgb in move("pan", 0.05, 2))
    movement = estimate_movement(before, after)
    assert complex(movement.x, movement.y) == pytest.approx(0.05 * (4 / 3) ** 0.5 * shift, abs=0.003)


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    frames = move("pan", name=CAT) + move("static") + move("tilt", name=COFFEE) + move("zoom")
    return write(tmp_path_factory.mktemp("motion") / "programme.mp4", frames, rate=30)


@pytest.mark.parametrize("options", [IngestOptions(), IngestOptions(every_frame=True), IngestOptions("content")])
def test_each_shot_has_its_own_motion(programme, tmp_path, options):
    shots = ingest_video(programme, tmp_path, options).shots
    assert [shot.motion for shot in shots] == ["pan", "static", "tilt", "zoom"]


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_stored_pan_is_a_tilt_when_shown_sideways(tmp_path, detector):
    path = write(tmp_path / "a.mp4", move("pan", 0.15), prepare=lambda _, stream: stream.set_display_rotation(90))
    assert {shot.motion for shot in ingest_video(path, tmp_path, IngestOptions(detector)).shots} == {"tilt"}


def test_a_dissolve_is_no_move_and_black_has_no_attributes(tmp_path):
    frames = flat(0, 40, SMALL) + dissolve(move("static", frames=60), move("static", frames=60, name=COFFEE), 16)
    shots = ingest(tmp_path, frames).shots
    assert [(shot.motion, shot.colour) for shot in shots] == [(None, None), ("static", "colour"), ("static", "colour")]


def test_a_move_is_followed_across_skipped_frames_that_only_neighbours_could_match(monkeypatch):
    def between_neighbours(before, after, expected):
        movement = estimate_movement(before, after, expected)
        return movement if after.number == before.number + 1 else movement._replace(support=0)

    monkeypatch.setattr(classifier, "estimate_movement", between_neighbours)
    motion = MotionClassifier()
    for number, rgb in enumerate(move("pan")):
        if number % 3 != 2:
            motion.add(motion_frame(number, rgb))
    assert motion.finish(40 / 25) == "pan"
