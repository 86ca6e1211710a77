import pytest

from archive.stores.base import Entry
from archive.subtitle_names import is_subtitle_file, language_of, match_subtitle_files, may_share_subtitle_files


def match(videos, files):
    matched = match_subtitle_files(videos, [Entry(key, "v", 1, 0) for key in files if is_subtitle_file(key)])
    return {video: [entry.key for entry in entries] for video, entries in matched.items()}


@pytest.mark.parametrize(
    ("name", "language"),
    [
        ("a.srt", None),
        ("a.SRT", None),
        ("a.mp4.srt", None),
        ("a.MP4.Vtt", None),
        ("a.de.srt", "de"),
        ("a.DE.stl", "de"),
        ("a.ger.srt", "de"),
        ("a.German.srt", "de"),
        ("a.mp4.pt_br.vtt", "pt-BR"),
        ("a.zh-Hans.srt", "zh-Hans"),
        ("a.hi.srt", "hi"),
        ("a.en.hi.srt", "en"),
        ("a.en.sdh.srt", "en"),
        ("a.cc.srt", None),
    ],
)
def test_names_that_belong_to_a_video(name, language):
    assert match(["v1.0/a.mp4", "a.mp4"], [f"v1.0/{name}"]) == {"v1.0/a.mp4": [f"v1.0/{name}"]}
    assert language_of("v1.0/a.mp4", f"v1.0/{name}") == language


@pytest.mark.parametrize(
    "name",
    ["ab.srt", "a.old.srt", "a.2.srt", "a.chapters.vtt", "a.en.forced.srt", "a.mov.srt", "a.txt", "._a.srt", ".srt"],
)
def test_names_that_do_not(name):
    assert match(["a.mp4"], [name]) == {}


def test_the_longest_name_wins_and_copies_share():
    assert match(["a.mp4", "a.mxf", "a.de.mp4"], ["a.de.srt", "a.srt", "a.mxf.stl"]) == {
        "a.de.mp4": ["a.de.srt"],
        "a.mp4": ["a.srt"],
        "a.mxf": ["a.mxf.stl", "a.srt"],
    }
    assert language_of("a.de.mp4", "a.de.srt") is None


def test_accents_match_composed_or_not():
    assert match(["cafe\u0301.mp4"], ["caf\xe9.fr.srt"]) == {"cafe\u0301.mp4": ["caf\xe9.fr.srt"]}
    assert language_of("cafe\u0301.mp4", "caf\xe9.fr.srt") == "fr"


def test_two_videos_may_share_subtitle_files_if_one_name_could_fit_both():
    for other in ("a.mov", "a.de.mov", "a.en.sdh.mxf", "a.mp4.mov", "a.MP4.de.mkv"):
        assert may_share_subtitle_files("a.mp4", other)
        assert may_share_subtitle_files(other, "a.mp4")
    assert may_share_subtitle_files("cafe\u0301.mp4", "caf\xe9.fr.mov")
    assert not any(may_share_subtitle_files("a.mp4", other) for other in ("a.old.mp4", "ab.mp4", "news/a.mp4"))
