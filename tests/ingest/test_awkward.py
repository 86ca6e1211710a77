import json

import numpy as np
import pytest
from PIL import Image

from ingest.errors import UnreadableVideo
from ingest.video import ingest_video
from tests import needs
from tests.ingest.films import assert_tiles, difference

FOLDER = "data/video/awkward"
_ANSWERS = needs.SHARED / FOLDER / "expected.json"
EXPECTED = json.loads(_ANSWERS.read_text(encoding="utf-8"))["files"] if _ANSWERS.exists() else {"absent": {}}
CAUSES = {"audio_with_cover.mp3": "only audio", "truncated_no_index.mp4": "index .* is missing"}
TIMECODES = {"broadcast.mxf": "10:00:00:00", "prores_4audio.mov": "01:00:00:00", "control.mp4": None}


@pytest.mark.parametrize("name", EXPECTED)
def test_awkward_file(name, tmp_path):
    folder, expected = needs.shared(FOLDER), EXPECTED[name]
    if expected["outcome"] == "reject":
        with pytest.raises(UnreadableVideo, match=CAUSES[name]):
            ingest_video(folder / name, tmp_path)
        return
    result = ingest_video(folder / name, tmp_path)
    facts = result.facts

    assert_tiles(result)
    assert [shot.start_s for shot in result.shots[1:]] == pytest.approx(expected["cuts_s"], abs=0.02)
    assert {shot.transition for shot in result.shots[1:]} == {"cut"}
    assert (facts.width, facts.height) == (expected["display_width"], expected["display_height"])
    assert facts.rotation_deg == expected["rotate_clockwise_deg"]
    assert facts.frame_rate == "25/1"
    assert facts.interlaced == expected.get("interlaced", False)
    assert bool(facts.hdr) == expected.get("hdr", False)
    assert facts.start_timecode == TIMECODES.get(name, facts.start_timecode)
    assert facts.complete == (expected["outcome"] == "ok")
    if facts.complete:
        assert (facts.duration_s, facts.frame_count) == (pytest.approx(expected["duration_s"]), expected["frames"])
    else:
        assert facts.duration_s == pytest.approx(expected["duration_s"], abs=0.15)
        assert "ends early" in result.warnings[0]

    for shot, number in zip(result.shots, expected["shots"], strict=True):
        (keyframe,) = shot.keyframes
        image, still = Image.open(keyframe.path), Image.open(folder / "ref" / f"{expected['ref']}_{number}.jpg")
        assert image.width / image.height == pytest.approx(facts.width / facts.height, rel=0.01)
        assert keyframe.picture_box == pytest.approx((0, 0, 1, 1), abs=0.03)  # one shot has thin black sides
        assert (keyframe.blank, shot.kind) == (False, "picture")
        image, still = (np.array(picture.resize((8, 8), Image.Resampling.BOX)) for picture in (image, still))
        assert difference(image, still) < 12
        assert difference(image, still) < min(difference(image[::-1], still), difference(image[:, ::-1], still))
