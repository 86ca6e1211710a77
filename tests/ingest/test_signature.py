"""A shot's signature shows its picture over time, as displayed and inside the bars, in a bounded size."""

import io

import numpy as np
import pytest
from PIL import Image

from ingest.motion.estimation import MotionFrame
from ingest.reading.picture import Orientation
from ingest.signature import MAX_SAMPLES, SAMPLE_SIZE, SignatureRecorder
from tests.ingest.films import CAT, ROCKET, difference, flat, ingest, take


def record(frames, rate=25, box=(0, 0, 1, 1), **orientation):
    """Return the signature of RGB frames."""
    recorder = SignatureRecorder()
    for number, frame in enumerate(frames):
        recorder.add(MotionFrame(number, number / rate, frame[..., 1], 1, Orientation(**orientation)))
    return recorder.finish(box)


def samples(signature):
    return np.asarray(Image.open(io.BytesIO(signature.png))).reshape(-1, SAMPLE_SIZE, SAMPLE_SIZE)


def test_each_shot_has_its_own_unless_it_is_blank_or_very_short(tmp_path):
    cat, rocket = take(CAT, 30), take(ROCKET, 30)
    letterboxed = [np.pad(frame, ((24, 24), (0, 0), (0, 0))) for frame in cat + rocket + cat[:12] + flat(0, 30)]
    first, second, short, black = (shot.signature for shot in ingest(tmp_path, letterboxed).shots)
    assert difference(samples(first), samples(record(cat))) < 4
    assert difference(samples(second), samples(record(rocket))) < 4
    assert short is black is None


@pytest.mark.parametrize("rate", [1, 24, 50])
def test_samples_follow_time_and_not_frames(rate):
    signature = record(flat(40, rate) + flat(200, rate + 1), rate)
    assert samples(signature)[:, 0, 0].tolist() == [40] * 8 + [200] * 8
    assert signature.step_s == 1 / 8


def test_a_long_shot_takes_longer_steps():
    signature = record(flat(40) + flat(200, 2), rate=1 / 1800)
    levels = samples(signature)[:, 0, 0]
    assert len(levels) <= MAX_SAMPLES
    assert np.sum(levels < 120) * signature.step_s == pytest.approx(1800, abs=signature.step_s)
    assert len(levels) * signature.step_s == pytest.approx(3600, abs=signature.step_s)


def test_a_rotated_file_has_the_signature_of_its_upright_copy():
    frames = take(CAT, 25)
    turned = record([np.rot90(frame) for frame in frames], clockwise_deg=90)
    assert difference(samples(turned), samples(record(frames))) < 1
