import json

import pytest

from archive import edits
from archive.annotated import read_video
from archive.edits import EditConflict, edits_path, read_edits, save_edit
from archive.errors import Conflict, InvalidInput, UnusableObject
from archive.library import Archive
from archive.parallel import in_parallel
from tests.sidecars import add_video, edit, folder_archive, shot

KEY = "news/a.mp4"


def annotate(archive, *seconds, **facts):
    shots = [shot(f"Model {number}.", seconds=length) for number, length in enumerate(seconds, start=1)]
    add_video(archive, KEY, shots, assets=False, **facts)


def shots(archive):
    return read_video(archive, KEY).shots


def captions(archive):
    return [view.caption for view in shots(archive)]


@pytest.fixture
def archive(tmp_path):
    annotate(archive := folder_archive(tmp_path), 4, 4, 4)
    return archive


def test_a_correction_wins_keeps_its_history_and_can_be_taken_back(archive):
    edit(archive, KEY, 4, caption="A tram.", author="first")
    edit(archive, KEY, 7.9, caption="A red tram.", note="Line 5", tags=["tram"], author="second")
    assert captions(archive) == ["Model 1.", "A red tram.", "Model 3."]
    edit(archive, KEY, 5, caption="")
    view = shots(archive)[1]
    assert (view.caption, view.corrected, view.note, view.tags) == ("Model 2.", False, "Line 5", ["tram"])
    history = [(each.author, each.values) for each in view.history if each.field == "caption"]
    assert history == [("first", ["A tram."]), ("second", ["A red tram."]), ("", [])]
    assert {each.source_version for each in view.history} == {"v1"}


def test_what_a_form_sends_back_untouched_is_no_edit(archive):
    edit(archive, KEY, 0, caption=" Model 1.\r\n", note="", tags=[""])
    assert read_edits(archive, KEY) is None


def test_typed_text_is_tidied_and_otherwise_left_alone(archive):
    note = "\tone\r\n\r\n  <b>two</b>\x00\ud800\r\n"
    now = edit(archive, KEY, 0, caption=" 東京\r\n=1 👩‍🔬", note=note, tags=[" Tram", "tram", "", "a, b"])
    assert (now.caption, now.note, now.tags) == ("東京 =1 👩‍🔬", "one\n\n  <b>two</b>", ["Tram", "a, b"])


@pytest.mark.parametrize(
    "fields",
    [
        {"caption": "x" * 1001},
        {"note": "x" * 10_001},
        {"tags": ["x" * 101]},
        {"tags": [str(number) for number in range(51)]},
        {"note": "fine", "author": "x" * 101},
    ],
)
def test_input_past_a_limit_is_refused_whole(archive, fields):
    with pytest.raises(InvalidInput, match="may have"):
        edit(archive, KEY, 0, **{"caption": "Fine."} | fields)
    assert read_edits(archive, KEY) is None


@pytest.mark.parametrize(("key", "time_s"), [("other.mp4", 0), (KEY, -1), (KEY, 12.1), (KEY, float("nan"))])
def test_only_a_shot_can_be_edited(archive, key, time_s):
    with pytest.raises(InvalidInput):
        save_edit(archive, key, time_s, seen="", note="x")


def test_a_full_document_refuses_more_and_still_opens(archive, monkeypatch):
    monkeypatch.setattr(edits.files, "MAX_DOCUMENT_BYTES", 600)
    edit(archive, KEY, 0, note="short")
    with pytest.raises(UnusableObject, match="limit"):
        edit(archive, KEY, 0, note="long " * 100)
    assert shots(archive)[0].note == "short"


def test_the_second_editor_is_shown_the_first_ones_words(archive):
    seen = shots(archive)[0].revision
    save_edit(archive, KEY, 0, seen=seen, caption="Mine.", author="first")
    with pytest.raises(EditConflict) as conflict:
        save_edit(archive, KEY, 0, seen=seen, caption="Model 1.", note="Theirs")
    assert (conflict.value.caption, conflict.value.author, shots(archive)[0].note) == ("Mine.", "first", "")
    assert save_edit(archive, KEY, 0, seen=conflict.value.revision, caption="Ours.").caption == "Ours."


def test_racing_editors_lose_nothing_and_conflict_only_within_a_shot(any_root):
    annotate(archive := Archive.open(f"{any_root}/videos", f"{any_root}/annotations"), *[1] * 4)
    before = shots(archive)

    def attempt(number):
        view = before[number // 2]
        try:
            return save_edit(archive, KEY, view.shot.start_s, seen=view.revision, note=str(number)).note
        except EditConflict:
            return None

    assert list(filter(None, in_parallel(attempt, range(8)))) == [view.note for view in shots(archive)]


def test_a_write_that_lost_its_answer_is_no_conflict(archive, monkeypatch):
    def lands_then_conflicts(*args, swap=archive.annotations.compare_and_swap, **kwargs):
        swap(*args, **kwargs)
        raise Conflict

    monkeypatch.setattr(archive.annotations, "compare_and_swap", lands_then_conflicts)
    assert len(edit(archive, KEY, 0, caption="Once.").history) == 1


def test_an_edit_follows_its_picture_when_cuts_move_and_shots_split(archive):
    edit(archive, KEY, 4, caption="A tram.")
    annotate(archive, 4.08, 4, 3.92)
    assert captions(archive) == ["Model 1.", "A tram.", "Model 3."]
    annotate(archive, 1, 3, 1, 3, 4)
    assert captions(archive) == ["Model 1.", "Model 2.", "Model 3.", "A tram.", "Model 5."]


def test_merged_shots_show_everybodys_words_and_part_again(archive):
    edit(archive, KEY, 4, caption="A tram.", note="b" * 9000, tags=["Street", "tram"])
    edit(archive, KEY, 0, caption="A bus.", note="a" * 9000, tags=["street"])
    annotate(archive, 8, 4)
    view = shots(archive)[0]
    assert (view.caption, view.tags) == ("A bus. / A tram.", ["street", "tram"])
    assert view.note == "a" * 9000 + "\n\n" + "b" * 9000
    edit(archive, KEY, 0, caption=view.caption, note=view.note, tags=["city"])
    assert shots(archive)[0].tags == ["city"]
    annotate(archive, 4, 4, 4)
    assert captions(archive) == ["A bus.", "A tram.", "Model 3."]


def test_a_page_from_before_a_new_cut_cannot_write_to_the_wrong_shot(archive):
    view = shots(archive)[1]
    annotate(archive, 4.04, 4, 3.96)
    with pytest.raises(EditConflict):
        save_edit(archive, KEY, view.shot.start_s, seen=view.revision, caption="A tram.")


def test_a_replaced_video_keeps_edits_where_it_is_cut_alike_and_sets_the_rest_aside(archive):
    for time_s, caption in [(0, "A bus."), (4, "A tram."), (8, "A ship.")]:
        edit(archive, KEY, time_s, caption=caption)
    annotate(archive, 4.04, 1, version="v2")
    assert captions(archive) == ["A bus.", "Model 2."]
    edit(archive, KEY, 4.5, caption="Model 2.", note="New footage")
    assert [each.values for each in shots(archive)[1].set_aside] == [["A tram."], ["A ship."]]
    edit(archive, KEY, 4.5, dismiss=True)
    view = shots(archive)[1]
    assert (view.set_aside, view.corrected, view.history[0].values) == ([], False, ["A tram."])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "damaged"),
        (b'{"schema_version": 1, "key": "a", "edits": [{"id"', "damaged"),
        (b'{"schema_version": 1, "key": "a"}', "damaged"),
        (b'{"schema_version": 2, "edits": "another shape"}', "later release"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_never_overwritten(archive, data, cause):
    seen = shots(archive)[0].revision
    archive.annotations.write(edits_path(KEY), data)
    for use in (lambda: shots(archive), lambda: save_edit(archive, KEY, 0, seen=seen, note="x")):
        with pytest.raises(UnusableObject, match=f"edits.json .*{KEY}.* {cause}"):
            use()
    assert archive.annotations.read(edits_path(KEY)).data == data


def test_version_1_opens_and_what_a_later_release_added_to_it_is_kept(archive):
    first = {"id": "1", "field": "caption", "values": ["A bus."], "time_s": 2.0, "start_s": 0.0, "end_s": 4.0}
    first |= {"source_version": "v1", "author": "", "made_at": "2026-01-01T00:00:00Z", "replaces": [], "later": 1}
    stored = {"schema_version": 1, "key": KEY, "later": 2, "edits": [first, first | {"id": "2", "field": "rating"}]}
    archive.annotations.write(edits_path(KEY), json.dumps(stored).encode())
    assert edit(archive, KEY, 0, note="x").caption == "A bus."
    rewritten = json.loads(archive.annotations.read(edits_path(KEY)).data)
    assert rewritten | {"edits": rewritten["edits"][:2]} == stored | {"corrections": []}


def test_an_approval_keeps_every_caption_and_lapses_when_the_models_changes(archive):
    def caption(text, **facts):
        add_video(archive, KEY, [shot(text, unsure=True, more_keyframes=[shot("A bus.")], **facts)], assets=False)
        return shots(archive)[0]

    assert caption("A tram.").caption_unsure
    edit(archive, KEY, 0, confirm=True)
    assert len(edit(archive, KEY, 0, confirm=True).history) == 1
    (view,) = shots(archive)
    assert (view.approved, view.corrected, view.caption_unsure) == (True, False, False)
    assert view.model_captions == ["A tram.", "A bus."]
    view = caption("A train.")
    assert (view.caption, view.reviewed, view.caption_unsure) == ("A train.", False, True)
    assert caption("A tram.").approved
    assert not edit(archive, KEY, 0, caption="").approved


def test_an_approval_of_other_footage_is_not_set_aside(archive):
    edit(archive, KEY, 0, confirm=True)
    annotate(archive, 9, version="v2")
    assert [(view.approved, view.set_aside) for view in shots(archive)] == [(False, [])]


def test_a_conflict_tells_a_persons_edit_from_a_new_cut(archive):
    def refusal(seen):
        with pytest.raises(EditConflict) as raised:
            save_edit(archive, KEY, 6, seen=seen, caption="Mine.")
        return raised.value.recut, raised.value.author, str(raised.value)

    seen = edit(archive, KEY, 6, note="Early", author="Ana").revision
    latest = edit(archive, KEY, 6, caption="A tram.", author="Ben").revision
    assert refusal(seen) == (False, "Ben", "this shot was edited by Ben since you opened it")
    annotate(archive, 5, 7)
    assert refusal(latest) == (True, "", "this video was cut anew since you opened it")
