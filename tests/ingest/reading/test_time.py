from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.reading.clock import Clock
from ingest.video import ingest_video
from tests.ingest.films import CAT, COFFEE, ffmpeg, flat, read, take, view, write

STEADY = [n / 25 for n in range(50)]


def place(stamps_s, may_jump=True):
    clock = Clock(0.04, may_jump)
    return [clock.place(stamp, following, None) for stamp, following in pairwise([*stamps_s, None])], clock


def with_sound(path, stamps_s, sound_s, offset_s=0):
    """Half of the frames are one shot and half another."""
    frames = take(CAT, len(stamps_s) // 2) + take(COFFEE, len(stamps_s) // 2)
    silent = write(path.with_suffix(".mkv"), frames, times_s=stamps_s)
    picture = ["-c:v", "mpeg2video", "-fps_mode", "passthrough"] if path.suffix == ".vob" else ["-c:v", "copy"]
    sound = ["-f", "lavfi", "-i", f"sine=d={sound_s}:r=32000", "-c:a", "mp2", "-b:a", "32k"]
    return ffmpeg("-i", silent, *sound, *picture, "-output_ts_offset", offset_s, path)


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


@pytest.mark.parametrize("leap_s", [4, 22, -22])
def test_joined_recordings_with_sound_are_complete(tmp_path, leap_s):
    parts = [with_sound(tmp_path / f"{start_s}.ts", STEADY, 2, start_s) for start_s in (100, 102 + leap_s)]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    _, facts, warnings = read(tmp_path / "joined.ts")
    assert facts.duration_s == pytest.approx(8 if leap_s == 4 else 4, abs=0.05)
    assert facts.complete or leap_s == 4, warnings  # a short leap can't be told from lost packets


@pytest.mark.parametrize(("name", "resumes_s"), [("a.ts", 25), ("a.ts", 7), ("a.vob", 25)])
def test_the_picture_drops_out_while_the_sound_goes_on(tmp_path, name, resumes_s):
    stamps_s = STEADY + [resumes_s + time_s for time_s in STEADY]
    result = ingest_video(with_sound(tmp_path / name, stamps_s, resumes_s + 2), tmp_path)
    assert [shot.start_s for shot in result.shots] == pytest.approx([0, resumes_s])
    assert (result.facts.duration_s, result.facts.complete) == (pytest.approx(resumes_s + 2), False)
    assert result.warnings == ("the picture is damaged or missing in 1 place, first near 2.00 s",)


@pytest.mark.parametrize("pictures", [[view(CAT), view(COFFEE)], flat((255, 0, 0)) + flat((0, 0, 255))])
def test_theora_holds_a_still_picture_to_the_end(tmp_path, pictures):
    slides = write(tmp_path / "a.mkv", [picture for picture in pictures for _ in range(100)], 5, "ffv1")
    # With longer pages FFmpeg never writes the last one, if it holds only repeats.
    path = ffmpeg("-i", slides, "-c:v", "libtheora", "-g", 250, "-page_duration", 1, tmp_path / "a.ogv")
    result = ingest_video(path, tmp_path)
    assert [(shot.start_s, shot.end_s) for shot in result.shots] == [(0, 20), (20, 40)]
    assert (result.facts.frame_count, result.facts.frame_rate, result.warnings) == (200, "5/1", ())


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
