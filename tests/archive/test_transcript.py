import json

import pytest

from archive.annotated import read_video
from archive.changes import read_changes
from archive.edits import edits_path
from archive.errors import InvalidInput, UnusableObject
from archive.sidecar import Speech
from archive.transcript_edits import LineConflict, correct_line
from tests.sidecars import add_video, edit, folder_archive, shot, spoken, write_sidecar

BEFORE, WRONG, AFTER = "Good evening to you.", "Mister Gorbachoff spoke today.", "And now the weather."
RIGHT = "Mr Gorbachev spoke today."


def cue(text, start_s, end_s, language="en"):
    return Speech(text=text, start_s=start_s, end_s=end_s, language=language, origin="subtitles")


@pytest.fixture
def archive(tmp_path):
    archive = folder_archive(tmp_path)
    add_video(archive, "a.mp4", [shot(speech=text) for text in (BEFORE, WRONG, AFTER)], assets=False)
    return archive


def line_at(archive, time_s):
    return next(line for line in read_video(archive, "a.mp4").transcript if line.start_s <= time_s < line.end_s)


def correct(archive, time_s, text, **options):
    return correct_line(archive, "a.mp4", time_s, text, seen=line_at(archive, time_s).revision, **options)


def hear_again(archive, transcript, **source):
    sidecar = archive.read_sidecar("a.mp4")
    sidecar.transcript, sidecar.source = transcript, sidecar.source.model_copy(update=source)
    write_sidecar(archive, sidecar)


def texts(archive):
    return [line.text for line in read_video(archive, "a.mp4").transcript]


def test_a_correction_lies_over_the_sidecar_until_it_is_cleared(archive):
    stored = archive.read_sidecar("a.mp4")
    (line,) = correct(archive, 3, f" {RIGHT}\n", author="Ann")
    assert (line.start_s, line.end_s, line.text, line.original) == (2, 4, RIGHT, WRONG)
    assert (line.origin, line.correction.author) == ("person", "Ann")
    edit(archive, "a.mp4", 1, note="Another kind of edit keeps it")
    video = read_video(archive, "a.mp4")
    assert ([view.speech for view in video.shots], video.sidecar) == ([BEFORE, RIGHT, AFTER], stored)
    assert "speech" not in video.machine_text(video.shots[1])
    correct(archive, 3, "Second thoughts.")
    assert texts(archive) == [BEFORE, "Second thoughts.", AFTER]
    (line,) = correct(archive, 3, "")
    assert (line.text, line.origin) == (WRONG, "speech")
    assert [change.kind for change in read_changes(archive).changes] == ["edited"] * 4


@pytest.mark.parametrize(
    "transcript",
    [
        [spoken(f"{BEFORE} {WRONG} {AFTER}", 0, 6)],
        [cue(f"{BEFORE} {WRONG} {AFTER}", 0, 6)],
        [spoken(f"{BEFORE} Mister", 0, 2.5), spoken("Gorbachoff spoke", 2.5, 3.5), spoken(f"today. {AFTER}", 3.5, 6)],
        [spoken(f"{BEFORE} Mystery gherkin chefs tody {AFTER}", 0, 6)],
        [spoken(BEFORE, 0, 2), spoken("Mystery gherkin chefs", 2.1, 3.9), spoken(AFTER, 4, 6)],
        [spoken(f"{BEFORE} {RIGHT} {AFTER}", 0, 6)],
        [cue(BEFORE, 0.7, 2.7), cue(WRONG.upper(), 2.7, 4.7), cue(AFTER, 4.7, 6)],
        [cue(BEFORE, 2, 4), cue(WRONG, 12, 14), cue(AFTER, 14, 16)],
        [spoken(BEFORE, 0, 2.1), spoken(AFTER, 3.9, 6)],
    ],
    ids=["joined", "untimed", "divided", "joined and misheard", "misheard", "mended", "late", "retimed", "missed"],
)
def test_a_correction_survives_a_new_transcript(archive, transcript):
    correct(archive, 3, RIGHT)
    hear_again(archive, transcript)
    assert texts(archive) == [BEFORE, RIGHT, AFTER]
    correct(archive, 0.9 if line_at(archive, 3).text == RIGHT else 3, "Hello.")
    assert texts(archive) == ["Hello.", RIGHT, AFTER]


def test_only_the_chosen_one_of_like_lines_is_corrected(archive):
    hear_again(archive, [cue("No.", start_s, start_s + 0.5) for start_s in (1, 1.5, 2)])
    correct(archive, 1.6, "Now.")
    assert texts(archive) == ["No.", "Now.", "No."]


@pytest.mark.parametrize("language", ["en", "de"])
def test_a_line_at_the_same_time_is_left_alone(archive, language):
    hear_again(archive, [cue("Hört, hört!", 2, 4, language), cue(WRONG, 2, 4)])
    correct_line(archive, "a.mp4", 3, RIGHT, seen=read_video(archive, "a.mp4").transcript[1].revision)
    assert texts(archive) == ["Hört, hört!", RIGHT]


def test_a_script_without_spaces(archive):
    hear_again(archive, [cue("晚上好。", 0, 2, "zh"), cue("现在播报心闻。", 2, 4, "zh")])
    correct(archive, 3, "现在播报新闻。")
    hear_again(archive, [cue("晚上好。现在播报心闻。再见。", 0, 6, "zh")])
    assert texts(archive) == ["晚上好。", "现在播报新闻。", "再见。"]


def test_a_correction_waits_while_another_video_or_language_is_there(archive):
    correct(archive, 3, RIGHT)
    hear_again(archive, [cue("Herr Gorbatschow sprach heute.", 2, 4, "de")])
    assert texts(archive) == ["Herr Gorbatschow sprach heute."]
    hear_again(archive, [spoken("Another programme altogether.", 2, 4)], version="v2")
    assert texts(archive) == ["Another programme altogether."]
    hear_again(archive, [spoken(WRONG, 2, 4)])
    assert texts(archive) == [RIGHT]


def test_the_second_of_two_editors_is_shown_the_first_ones_text(archive):
    seen, neighbour = line_at(archive, 3).revision, line_at(archive, 5).revision
    for _ in range(2):  # a request that is sent twice is no conflict
        correct_line(archive, "a.mp4", 3, RIGHT, seen=seen, author="Ann")
    with pytest.raises(LineConflict, match="was corrected") as conflict:
        correct_line(archive, "a.mp4", 3, "Mine.", seen=seen)
    assert [(line.text, line.correction.author) for line in conflict.value.current] == [(RIGHT, "Ann")]
    correct_line(archive, "a.mp4", 5, "And now sport.", seen=neighbour)
    assert len(json.loads(archive.annotations.read(edits_path("a.mp4")).data)["corrections"]) == 2


def test_bad_input_changes_nothing(archive):
    with pytest.raises(InvalidInput, match="may have 1,000 characters"):
        correct(archive, 3, "x" * 1001)
    with pytest.raises(InvalidInput, match="no line at 60"):
        correct_line(archive, "a.mp4", 60, RIGHT, seen="")
    assert archive.annotations.stat(edits_path("a.mp4")) is None
    archive.annotations.write(edits_path("a.mp4"), b"{")
    with pytest.raises(UnusableObject, match="is damaged"):
        correct_line(archive, "a.mp4", 3, RIGHT, seen="")
