import pytest

from archive.decks import FOLDER, Deck, DeckConflict, Slide, delete_deck, list_decks, read_deck, save_deck
from archive.errors import InvalidInput, UnusableObject
from archive.library import Archive
from archive.prune import find_orphans
from tests.sidecars import add_video, edit, folder_archive


@pytest.fixture
def archive(tmp_path):
    return folder_archive(tmp_path)


def test_a_deck_is_saved_changed_and_deleted_but_never_unseen(any_root):
    archive = Archive.open(f"{any_root}/videos", f"{any_root}/annotations")
    first = save_deck(archive, Deck(title="東京", slides=[Slide(key="a #1.mp4", end_s=2), Slide(text="a\r\nb")]))
    assert (read_deck(archive, first.id), first.slides[1].text) == (first, "a\nb")
    second = save_deck(archive, first.model_copy(update={"title": "Second"}))
    assert save_deck(archive, first.model_copy(update={"title": "Second"})) == second
    for stale in (first, Deck(id=first.id)):
        with pytest.raises(DeckConflict) as conflict:
            save_deck(archive, stale)
        assert conflict.value.current == second
    with pytest.raises(DeckConflict):
        delete_deck(archive, first.id, seen=first.revision)
    delete_deck(archive, first.id, seen=second.revision)
    with pytest.raises(DeckConflict, match="deleted"):
        save_deck(archive, second)
    assert list_decks(archive) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"id": "../../sidecars/a.mp4"},
        {"id": "a\n"},
        {"title": "x" * 201},
        {"slides": [Slide()] * 501},
        {"slides": [Slide(text="x" * 2001)]},
        {"slides": [Slide(key="a.mp4", start_s=2, end_s=2)]},
        {"slides": [Slide(key="a.mp4", start_s=-1, end_s=2)]},
        {"slides": [Slide(key="a.mp4", end_s=1e300)]},
        {"slides": [Slide(key="../../a.mp4", end_s=2)]},
        {"slides": [Slide(key="\ud800.mp4", end_s=2)]},
    ],
)
def test_a_wrong_deck_is_refused(archive, fields):
    with pytest.raises(InvalidInput):
        save_deck(archive, Deck(**fields))
    assert list(archive.annotations.list()) == []


@pytest.mark.parametrize(
    ("data", "cause"), [(b"{", "damaged"), (b"{}", "damaged"), (b'{"schema_version": 2}', "later release")]
)
def test_an_unreadable_deck_hides_no_other_and_is_left_alone(archive, data, cause):
    older, newer, problems = save_deck(archive, Deck()), save_deck(archive, Deck()), []
    archive.annotations.write(f"{FOLDER}bad.json", data)
    assert list_decks(archive, problems.append) == [newer, older]
    assert cause in problems[0]
    for use in (lambda: save_deck(archive, Deck(id="bad")), lambda: delete_deck(archive, "bad")):
        with pytest.raises(UnusableObject, match=cause):
            use()
    assert archive.annotations.read(f"{FOLDER}bad.json").data == data


def test_pruning_a_video_and_its_edits_spares_its_decks(archive):
    add_video(archive, "gone.mp4", ["A dog."], assets=False)
    edit(archive, "gone.mp4", 0, note="x")
    save_deck(archive, Deck(slides=[Slide(key="gone.mp4", end_s=2)]))
    (condemned,) = find_orphans(archive, edits=True, force=True).edits
    assert condemned.endswith("/edits.json")
