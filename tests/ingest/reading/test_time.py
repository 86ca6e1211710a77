from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.reading.clock import Clock
from tests.ingest.films import CAT, read, take, write

STEADY = [n / 25 for n in range(50)]


def place(stamps_s, may_jump=True):
    clock = Clock(0.04, may_jump)
    return [clock.place(stamp, following, None) for stamp, following in pairwise([*stamps_s, None])], clock


def transport_stream(path, offset_s, frames=25):
    times_s = [offset_s + n / 25 for n in range(frames)]
    return write(path, take(CAT, frames), times_s=times_s, options={"bf": "2"}).read_bytes()


@pytest.mark.parametrize(
    "stamps_s",
    [
        [7.0, 7.04, 7.08, 7.12, 7.16],
        [-0.08, -0.04, 0, 0.04, 0.08],
        [None] * 5,
        [0] * 5,
        [None, None, 5.0, 5.04, 5.08],
        [0, 0.04, None, 0.12, 0.16],
        [0, 0.04, 0.04, 0.12, 0.16],
        [0, 0.04, 3.0, 0.12, 0.16],
        [0, 0.04, 9000, 0.12, 0.16],
        [5, 5.04, 0, 5.12, 5.16],
        [5, 5.04, 0, 0.04, 0.08],
        [0, 0.04, 600, 600.04, 600.08],
    ],
)
def test_broken_stamps_give_steady_times(stamps_s):
    assert place(stamps_s)[0] == pytest.approx(STEADY[:5])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.none() | st.floats(-100, 100) | st.sampled_from(STEADY), min_size=1), st.booleans())
def test_times_start_at_zero_and_rise_whatever_the_stamps(stamps_s, may_jump):
    times_s, clock = place(stamps_s, may_jump)
    assert times_s[0] == 0
    assert all(earlier < later for earlier, later in pairwise([*times_s, clock.end_s]))
    assert clock.rate([]) > 0


@pytest.mark.parametrize(("first_s", "second_s"), [(500, 3), (3, 500), (3, 3.5)])
def test_joined_recordings_run_on(tmp_path, first_s, second_s):
    joined = tmp_path / "joined.ts"
    joined.write_bytes(transport_stream(tmp_path / "a.ts", first_s) + transport_stream(tmp_path / "b.ts", second_s))
    times_s, facts, warnings = read(joined)
    assert times_s == pytest.approx(STEADY)
    assert facts.complete
    assert "clock restarts or jumps once, at 1.00 s" in warnings[0]


def test_joined_recordings_with_different_pids(tmp_path):
    parts = [
        write(tmp_path / f"{pid}.ts", take(CAT, 25), container_options={"mpegts_start_pid": pid})
        for pid in ("256", "300")
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert read(tmp_path / "joined.ts")[0] == pytest.approx(STEADY)


def test_the_33_bit_clock_wraps(tmp_path):
    transport_stream(tmp_path / "a.ts", round(2**33 / 90_000) - 1, frames=50)
    times_s, facts, _ = read(tmp_path / "a.ts")
    assert times_s == pytest.approx(STEADY)
    assert facts.complete


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4"])
def test_a_held_picture_keeps_its_length(tmp_path, name):
    stamps_s = STEADY[:10] + [60 + time_s for time_s in STEADY[:10]]
    times_s, facts, warnings = read(write(tmp_path / name, take(CAT, 20), times_s=stamps_s))
    assert times_s == pytest.approx(stamps_s)
    assert (facts.complete, facts.frame_rate, warnings) == (True, "25/1", [])


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.flv", "a.nut"])
def test_a_late_start(tmp_path, name):
    times_s, facts, _ = read(write(tmp_path / name, take(CAT, 50), times_s=[100 + time_s for time_s in STEADY]))
    assert times_s == pytest.approx(STEADY)
    assert (facts.duration_s, facts.complete) == (pytest.approx(2), True)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.h264", "libx264"),
        ("a.avi", "libx264"),
        ("a.avi", "mpeg4"),
        ("a.asf", "mpeg4"),
        ("a.m2v", "mpeg2video"),
        ("a.mpg", "mpeg2video"),
        ("a.mkv", "libx264"),
        ("a.mov", "libx264"),
    ],
)
def test_reordered_frames_with_or_without_timestamps(tmp_path, name, codec):
    rate = Fraction(30000, 1001)
    times_s, facts, warnings = read(write(tmp_path / name, take(CAT, 50), rate, codec, options={"bf": "2"}))
    assert times_s == pytest.approx([float(n / rate) for n in range(50)], abs=0.002)
    assert facts.duration_s == pytest.approx(float(50 / rate), abs=0.002)
    assert (facts.frame_rate, facts.variable_frame_rate, warnings) == ("30000/1001", False, [])


@pytest.mark.parametrize("timecode", ["01:02:03:04", "00:59:58;02"])
@pytest.mark.parametrize("name", ["a.mov", "a.mxf", "a.mkv", "a.ts"])
def test_start_timecode(tmp_path, name, timecode):
    def label(container, stream):
        container.metadata["timecode"] = timecode

    in_codec = {"gop_timecode": timecode} if name == "a.ts" else {}
    path = write(tmp_path / name, take(CAT, 5), Fraction(30000, 1001), "mpeg2video", prepare=label, options=in_codec)
    assert read(path)[1].start_timecode == timecode
