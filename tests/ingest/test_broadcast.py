"""The picture facts of the shared broadcast files."""

import json

import numpy as np
import pytest
from PIL import Image

from archive.sidecar import Video
from archive.timecode import FrameClock
from ingest.video import ingest_video
from tests import needs
from tests.ingest.films import assert_tiles

FOLDER = "data/video/broadcast"
FILES = ["late_subpicture.vob", "imx_vbi.mxf", "soft_telecine.vob", "tc_half_rate.mov", "vhs_snow.mp4"]


@pytest.mark.parametrize("name", FILES)
def test_broadcast_file(name, tmp_path):
    folder = needs.shared(FOLDER)
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))["files"][name]
    result = ingest_video(folder / name, tmp_path)
    facts, shots = result.facts, result.shots
    clock = FrameClock.smpte(Video.model_validate(facts, from_attributes=True))
    found = {
        "cuts_s": pytest.approx([shot.start_s for shot in shots if shot.transition == "cut"], abs=0.001),
        "duration_s": pytest.approx(facts.duration_s, abs=0.001),
        "frames": facts.frame_count,
        "frame_rate": facts.frame_rate,
        "size": [facts.width, facts.height],
        "timecode_in": [clock.timecode(start) for start, _ in clock.frames(shots)],
    }

    assert_tiles(result)
    assert (facts.complete, facts.variable_frame_rate, result.warnings) == (True, False, ())
    assert len(shots) == len(expected["cuts_s"]) + 1
    for fact in found.keys() & expected.keys():
        assert found[fact] == expected[fact], fact
    blank_s = [time_s for shot in shots if shot.keyframes[0].blank for time_s in (shot.start_s, shot.end_s)]
    assert blank_s == expected.get("no_caption_s", [])
    assert facts.subtitle_tracks == (name == "late_subpicture.vob")
    for shot in shots:
        (keyframe,) = shot.keyframes
        image = Image.open(keyframe.path)
        assert image.size == (facts.width, facts.height)
        assert np.asarray(image)[:8].mean() > 8 or name != "imx_vbi.mxf"  # the blanking lines are black
