import struct
import time
from fractions import Fraction

import pytest

from ingest.errors import UnreadableSubtitles
from ingest.sound.subtitle_files import read_subtitle_file
from ingest.sound.subtitle_files.timing import VideoTiming

MINUTE = VideoTiming(60)
SRT = """1
00:00:01,000 --> 00:00:03,500
Guten Abend aus Köln,
schöne Grüße.

2
00:00:04,000 --> 00:00:06,000
Es war das Jahr
1987
"""
LINES = [(1, 3.5, "Guten Abend aus Köln, schöne Grüße."), (4, 6, "Es war das Jahr 1987")]


def read(data, video=MINUTE, language=None):
    return read_subtitle_file(data.encode() if isinstance(data, str) else data, video, language)


def lines(*arguments):
    return [(round(line.start_s, 3), round(line.end_s, 3), line.text) for line in read(*arguments).lines]


def stl(*blocks, start="00000000", rate=25, table=b"00", language=b"08"):
    header = bytearray(b" " * 1024)
    header[:16] = b"850STL%02d.011" % rate + table + language
    header[256:264] = start.encode()
    return bytes(header) + b"".join(blocks)


def block(start, end, text, *, extension=0xFF, comment=False):
    times = [int(part) for timecode in (start, end) for part in timecode.split(":")]
    return struct.pack("<BHBB8BBBB", 0, 0, extension, 0, *times, 20, 2, comment) + text.ljust(112, b"\x8f")


@pytest.mark.parametrize(
    "data",
    [
        SRT,
        SRT.encode("utf-8-sig"),
        SRT.encode("utf-16"),
        SRT.encode("utf-16-le"),
        SRT.replace("\n", "\r\n") + "\x1a",
        SRT.replace("\n", "\r"),
        SRT.replace("\n", "\r\r\n"),
        SRT.replace("\n", "  \n"),
        SRT.replace("\n", "\n\n"),
        SRT.replace("\n\n", "\n"),
        SRT.replace("\n2\n", "\n").removeprefix("1\n").rstrip(),
        SRT.replace("00:00:03,500", "0:0:3.5").replace("00:00:04,000 --> 00:00:06,000", "00:04->00:06"),
        SRT.replace("03,500", "03,500  X1:63 X2:223 Y1:43 Y2:58"),
        SRT.replace("Guten", '{\\an8}<font color="#ff0"><I>Guten</I></font>').replace(",\nsch", ",<br/>sch"),
        "\n".join(reversed((SRT + "\n").split("\n\n"))).replace("1987\n", "1987\n\n"),
    ],
)
def test_subrip_as_people_save_it(data):
    assert lines(data) == LINES
    assert read(data).warnings == []


def test_webvtt_comments_identifiers_and_markup_are_not_speech():
    text = """WEBVTT - News
Language: en-GB

STYLE
::cue { color: red }

intro
00:01.000 --> 00:03.500 align:start
<v Ann>Fish<00:00:01.500><c> &amp;</c><00:00:02.000><c> chips</c> &lt;hot&gt;

NOTE checked
by Ann

an empty cue
00:03.500 --> 00:04.000

the second
00:00:04.000 --> 00:00:06.000
NOTE that a < b and c > d {laughs}, R&notes
"""
    assert lines(text) == [(1, 3.5, "Fish & chips <hot>"), (4, 6, "NOTE that a < b and c > d {laughs}, R&notes")]
    assert (read(text).language, read(text, MINUTE, "cy").lines[0].language) == ("en-GB", "cy")


def test_rolling_captions_give_each_row_once():
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\n \none two\n\n00:02.000 --> 00:03.000\none two\nthree four\n"
    assert lines(text) == [(1, 2, "one two"), (2, 3, "three four")]


@pytest.mark.parametrize(
    ("encoding", "language", "text"),
    [
        ("cp1252", None, "Le café est très bon, déjà à côté."),
        ("cp1251", None, "Добрый вечер, в эфире новости."),
        ("cp1252", "it", "Perché è così."),
        ("cp1252", "en", "It’s a “café” – £5."),
        ("cp1250", "pl", "Zażółć gęślą jaźń."),
        ("cp932", "ja", "こんばんは、ニュースです。"),
    ],
)
def test_an_old_encoding_is_read_and_named(encoding, language, text):
    subtitles = read(f"1\r\n00:00:01,000 --> 00:00:02,000\r\n{text}\r\n".encode(encoding), MINUTE, language)
    assert subtitles.lines[0].text == text
    assert "save it as UTF-8" in subtitles.warnings[0]


@pytest.mark.parametrize("times", ["00:00:04,000 --> 00:0", "00:00:04:12 --> 00:00:06:00", "00:06.0 --> 00:04.0"])
def test_damaged_times_cost_one_cue_and_name_their_line(times):
    text = SRT.replace("00:00:04,000 --> 00:00:06,000", times)
    assert lines(text) == LINES[:1]
    assert read(text).warnings == ["the times in line 7 are damaged, so their text is left out"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "holds no subtitles"),
        ("solid cube\nfacet normal 0 0 1\n", "holds no subtitles"),
        (bytes(range(256)) * 4, "neither text nor EBU STL"),
        (stl()[:500], "cut short"),
        ("a" * 6000, "a line of over 5,000 characters"),
        (SRT + "word\n" * 100, "has over 100 lines"),
        (SRT.replace("00:00:0", "00:20:0"), "begins at 00:20:01, and the video lasts 00:01:00"),
        ("".join(f"00:0{n}.0 --> 00:0{n}.9\nGPS(8.5{n}, 47.37, 19) H 12.5m\n\n" for n in range(5)), "camera's log"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(UnreadableSubtitles, match=cause):
        read(data)


def test_long_runs_of_blank_lines_and_brackets_are_read_quickly():
    started = time.process_time()
    assert lines(SRT + "\n" * 100_000 + ("<a" * 2000 + "\n") * 20)[0] == LINES[0]
    assert time.process_time() - started < 5


def test_subtitles_past_the_end_are_reported():
    assert lines(SRT, VideoTiming(3)) == [(1, 3, LINES[0][2])]
    assert read(SRT, VideoTiming(3)).warnings == ["1 of its 2 subtitles come after the video's end"]


def test_subrip_that_counts_from_the_videos_timecode():
    assert lines(SRT.replace("00:00:0", "10:00:0"), VideoTiming(60, Fraction(25), "10:00:00:00")) == LINES
    assert lines(SRT, VideoTiming(60, Fraction(25), "10:00:00:00")) == LINES


def test_stl_text():
    data = stl(
        block(
            "00:00:01:00", "00:00:03:12", b"\x0d\x0b\x0bAus \x03K\xc8oln,  \x80ja\x81.\x0a\x0a\x8a\x8a\x0d\x0b\x0bGut"
        ),
        block("00:00:02:00", "00:00:09:00", b"check this name", comment=True),
        block("00:00:03:00", "00:00:05:00", b"x" * 110 + b" a", extension=0),
        block("00:00:03:00", "00:00:05:00", b"private", extension=0xFE),
        block("00:00:03:00", "00:00:05:00", b"nd more"),
    )
    assert lines(data) == [(1, 3.48, "Aus Köln, ja. Gut"), (3, 5, "x" * 110 + " and more")]
    assert read(data).language == "de"
    assert read(data[:-5]).warnings == ["it is cut short within a subtitle"]
    russian = stl(block("00:00:01:00", "00:00:02:00", "Привет".encode("iso8859-5")), table=b"01", language=b"56")
    assert lines(russian) == [(1, 2, "Привет")]


@pytest.mark.parametrize(
    ("cue", "programme", "video", "start_s"),
    [
        ("10:00:05:00", "10000000", "10:00:00:00", 5),
        ("10:00:05:00", "10000000", "09:59:30:00", 35),  # the video has its bars and clock
        ("10:00:05:00", "10000000", None, 5),
        ("10:00:05:00", "10000000", "00:00:00:00", 5),  # a proxy that has lost its timecode
        ("10:00:05:00", "        ", "10:00:00:00", 5),
        ("00:00:05:00", "10000000", "10:00:00:00", 5),
        ("00:00:05:00", "00000000", "23:59:50:00", 15),
    ],
)
def test_stl_is_set_against_the_videos_timecode(cue, programme, video, start_s):
    subtitles = read(stl(block(cue, cue[:-2] + "20", b"Hallo"), start=programme), VideoTiming(60, Fraction(25), video))
    assert (subtitles.lines[0].start_s, subtitles.warnings) == (start_s, [])


def test_stl_with_no_known_start_says_what_it_assumes():
    subtitles = read(stl(block("10:00:05:00", "10:00:06:00", b"Hallo")))
    assert subtitles.lines[0].start_s == 5
    assert subtitles.warnings == ["it begins at 10:00:05, so the video is taken to start at 10:00:00"]


def test_stl_leaves_out_the_title_before_the_programme():
    title = block("00:00:00:00", "00:00:00:08", b"Tape 7, translated by Ann")
    assert lines(stl(title, block("10:00:05:00", "10:00:06:00", b"Hallo"), start="10000000")) == [(5, 6, "Hallo")]


@pytest.mark.parametrize(("timecode", "start_s"), [("01:00:00;00", 3000), ("01:00:00:00", 3003)])
def test_stl_follows_drop_frame_and_non_drop_timecode(timecode, start_s):
    data = stl(block("01:50:00:00", "01:50:02:00", b"Hello"), start="01000000", rate=30)
    assert lines(data, VideoTiming(3600, Fraction(30000, 1001), timecode))[0][0] == start_s
