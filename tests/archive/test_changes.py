from concurrent.futures import ThreadPoolExecutor

import pytest

from archive import changes
from archive.changes import read_changes, record_change
from archive.errors import Conflict, InvalidInput, UnusableObject
from archive.library import Archive
from tests.sidecars import folder_archive


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(changes, "PAGE_SIZE", 3)


def filled(folder, keys):
    archive = folder_archive(folder)
    for key in keys:
        record_change(archive, "annotated", key)
    return archive


def keys_of(found):
    return "".join(change.key for change in found.changes)


def test_a_cursor_goes_on_where_the_last_answer_ended(tmp_path):
    assert read_changes(filled(tmp_path, "")).model_dump() == {"changes": [], "cursor": 0, "more": False}
    archive, cursor, answers = filled(tmp_path, "abcdef"), 0, []
    for _ in range(4):
        found = read_changes(archive, cursor, 2)
        cursor = found.cursor
        answers.append((keys_of(found), cursor, found.more))
    assert answers == [("ab", 2, True), ("cd", 4, True), ("ef", 6, False), ("", 6, False)]
    record_change(archive, "erased", "g")
    assert [(each.cursor, each.kind, each.key) for each in read_changes(archive, 6).changes] == [(7, "erased", "g")]
    with pytest.raises(InvalidInput, match="has not reached the cursor 8"):
        read_changes(archive, 8)


def test_hidden_keys_are_passed_over(tmp_path):
    found = read_changes(filled(tmp_path, "axxxxbx"), limit=2, hides=lambda key: key == "x")
    assert (keys_of(found), found.cursor, found.more) == ("ab", 7, False)


def test_a_reader_misses_nothing_while_writers_race(any_root):
    def write(name):
        archive = Archive.open(f"{any_root}/videos", f"{any_root}/annotations")
        for number in range(5):
            record_change(archive, "annotated", f"{name}{number}")

    archive, seen = Archive.open(f"{any_root}/videos", f"{any_root}/annotations"), []
    with ThreadPoolExecutor(3) as pool:
        writers, finished = [pool.submit(write, name) for name in "abc"], False
        while not finished:
            finished = all(writer.done() for writer in writers)
            seen += read_changes(archive, seen[-1].cursor if seen else 0).changes
    assert [change.cursor for change in seen] == list(range(1, 16))
    assert [change.key for change in seen if change.key[0] == "b"] == ["b0", "b1", "b2", "b3", "b4"]


def test_a_write_that_lost_its_answer_is_recorded_once(tmp_path, monkeypatch):
    archive = filled(tmp_path, "ab")
    swap = archive.annotations.compare_and_swap

    def land_and_conflict(*arguments, **options):
        swap(*arguments, **options)
        raise Conflict("sent twice")

    monkeypatch.setattr(archive.annotations, "compare_and_swap", land_and_conflict)
    record_change(archive, "edited", "c")
    assert keys_of(read_changes(archive)) == "abc"


@pytest.mark.parametrize(("data", "cause"), [(b"{", "is damaged"), (b'{"schema_version": 2}', "later release")])
def test_a_bad_page_stops_readers_but_not_writers(tmp_path, data, cause):
    archive, page = filled(tmp_path, "abcd"), tmp_path / "annotations/changes/000000001.json"
    page.write_bytes(data)
    record_change(archive, "annotated", "e")
    assert page.read_bytes() == data
    before = read_changes(archive)
    assert (keys_of(before), before.more) == ("abc", True)
    with pytest.raises(UnusableObject, match=f"000000001.json .*{cause}"):
        read_changes(archive, before.cursor)
    page.unlink()
    assert keys_of(read_changes(archive, before.cursor)) == "e"
