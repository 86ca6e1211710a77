import re
from fractions import Fraction
from itertools import accumulate

import av
import pytest

from ingest.reading.reader import open_video
from tests.ingest.films import CAT, read, take, write

FIELD_S = 1001 / 60_000
FILM, VIDEO = [3, 2] * 24, [2] * 30  # the fields that each frame lasts


def telecined(path, fields, progressive=lambda count: True):
    """MPEG-2 with B-frames, whose headers are patched to repeat fields (ISO 13818-2, 6.2.3.1), in any wrapper."""
    options = {"bf": "2", "flags": "+ildct", "gop_timecode": "01:00:00:25"}
    source = write(
        path.with_name("source.mkv"), take(CAT, len(fields)), Fraction(30000, 1001), "mpeg2video", options=options
    )
    starts = [0, *accumulate(fields)]
    with av.open(source) as plain, av.open(path, "w") as flagged:
        track = flagged.add_stream_from_template(plain.streams.video[0])
        for number, packet in enumerate(packet for packet in plain.demux() if packet.size):
            shown, data = round(packet.pts * packet.time_base / (2 * FIELD_S)), bytearray(bytes(packet))
            flags = re.search(b"\0\0\1\xb5[\x80-\x8f]", data).start() + 7
            data[flags] = data[flags] & 0x7D | (starts[shown] % 2 == 0) << 7 | (fields[shown] == 3) << 1
            data[flags + 1] = data[flags + 1] & 0x7F | progressive(fields[shown]) << 7
            patched = av.Packet(bytes(data))
            patched.stream, patched.time_base, patched.is_keyframe = track, Fraction(1001, 60_000), packet.is_keyframe
            patched.pts, patched.dts = 2 + starts[shown], 2 + starts[number - 1] if number else 0
            patched.duration = fields[shown]
            flagged.mux(patched)
    return path


@pytest.mark.parametrize("name", ["a.vob", "a.ts", "a.mkv", "a.m2v"])
@pytest.mark.parametrize(
    ("fields", "rate", "variable"),
    [
        (FILM, "24000/1001", False),
        ([2, 3] * 24 + [2], "24000/1001", False),
        ([2, 3, 3, 2] * 12, "24000/1001", False),
        ([2, 3, 2, 3, 2] * 20, "25/1", False),
        (VIDEO + FILM, "24000/1001", True),
        (FILM + VIDEO * 2, "30000/1001", True),
        (VIDEO, "30000/1001", False),
    ],
    ids=["3:2", "2:3", "2:3:3:2", "25 fps", "mostly film", "mostly video", "video"],
)
def test_pulldown_gives_the_true_rate_and_times(tmp_path, name, fields, rate, variable):
    times_s, facts, warnings = read(telecined(tmp_path / name, fields))
    assert [*times_s, facts.duration_s] == pytest.approx([n * FIELD_S for n in (0, *accumulate(fields))], abs=0.002)
    assert (facts.frame_rate, facts.variable_frame_rate, warnings) == (rate, variable, [])
    assert facts.start_timecode == {"24000/1001": "01:00:00:20", "25/1": "01:00:00:20"}.get(rate, "01:00:00:25")


def test_film_is_not_deinterlaced_where_only_repeated_frames_are_marked_progressive(tmp_path):
    path = telecined(tmp_path / "a.vob", FILM + VIDEO, progressive=lambda count: count == 3)
    with open_video(path) as reader:
        interlaced = [frame.picture.interlaced for frame in reader]
        assert not reader.facts.interlaced
    assert not any(interlaced[: len(FILM)])
    assert all(interlaced[len(FILM) + 2 :])


def test_a_variable_rate_with_a_few_slow_frames_is_no_pulldown(tmp_path):
    times_s = list(accumulate([1 / 30] * 40 + [1 / 20] * 15 + [1 / 30] * 40))
    facts = read(write(tmp_path / "a.mp4", take(CAT, len(times_s)), rate=30, times_s=times_s))[1]
    assert Fraction(facts.frame_rate) == pytest.approx(len(times_s) / facts.duration_s, rel=0.01)
    assert facts.variable_frame_rate
