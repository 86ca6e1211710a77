from fractions import Fraction

import av
import pytest

from ingest.sound.subtitles import read_subtitles
from tests.ingest.sound.recordings import PICTURE, ffmpeg, srt
from tests.needs import shared

ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:00.50,0:00:01.00,Default,Ann,0,0,0,,{\an8\i1}Well,{\i0} well,\Nwell{a typesetter's note}\hnow
Dialogue: 1,0:00:00.50,0:00:01.50,Default,Ann,0,0,0,,{\bord3}Well, well, well now
Dialogue: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,{\p1}m 0 0 l 100 0 100 100{\p0}
"""


def subtitled(path, *tracks, options="-c:s copy"):
    inputs = []
    for number, track in enumerate(tracks):
        (file := path.with_suffix(f".{number}.txt")).write_bytes(track if isinstance(track, bytes) else track.encode())
        inputs.append(f"-i {file}")
    maps = " ".join(f"-map {number}" for number in range(len(tracks) + 1))
    return ffmpeg(f"{PICTURE.format(5)} {' '.join(inputs)} {maps} -c:v mpeg4 {options}", path)


def read(path, duration_s=5):
    tracks, warnings = read_subtitles(path, duration_s, lambda: None)
    lines = [line for track in tracks for line in track.lines]
    return [(round(line.start_s, 2), round(line.end_s, 2), line.text, line.language) for line in lines], warnings


def texts(path):
    return [line[2] for line in read(path)[0]]


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "mov_text"), *(("a.mkv", c) for c in ("srt", "ass", "webvtt"))])
def test_each_text_format_gives_plain_timed_lines(tmp_path, name, codec):
    track = srt("<i>Grüße</i>, Welt,\nund 東京", "Fish & chips")
    path = subtitled(tmp_path / name, track, options=f"-c:s {codec} -metadata:s:s language=ger")
    assert read(path) == ([(0.5, 1, "Grüße, Welt, und 東京", "de"), (1.5, 2, "Fish & chips", "de")], [])


def test_markup_drawings_and_repeats_are_removed(tmp_path):
    assert read(subtitled(tmp_path / "a.mkv", ASS))[0] == [(0.5, 1.5, "Well, well, well now", None)]


def test_times_count_from_the_first_frame_and_end_with_the_video(tmp_path):
    path = subtitled(tmp_path / "a.mkv", srt("One", "Two", "Three"), options="-c:s copy -output_ts_offset 60")
    assert read(path, duration_s=1.8)[0] == [(0.5, 1, "One", None), (1.5, 1.8, "Two", None)]


@pytest.mark.parametrize("mark", ["-disposition:s:0 forced", "-metadata:s:s:0 title=Forced"])
def test_a_forced_track_is_no_transcript(tmp_path, mark):
    assert texts(subtitled(tmp_path / "a.mkv", srt("Paris"), options=f"-c:s copy {mark}")) == []


def test_a_few_lines_in_an_hour_are_no_transcript(tmp_path):
    assert read(subtitled(tmp_path / "a.mkv", srt("Paris", "1944")), duration_s=3600) == ([], [])


def test_a_drones_log_is_no_transcript(tmp_path):
    assert texts(subtitled(tmp_path / "a.mkv", srt(*(f"ISO 100, GPS (8.541{n}, 47.3769)" for n in range(4))))) == []


def test_a_track_that_is_not_utf8_is_refused_with_a_warning(tmp_path):
    lines, warnings = read(subtitled(tmp_path / "a.mkv", srt("Café crème", "Tea").encode("cp1252")))
    assert lines == []
    assert "not UTF-8" in warnings[0]


def test_real_captions():
    lines, _ = read(shared("data/video/edited/nasa_webb_cleanroom.mp4"), duration_s=13)
    assert lines[1] == (4.26, 8.35, "space telescope in one of the largest cleanrooms in the world", "en")


def cues(*timed_texts):
    """Return subtitles with a cue for each (start_s, end_s, text)."""
    spans = (f"00:00:{start_s:06.3f} --> 00:00:{end_s:06.3f}".replace(".", ",") for start_s, end_s, _ in timed_texts)
    return "".join(f"{n + 1}\n{span}\n{timed_texts[n][2]}\n\n" for n, span in enumerate(spans))


@pytest.mark.parametrize(
    "track",
    [
        cues((1, 2, "one two"), (2, 3, "one two\nthree four"), (3, 4, "three four\nfive")),
        cues((1, 2, "one two"), (2, 3, "one two\nthree four"), (3, 4, "one two\nthree four\nfive")),
        cues(
            (1, 1.5, "one"),
            (1.5, 2, "one two"),
            (2, 2.5, "one two\nthree"),
            (2.5, 2.9, "one two\nthree four"),
            (2.9, 3, "three four"),
            (3, 4, "three four\nfive"),
        ),
    ],
    ids=["two rows", "three rows", "word by word"],
)
def test_rolling_captions_give_each_line_once(tmp_path, track):
    lines, _ = read(subtitled(tmp_path / "a.mkv", track))
    assert [line[:3] for line in lines] == [(1, 2, "one two"), (2, 3, "three four"), (3, 4, "five")]


def test_a_line_that_is_said_again_after_a_pause_is_kept(tmp_path):
    assert texts(subtitled(tmp_path / "a.mkv", srt("No.", "No.", "No.\nNever."))) == ["No.", "No.", "No. Never."]


POP_ON, ROLL_UP, PAINT_ON = b"\x14\x20", b"\x14\x26", b"\x14\x29"
SHOW, ERASE, NEW_ROW, CLEAR_BUFFER = b"\x14\x2f", b"\x14\x2c", b"\x14\x2d", b"\x14\x2e"
ROW_14, ROW_15 = b"\x14\x50", b"\x14\x70"
CAFE = b"CAFE\x12\x21"  # the accented letter replaces the plain one before it
SECOND_CHANNEL = b"\x1c\x26\x1c\x70HOLA"


def closed_captions(path, script):
    """Write a video with a CEA-608 track that sends each second's bytes from that second on, a pair every frame."""
    with av.open(ffmpeg(f"{PICTURE.format(9)} -c:v mpeg4", path.with_suffix(".mp4"))) as video:
        (scc := path.with_suffix(".scc")).write_text("Scenarist_SCC V1.0\n\n00:00:00:00\t942c\n")
        with av.open(scc) as captions, av.open(path, "w") as output:
            picture = output.add_stream_from_template(video.streams.video[0])
            track = output.add_stream_from_template(captions.streams[0])
            for packet in video.demux():
                if packet.size:
                    packet.stream = picture
                    output.mux(packet)
            for frame in range(9 * 30):
                pair = script.get(frame // 30, b"")[2 * (frame % 30) :][:2].ljust(2, b"\0")
                packet = av.Packet(b"\xfc" + bytes(byte | (byte.bit_count() + 1) % 2 << 7 for byte in pair))
                packet.stream, packet.time_base = track, Fraction(1, 30)
                packet.pts, packet.dts, packet.duration = frame, frame, 1
                output.mux(packet)
    return path


@pytest.mark.parametrize(
    "script",
    [
        {
            0: POP_ON + ROW_14 + b"THE " + ROW_15 + b"BRIDGE",
            1: SHOW + CLEAR_BUFFER + ROW_15 + CAFE,
            3: SHOW + CLEAR_BUFFER + ROW_15 + b"SPRING",
            5: SHOW,
            7: ERASE,
        },
        {
            1: ROLL_UP + NEW_ROW + ROW_15 + b"THE BRIDGE",
            2: SECOND_CHANNEL,
            3: ROLL_UP + NEW_ROW + ROW_15 + CAFE,
            5: ROLL_UP + NEW_ROW + ROW_15 + b"SPRING",
            7: ERASE,
        },
        {1: PAINT_ON + ROW_14 + b"THE BRIDGE", 3: ROW_15 + CAFE, 5: ERASE + ROW_14 + b"SPRING", 7: ERASE},
    ],
    ids=["pop-on", "roll-up", "paint-on"],
)
def test_closed_captions_are_timed_from_when_they_appear(tmp_path, script):
    lines, warnings = read(closed_captions(tmp_path / "a.mov", script), duration_s=9)
    assert ([line[2] for line in lines], warnings) == (["THE BRIDGE", "CAFÉ", "SPRING"], [])
    assert [time_s for line in lines for time_s in line[:2]] == pytest.approx([1, 3, 3, 5, 5, 7], abs=0.15)
