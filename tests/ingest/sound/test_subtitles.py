import pytest

from ingest.sound.subtitles import read_subtitles
from tests.ingest.sound.recordings import PICTURE, ffmpeg
from tests.needs import shared

ASS = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:00.50,0:00:01.00,Default,Ann,0,0,0,,{\an8\i1}Well,{\i0} well,\Nwell{a typesetter's note}\hnow
Dialogue: 1,0:00:00.50,0:00:01.50,Default,Ann,0,0,0,,{\bord3}Well, well, well now
Dialogue: 0,0:00:02.00,0:00:03.00,Default,,0,0,0,,{\p1}m 0 0 l 100 0 100 100{\p0}
"""


def srt(*texts):
    return "".join(f"{n + 1}\n00:00:0{n},500 --> 00:00:0{n + 1},000\n{text}\n\n" for n, text in enumerate(texts))


def subtitled(path, *tracks, options="-c:s copy"):
    inputs = []
    for number, track in enumerate(tracks):
        (file := path.with_suffix(f".{number}.txt")).write_bytes(track if isinstance(track, bytes) else track.encode())
        inputs.append(f"-i {file}")
    maps = " ".join(f"-map {number}" for number in range(len(tracks) + 1))
    return ffmpeg(f"{PICTURE.format(5)} {' '.join(inputs)} {maps} -c:v mpeg4 {options}", path)


def read(path, language=None, duration_s=5):
    lines, warnings = read_subtitles(path, duration_s, language, lambda _: None)
    return [(round(line.start_s, 2), round(line.end_s, 2), line.text, line.language) for line in lines], warnings


def texts(path, language=None):
    return [line[2] for line in read(path, language)[0]]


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


def test_a_full_track_beats_a_short_default_one(tmp_path):
    path = subtitled(tmp_path / "a.mkv", srt("Paris"), srt(*"abcd"), options="-c:s copy -disposition:s:0 default")
    assert texts(path) == list("abcd")


def test_a_few_lines_in_an_hour_are_no_transcript(tmp_path):
    assert read(subtitled(tmp_path / "a.mkv", srt("Paris", "1944")), duration_s=3600) == ([], [])


def test_the_set_language_chooses_the_track(tmp_path):
    options = "-c:s copy -metadata:s:s:0 language=eng -metadata:s:s:1 language=fre"
    path = subtitled(tmp_path / "a.mkv", srt("Hello"), srt("Salut"), options=options)
    assert [texts(path, language) for language in (None, "fr", "de")] == [["Hello"], ["Salut"], []]


def test_a_drones_log_is_no_transcript(tmp_path):
    assert texts(subtitled(tmp_path / "a.mkv", srt(*(f"ISO 100, GPS (8.541{n}, 47.3769)" for n in range(4))))) == []


def test_a_track_that_is_not_utf8_is_refused_with_a_warning(tmp_path):
    lines, warnings = read(subtitled(tmp_path / "a.mkv", srt("Café crème", "Tea").encode("cp1252")))
    assert lines == []
    assert "not UTF-8" in warnings[0]


def test_real_captions():
    lines, _ = read(shared("data/video/edited/nasa_webb_cleanroom.mp4"), duration_s=13)
    assert lines[1] == (4.26, 8.35, "space telescope in one of the largest cleanrooms in the world", "en")
