import random

import pytest

from ingest.errors import UnreadableVideo
from ingest.video import ingest_video
from tests.ingest.films import CAT, COFFEE, assert_tiles, read, take, write

KINDS = {
    "a.mp4": {"container_options": {"movflags": "faststart"}},
    "a.mkv": {},
    "a.flv": {},
    "a.ts": {},
    "a.avi": {"codec": "mpeg4"},
    "a.wmv": {"codec": "wmv2"},
    "a.mxf": {"codec": "mpeg2video"},
    "a.mpg": {"codec": "mpeg2video"},
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder, frames = tmp_path_factory.mktemp("whole"), take(CAT, 50) + take(COFFEE, 50)
    return {name: write(folder / name, frames, **how).read_bytes() for name, how in KINDS.items()}


def saved(folder, content):
    (folder / "video").write_bytes(content)
    return folder / "video"


@pytest.mark.parametrize("name", KINDS)
def test_an_undamaged_file_is_complete(whole, tmp_path, name):
    _, facts, warnings = read(saved(tmp_path, whole[name]))
    assert (facts.complete, facts.frame_count, facts.duration_s, warnings) == (True, 100, 4, [])


@pytest.mark.parametrize("name", [name for name in KINDS if name not in ("a.ts", "a.mpg")])  # these state no length
def test_a_file_cut_short(whole, tmp_path, name):
    _, facts, warnings = read(saved(tmp_path, whole[name][: len(whole[name]) * 6 // 10]))
    assert not facts.complete
    assert 1.5 < facts.duration_s < 3.5
    assert ("damaged or missing" if name == "a.wmv" else "ends early") in warnings[0]


@pytest.mark.parametrize("name", KINDS)
def test_a_hole_loses_only_its_own_frames(whole, tmp_path, name):
    content = bytearray(whole[name])
    start, length = len(content) * 3 // 10, len(content) // 10
    content[start : start + length] = bytes(length)
    _, facts, warnings = read(saved(tmp_path, content))
    assert not facts.complete
    assert facts.duration_s == pytest.approx(4, abs=0.05)
    assert "damaged or missing" in warnings[0]


def test_a_broadcast_recorded_from_between_keyframes_is_complete(whole, tmp_path):
    times_s, facts, _ = read(saved(tmp_path, whole["a.ts"][188 * 60 :]))
    assert (times_s[0], facts.complete) == (0, True)
    assert 50 < facts.frame_count < 100


@pytest.mark.parametrize("seed", range(16))
def test_scrambled_bytes_give_shots_or_a_cause(whole, tmp_path, seed):
    rng = random.Random(seed)
    content = bytearray(whole[list(KINDS)[seed % len(KINDS)]])
    for _ in range(60):
        content[int(rng.random() ** 2 * len(content))] = rng.randrange(256)
    try:
        result = ingest_video(saved(tmp_path, content), tmp_path / "keyframes")
    except UnreadableVideo as refusal:
        cause = str(refusal)
        assert cause.startswith(("the ", "no ", "frames "))
    else:
        assert_tiles(result)
