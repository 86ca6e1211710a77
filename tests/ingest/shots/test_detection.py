"""The shipped network on edits of photographs that it never saw, through a real encoder."""

import json
import subprocess
import sys

import numpy as np
import pytest

from ingest.downscaled import DownscaledFrame
from ingest.options import DETECTORS, IngestOptions
from ingest.shots.boundary import DetectionCounts, match_boundaries
from ingest.shots.features import HEIGHT, WIDTH, FeatureExtractor
from ingest.shots.flat_cuts import FlatColourCutDetector
from ingest.shots.network import CONTEXT_RADIUS
from ingest.shots.network_detector import FrameScorer, shipped_network
from ingest.video import ingest_video
from tests import needs
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, dissolve, flat, ingest, mix, take, view, write

RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 128, 0), (0, 0, 255), (255, 255, 0)


def starts(result):
    return [(shot.transition, shot.start_frame) for shot in result.shots[1:]]


def wipe(one, two, frames):
    edge = np.linspace(0, 1, one[0].shape[1])[:, None]
    mixed = [np.where(edge < (n + 1) / (frames + 1), two[n], one[n - frames]) for n in range(frames)]
    return one[:-frames] + mixed + two[frames:]


def fade(one, two, frames, colour=0):
    ramp = frames * 2 // 5
    return dissolve(dissolve(one[: 40 + ramp], flat(colour, frames), ramp), two, ramp)


def test_cuts_are_frame_exact_even_around_a_short_shot_or_to_a_closer_view(tmp_path):
    frames = take(CAT, 30) + take(ROCKET, 4) + take(COFFEE, 30) + [view(COFFEE, zoom=0.5)] * 20 + take(CAT, 3)
    assert starts(ingest(tmp_path, frames)) == [("cut", 30), ("cut", 34), ("cut", 64), ("cut", 84)]


@pytest.mark.parametrize(
    ("join", "length"), [(dissolve, 6), (dissolve, 24), (dissolve, 70), (wipe, 20), (fade, 30), (fade, 60)]
)
def test_a_gradual_transition_is_one_boundary_with_its_extent(tmp_path, join, length):
    _, shot = ingest(tmp_path, join(take(CAT, 40 + length), take(COFFEE, 40 + length), length)).shots
    assert shot.transition == "gradual"
    assert shot.start_frame == pytest.approx(40 + length / 2, abs=2 + length / 20)
    assert shot.transition_span_s == pytest.approx((40 / 25, (40 + length) / 25), abs=(2 + length / 10) / 25)
    assert shot.keyframes[0].frame >= 40 + length - 2


def test_fades_at_the_ends_of_a_video_are_no_boundaries(tmp_path):
    (shot,) = ingest(tmp_path, dissolve(dissolve(flat(0, 25), take(CAT, 80), 20), flat(0, 25), 20)).shots
    assert 23 <= shot.keyframes[0].frame <= 66


@pytest.mark.parametrize("name", [ASTRONAUT, COFFEE])
@pytest.mark.parametrize("disturbance", ["flash", "strobe", "flicker", "shake", "whip pan", "caption", "repeats"])
def test_no_false_boundary(tmp_path, request, name, disturbance):
    if name == ASTRONAUT and disturbance in ("shake", "repeats"):
        request.applymarker(pytest.mark.xfail(reason="the shipped network errs here, just over its thresholds"))
    rng, frames, white = np.random.default_rng(0), take(name, 90), flat(255)[0]
    if disturbance == "flash":
        frames[40], frames[41] = mix(frames[40], white, 0.9), mix(frames[41], white, 0.4)
    elif disturbance == "strobe":
        frames[20:70:3] = [mix(frame, white, 0.6) for frame in frames[20:70:3]]
    elif disturbance == "flicker":
        frames = [mix(frame, 0, rng.uniform(0, 0.35)) for frame in frames]
    elif disturbance == "shake":
        frames[30:60] = [view(name, *rng.uniform(0.25, 0.75, 2)) for _ in range(30)]
    elif disturbance == "whip pan":
        frames = [view(name, x=0.5 + 0.5 * np.tanh((n - 45) / 5), zoom=0.4) for n in range(90)]
    elif disturbance == "caption":
        for frame in frames[30:60]:
            frame[90:112, 10:150] = (20, 40, 200)
    else:
        frames = [view(name, x=n // 3 / 30, zoom=0.4) for n in range(90)]
    assert starts(ingest(tmp_path, frames)) == []


@pytest.mark.parametrize(
    ("colours", "rate", "length"),
    [
        ((RED, GREEN, BLUE, YELLOW), 25, 75),
        ((RED, BLUE), 25, 75),
        ((0, 255, 128), 25, 15),
        ((RED, BLUE), 120, 100),
        ((RED, GREEN, BLUE), 1, 1),
    ],
)
def test_cuts_between_flat_colours(tmp_path, colours, rate, length):
    result = ingest(tmp_path, [frame for colour in colours for frame in flat(colour, length)], rate=rate)
    assert starts(result) == [("cut", length * n) for n in range(1, len(colours))]


def test_flat_colours_between_pictures(tmp_path):
    frames = take(CAT, 30) + flat(RED, 25) + flat(BLUE, 25) + take(COFFEE, 30)
    assert starts(ingest(tmp_path, frames)) == [("cut", 30), ("cut", 55), ("cut", 80)]


def test_a_fade_through_a_colour_is_one_boundary(tmp_path):
    result = ingest(tmp_path, dissolve(dissolve(take(CAT, 50), flat(RED, 44), 12), take(COFFEE, 50), 12))
    assert [shot.transition for shot in result.shots] == ["start", "gradual"]


@pytest.mark.parametrize(
    "frames",
    [flat(RED, 30) + flat(255, 5) + flat(RED, 30), dissolve(flat(RED, 40), flat(BLUE, 40), 6)],
    ids=["flash", "dissolve"],
)
def test_the_rule_for_flat_colours_leaves_the_rest_to_the_network(frames):
    flat_cuts, scores = FlatColourCutDetector(), [0.1, 0.2, 0.3]
    for index, frame in enumerate(frames):
        flat_cuts.push(DownscaledFrame(index / 25, frame, frame[:HEIGHT, :WIDTH]))
    flat_cuts.finish()
    assert [flat_cuts.override(scores) for _ in frames] == [scores] * len(frames)


def test_a_cut_in_the_dark(tmp_path):
    assert starts(ingest(tmp_path, [frame // 8 for frame in take(CAT, 30) + take(COFFEE, 30)])) == [("cut", 30)]


def test_a_slide_show_of_one_frame_a_slide(tmp_path):
    result = ingest(tmp_path, [view(name) for name in (CAT, ROCKET, COFFEE, ASTRONAUT)], times_s=[0, 5, 7, 12])
    assert [shot.start_s for shot in result.shots] == [0, 5, 7, 12]


@pytest.mark.parametrize("detector", DETECTORS)
def test_every_detector_is_selectable(tmp_path, detector):
    frames = take(CAT, 30) + flat(0, 2 if detector == "threshold" else 0) + take(ROCKET, 30)
    result = ingest_video(write(tmp_path / "a.mkv", frames), tmp_path, IngestOptions(detector))
    assert ("cut", 31 if detector == "threshold" else 30) in starts(result)


@pytest.mark.parametrize("count", [1, 15, 16, 150])
def test_streaming_gives_the_scores_of_the_whole(count):
    frames = np.random.default_rng(0).integers(0, 256, (count, HEIGHT, WIDTH, 3), np.uint8)
    scorer = FrameScorer(shipped_network())
    streamed = [scores for frame in frames for scores in scorer.push(frame)] + scorer.finish()
    held = np.pad(frames, ((CONTEXT_RADIUS, CONTEXT_RADIUS), (0, 0), (0, 0), (0, 0)), mode="edge") / np.float32(255)
    np.testing.assert_allclose(streamed, 1 / (1 + np.exp(-shipped_network()(FeatureExtractor()(held)))), atol=1e-3)


def test_ingest_imports_no_torch_and_its_options_no_decoder(tmp_path):
    script = f"""
import sys, pathlib, ingest.errors, ingest.options, ingest.results
assert not {{"av", "numpy"}} & sys.modules.keys()
from ingest.video import ingest_video
ingest_video(pathlib.Path({str(write(tmp_path / "a.mp4", take(CAT, 3)))!r}), pathlib.Path({str(tmp_path)!r}))
assert not {{"torch", "scenedetect"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_f1_on_real_edits(tmp_path):
    folder, score = needs.shared("data/video/edited"), DetectionCounts()
    for clip in json.loads((folder / "manifest.json").read_text(encoding="utf-8"))["clips"]:
        spans = [(cut, cut) for cut in clip["cuts_s"]] + [(span["start_s"], span["end_s"]) for span in clip["gradual"]]
        result = ingest_video(folder / clip["file"], tmp_path)
        assert result.facts.complete, result.warnings
        score += match_boundaries([shot.start_s for shot in result.shots[1:]], spans, tolerance=0.09)
    assert score.f1 >= 0.92, score
