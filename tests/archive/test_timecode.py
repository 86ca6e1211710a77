import pytest

from archive.errors import InvalidInput
from archive.timecode import format_timecode, parse_timecode
from tests.sidecars import make_sidecar, shot

NTSC = "30000/1001"


def video(rate, timecode):
    return make_sidecar("a.mp4", [shot(seconds=700)], rate=rate, timecode=timecode).video


@pytest.mark.parametrize(
    ("rate", "start", "typed", "time_s", "shown"),
    [
        ("25/1", "10:00:00:00", " 10:00:02:05\n", 2.2, "10:00:02:05"),
        ("25/1", "10:00:00:00", "10000205", 2.2, "10:00:02:05"),
        ("25/1", "01:00:00:00", "1.00.02.05", 2.2, "01:00:02:05"),
        ("25/1", None, "\uff10\uff10\uff1a00:02:05", 2.2, "00:00:02:05"),
        ("25/1", None, "00:11:40:00", 700, "00:11:40:00"),
        ("25/1", "23:59:59:00", "00:00:01:00", 2, "00:00:01:00"),
        ("24000/1001", "01:00:00:00", "01:00:10:00", 10.01, "01:00:10:00"),
        (NTSC, "00:00:00;00", "00:01:00:02", 60.06, "00:01:00;02"),
        (NTSC, "00:00:00;00", "00;10;00;00", 599.9994, "00:10:00;00"),
        (NTSC, "00:00:00:00", "00:01:00;00", 60.06, "00:01:00:00"),
        (NTSC, "23:59:59;00", "00:00:00;00", 1.001, "00:00:00;00"),
    ],
)
def test_a_typed_timecode_gives_its_frames_time(rate, start, typed, time_s, shown):
    assert parse_timecode(video(rate, start), typed) == time_s
    assert format_timecode(video(rate, start), time_s) == shown


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "such as 01:00:00;00"),
        ("1:02", "such as"),
        ("01:00:00;30", "higher than in 23:59:59;29"),
        ("01:01:00;01", "begins at 01:01:00;02"),
        ("00:59:59;29", "runs from 01:00:00;00 to 01:11:39;"),
        ("02:00:00;00", "outside this video"),
    ],
)
def test_a_timecode_that_names_no_frame_is_explained(typed, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_timecode(video(NTSC, "01:00:00;00"), typed)
