"""Crops and timecode rates. FFmpeg's muxers can't write these, so each test patches a header that they wrote."""

import io
import random
import re
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from archive.sidecar import Video
from archive.timecode import FrameClock
from ingest.reading.headers import read_track_header
from ingest.video import ingest_video
from tests.ingest.films import CAT, difference, read, take, view, write

NTSC = Fraction(30000, 1001)


def patch(path, pattern, replacement):
    content, count = re.subn(pattern, lambda _: replacement, path.read_bytes(), flags=re.DOTALL)
    assert count
    path.write_bytes(content)
    return path


def patch_mxf(path, tag, value, length=4):
    key = struct.pack(">HH", tag, length)
    return patch(path, re.escape(key) + b"." * length, key + value.to_bytes(length))


def with_margins(left, top, right, bottom):
    """Frames of 160×120 inside margins that flash, as lines of teletext do."""
    margins = ((top, bottom), (left, right), (0, 0))
    return [np.pad(frame, margins, constant_values=255 * (n // 5 % 2)) for n, frame in enumerate(take(CAT, 1) * 15)]


def cropped_mov(folder, left, top, right, bottom):
    path = write(folder / "a.mov", with_margins(left, top, right, bottom), codec="v210", pix_fmt="yuv422p10le")
    return patch(path, b"clap.{32}", b"clap" + struct.pack(">8i", 160, 1, 120, 1, left - right, 2, top - bottom, 2))


def cropped_matroska(folder, *margins):
    def tag_colour(container, stream):
        encoder = stream.codec_context
        encoder.colorspace, encoder.color_primaries, encoder.color_trc, encoder.color_range = 6, 6, 6, 1

    path = write(folder / "a.mkv", with_margins(*margins), prepare=tag_colour)
    content = path.read_bytes()
    start = content.index(b"\x55\xb0", content.index(b"V_MPEG4"))  # the crop takes the place of the Colour element
    length = 3 + content[start + 2] - 0x80
    crop = b"".join(bytes([0x54, side, 0x81, size]) for side, size in zip(b"\xcc\xbb\xdd\xaa", margins, strict=True))
    void = bytes([0xEC, 0x80 + length - len(crop) - 2]).ljust(length - len(crop), b"\0")
    path.write_bytes(content[:start] + crop + void + content[start + length :])
    return path


def cropped_mxf(folder, left, top, right, bottom, fields=1):
    options = {"flags": "+ildct+ilme"} if fields == 2 else {}
    path = write(folder / "a.mxf", with_margins(left, top, right, bottom), codec="mpeg2video", options=options)
    for tag, value in {0x3209: 160, 0x3208: 120 // fields, 0x320A: left, 0x320B: top // fields}.items():
        patch_mxf(path, tag, value)
    return patch_mxf(path, 0x320E, 4 << 32 | 3, length=8)


def cropped_interlaced_mxf(folder, *margins):
    return cropped_mxf(folder, *margins, fields=2)


CROPPED = [cropped_mov, cropped_matroska, cropped_mxf, cropped_interlaced_mxf]


@pytest.mark.parametrize("margins", [(0, 40, 0, 0), (22, 6, 10, 34)])
@pytest.mark.parametrize("make", CROPPED)
def test_the_wrappers_crop_is_applied(tmp_path, make, margins):
    result = ingest_video(make(tmp_path, *margins), tmp_path / "keyframes")
    (shot,) = result.shots
    assert (result.facts.width, result.facts.height, result.facts.frame_count) == (160, 120, 15)
    assert result.facts.duration_s == pytest.approx(0.6)
    assert difference(Image.open(shot.keyframes[0].path), view(CAT, x=0.2)) < 5


@pytest.mark.parametrize("height", [0, 60, 4000], ids=["empty", "one field", "too tall"])
def test_an_impossible_display_rectangle_is_ignored(tmp_path, height):
    facts = read(patch_mxf(write(tmp_path / "a.mxf", take(CAT, 3), codec="mpeg2video"), 0x3208, height))[1]
    assert (facts.width, facts.height) == (160, 120)


@pytest.mark.parametrize("make", CROPPED[:3])
def test_a_scrambled_header_raises_nothing(tmp_path, make):
    path, rng, areas = make(tmp_path, 0, 40, 0, 0), random.Random(0), set()
    content = path.read_bytes()
    start = content.rindex(b"moov") if make is cropped_mov else 0
    with av.open(path) as container:
        for _ in range(200):
            scrambled = bytearray(content[: start + 6000])
            for _ in range(20):
                scrambled[rng.randrange(start, min(len(scrambled), start + 6000))] = rng.choice([0, 1, 0x88, 0xFF])
            areas.add(read_track_header(io.BytesIO(scrambled), container, container.streams.video[0]).display_area)
    assert {None, (0, 40, 160, 120)} <= areas


def with_timecode(path, picture_rate, timecode_rate, start_frame, drop_frame):
    def label(container, stream):
        container.metadata["timecode"] = "00:00:00:00"

    write(path, take(CAT, 3), picture_rate, "mpeg2video", prepare=label)
    base = round(timecode_rate)
    if path.suffix == ".mxf":
        patch_mxf(patch_mxf(path, 0x1501, start_frame, length=8), 0x1502, base, length=2)
        return patch_mxf(path, 0x1503, drop_frame, length=1)
    with av.open(path) as container:
        position = next(container.demux(container.streams.data[0])).pos
    content = bytearray(path.read_bytes())
    content[position : position + 4] = start_frame.to_bytes(4)
    entry = content.index(b"tmcd", content.rindex(b"stsd"))
    struct.pack_into(">IIIB", content, entry + 16, drop_frame, *timecode_rate.as_integer_ratio(), base)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", ["a.mov", "a.mxf"])
@pytest.mark.parametrize(
    ("picture_rate", "timecode_rate", "start_frame", "start", "a_second_later"),
    [
        (50, 25, 3600 * 25 + 20, "01:00:00:40", "01:00:01:40"),
        (25, 50, 3600 * 50 + 20, "01:00:00:10", "01:00:01:10"),
        (25, 25, 20, "00:00:00:20", "00:00:01:20"),
        (2 * NTSC, NTSC, 1800, "00:01:00;04", "00:01:01;04"),
        (2 * NTSC, NTSC, 1770, "00:00:59;00", "00:01:00;04"),
        (NTSC, 2 * NTSC, 3600, "00:01:00;02", "00:01:01;02"),
        (Fraction(24000, 1001), 30, 25, "00:00:00:20", "00:00:01:20"),
    ],
)
def test_a_timecode_track_at_another_rate(
    tmp_path, name, picture_rate, timecode_rate, start_frame, start, a_second_later
):
    facts = read(with_timecode(tmp_path / name, picture_rate, timecode_rate, start_frame, ";" in start))[1]
    clock = FrameClock.smpte(Video.model_validate(facts, from_attributes=True))
    assert facts.start_timecode == start
    assert [clock.timecode(clock.frame_at(time_s)) for time_s in (0, 1)] == [start, a_second_later]
