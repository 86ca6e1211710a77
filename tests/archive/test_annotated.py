import sys

import pytest

from archive.annotated import AnnotatedVideo, read_video
from archive.sidecar import Label, Speech, SpokenWord
from tests.sidecars import folder_archive, make_sidecar, shot, spoken


def heard(*transcript):
    sidecar = make_sidecar("a.mp4", [None] * 3)
    sidecar.transcript = list(transcript)
    return [view.speech for view in AnnotatedVideo.of(sidecar).shots]


def test_a_video_without_a_sidecar_is_none(tmp_path):
    assert read_video(folder_archive(tmp_path), "a.mp4") is None


def test_stages_that_never_ran_leave_empty_values():
    (view,) = AnnotatedVideo.of(make_sidecar("a.mp4", [None])).shots
    assert (view.number, view.caption, view.speech, view.note, view.scene) == (1, "", "", "", None)
    assert view.model_captions == view.screen_text == view.concepts == view.tags == []


def test_a_shot_gathers_its_keyframes_with_the_poster_first():
    first = shot("A dog.", screen_text=["NEWS"], concepts={"dog": (0.5, 0.1), "ball": (0.6, 0.2)})
    second = shot("A cat.", screen_text=["NEWS", "Rome"], concepts={"dog": (0.9, 0.7)})
    sidecar = make_sidecar("a.mp4", [first, second, None])
    sidecar.shots[0].keyframes, sidecar.shots[0].poster = sidecar.keyframes(), 1
    view = AnnotatedVideo.of(sidecar).shots[0]
    assert (view.caption, view.model_captions, view.screen_text) == ("A cat.", ["A cat.", "A dog."], ["NEWS", "Rome"])
    assert [(concept.label, concept.prominence) for concept in view.concepts] == [("dog", 0.7), ("ball", 0.2)]


def test_a_time_finds_its_shot_and_a_shot_its_scene():
    video = AnnotatedVideo.of(make_sidecar("a.mp4", [shot(scene="One"), shot(), shot(scene="Two")]))
    assert [video.shot_at(time_s).number for time_s in (-1, 0, 1.999, 2, 6, 99)] == [1, 1, 1, 2, 3, 3]
    assert [view.scene.title for view in video.shots] == ["One", "One", "Two"]


def test_timed_words_go_to_their_own_shots():
    assert heard(spoken("Well, no, no more!", 1, 3), spoken("after the end", 6, 9)) == [
        "Well, no,",
        "no more!",
        "after the end",
    ]


def test_a_language_without_spaces_gains_none():
    words = [SpokenWord(text=text, start_s=n, end_s=n + 1) for n, text in enumerate(["東京", "の", "朝"])]
    assert heard(Speech(text="東京の朝。", start_s=0, end_s=3, words=words)) == ["東京の", "朝。", ""]


def test_an_untimed_line_stays_whole_in_each_shot_that_it_fairly_overlaps():
    def line(start_s, end_s):
        return heard(Speech(text="two\nlines", start_s=start_s, end_s=end_s))

    assert line(1.9, 4.1) == line(2, 2) == ["", "two lines", ""]
    assert line(1, 3) == ["two lines", "two lines", ""]


def test_the_work_of_a_view_grows_in_step_with_its_shots():
    def steps(count):
        sidecar = make_sidecar("a.mp4", [shot(speech="one two", scene="Scene")] * count)
        lines, tracer = [], sys.gettrace()
        sys.settrace(trace := lambda *_: lines.append(None) or trace)
        try:
            AnnotatedVideo.of(sidecar)
        finally:
            sys.settrace(tracer)
        return len(lines)

    assert steps(500) <= 10.1 * steps(50)


@pytest.mark.parametrize(
    ("start_s", "end_s", "numbers"),
    [(2, 4, [2]), (1.9, 4.1, [1, 2, 3]), (0, 99, [1, 2, 3]), (2, 2, [2]), (0, 0, [1]), (3, 3, [2]), (6, 6, [3])],
)
def test_a_label_belongs_to_each_shot_that_it_overlaps(start_s, end_s, numbers):
    sidecar = make_sidecar("a.mp4", [None] * 3)
    sidecar.labels = [Label(start_s=start_s, end_s=end_s, text="dusk", stage=stage) for stage in ("one", "two")]
    assert [view.number for view in AnnotatedVideo.of(sidecar).shots if view.label_texts == ["dusk"]] == numbers
