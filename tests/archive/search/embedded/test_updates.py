"""The embedded index changes in place, and only as much as the archive has."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from unittest.mock import Mock

import pytest

from archive import layout
from archive.annotated import read_video
from archive.edits import edits_path
from archive.erased import Erasure, record_erasure
from archive.errors import StoreError
from archive.search import Index, Query
from archive.search.embedded import EmbeddedBackend, scoring, shot_table, writing
from archive.search.embedded.database import Database
from archive.transcript_edits import correct_line
from tests.archive.search.contract import add, encoder, search_ids, shot_with_vector
from tests.sidecars import edit

WORDS = ["dog", "cat", "bus", "plane", "arch", "river"]


@pytest.fixture
def open_index(tmp_path, archive):
    return lambda name="index": Index(EmbeddedBackend(tmp_path / name), [encoder()], archive.annotations)


@pytest.fixture
def small_segments(monkeypatch):
    for module in (shot_table, writing):
        monkeypatch.setattr(module, "SEGMENT_BITS", 3)


def calls(monkeypatch, owner, name):
    """Record the arguments of each call."""
    made, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: made.append(arguments) or real(*arguments))
    return made


def answers(index):
    queries = [Query(text, limit=500) for text in (*WORDS, "puppy", '"dog cat"', '"bus then river"', "zebra")]
    queries += [Query(where=("motion=pan",), limit=500), Query("cat", prefix="v1", limit=500)]
    return [index.search(query) for query in queries], index.field_values(Query()), index.most_uncertain(limit=500)


def test_after_any_changes_it_answers_as_a_new_index_does(archive, open_index, small_segments):
    rng, index, keys = random.Random(0), open_index(), set()

    def random_shot():
        first, second, third = rng.choices(WORDS, k=3)
        motion = {"motion": rng.choice(["pan", "static"])}
        return shot_with_vector(f"{first} {second}", speech=f"then {third}", attributes=motion)

    for step in range(80):
        key, action = f"v{rng.randrange(8)}", rng.randrange(6)
        if action < 2 or key not in keys:
            add(archive, key, [random_shot() for _ in range(rng.choice([2, 2, 11]))], version=str(step))
            keys.add(key)
        elif action == 2:
            edit(archive, key, rng.choice([0.5, 2.5]), caption=rng.choice(["", "A zebra."]), tags=[rng.choice(WORDS)])
        elif action == 3:
            line = read_video(archive, key).transcript[1]
            correct_line(archive, key, line.start_s + 0.1, f"then {rng.choice(WORDS)} zebra", seen=line.revision)
        elif action == 4:
            archive.annotations.delete(edits_path(key))
        else:
            archive.annotations.delete(layout.sidecar(key))
            keys.remove(key)
        index.update_video(archive, key)
        index.search(Query("puppy"))
        if step % 10 == 9:
            (new := open_index(f"new {step}")).update(archive)
            assert answers(index) == answers(new)


def test_an_edit_costs_only_its_shot_and_reloads_no_vector(archive, open_index, monkeypatch):
    add(archive, "a", [shot_with_vector("A dog.")] * 50)
    (index := open_index()).update(archive)
    index.search(Query("puppy"))
    lines, loaded = calls(monkeypatch, writing, "term_line"), calls(monkeypatch, shot_table, "Segment")
    read = calls(monkeypatch, archive.annotations, "read")
    for time_s, word in ((21, "zebra"), (41, "yak")):
        edit(archive, "a", time_s, caption=f"A {word}.")
        assert (index.update(archive).indexed, search_ids(index, word)) == (1, [f"a#{time_s // 2}"])
    assert ([document.number for (document,) in lines], loaded) == ([11, 21], [])
    assert not [path for (path,) in read if path.endswith(".npy")]


def test_a_new_video_reloads_only_its_own_segment(archive, open_index, small_segments, monkeypatch):
    for key in "abc":
        add(archive, key, [shot_with_vector("A dog.")] * 8)
    (index := open_index()).update(archive)
    index.search(Query("puppy"))
    loaded = calls(monkeypatch, shot_table, "Segment")
    add(archive, "d", [shot_with_vector("A plane.")])
    open_index().update(archive)  # as another process would
    assert (search_ids(index, "zeppelin"), [number for _, number in loaded]) == (["d#0"], [3])


def test_the_best_shots_by_words_score_by_their_pictures_though_nearer_ones_abound(archive, open_index, monkeypatch):
    named = [shot_with_vector("A view.", picture, speech="Churchill") for picture in ("river", "churchill dog cat")]
    add(archive, "a", [*named, *[shot_with_vector("A view.", "churchill dog")] * 20])
    (index := open_index()).update(archive)
    monkeypatch.setattr(scoring, "MAX_NEIGHBOURS", 5)
    assert search_ids(index, "Churchill puppy")[0] == "a#1"


@pytest.fixture
def erase_removed_video(archive, open_index):
    """Removes a video from the index, and gives a function that then erases it as another machine would."""
    for key in "ab":
        add(archive, key, ["A dog."])
    open_index().update(archive)
    erasure = Erasure(schema_version=1, source=archive.read_sidecar("a").source, erased_at=datetime.now(UTC))
    archive.annotations.delete(layout.sidecar("a"))
    assert open_index().update(archive).removed == 1
    return lambda: record_erasure(archive, erasure)


def test_only_an_erasure_has_the_file_rewritten(archive, open_index, erase_removed_video, monkeypatch):
    index, rewrites = open_index(), calls(monkeypatch, Database, "rewrite")
    index.update(archive)
    erase_removed_video()
    index.update_video(archive, "b")
    assert rewrites == []
    for _ in range(2):
        index.update(archive)
    assert len(rewrites) == 1


def test_a_rewrite_without_room_stops_no_search(archive, open_index, erase_removed_video, monkeypatch, caplog):
    erase_removed_video()
    monkeypatch.setattr(Database, "rewrite", rewrite := Mock(side_effect=[StoreError("the disk is full"), None]))
    for _ in range(3):
        (index := open_index()).update(archive)
    assert (search_ids(index, "dog"), rewrite.call_count, caplog.records[0].reason) == (["b#0"], 2, "the disk is full")


def test_damage_that_only_a_rewrite_meets_has_the_index_rebuilt(archive, open_index, erase_removed_video, tmp_path):
    erase_removed_video()
    with closing(sqlite3.connect(tmp_path / "index")) as sql, (tmp_path / "index").open("r+b") as file:
        ((page,),) = sql.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'shots'")
        ((size,),) = sql.execute("PRAGMA page_size")
        file.seek((page - 1) * size)
        file.write(bytes(size))
    assert (index := open_index()).update(archive).indexed == 1
    assert search_ids(index, "dog") == ["b#0"]


@pytest.mark.parametrize("field", ['"end_s":1e308,"x"', f'"frame_rate":"{"9" * 5000}/1","x"'], ids=["time", "rate"])
def test_an_absurd_value_in_one_sidecar_stops_no_other(archive, open_index, field):
    for key in "ab":
        add(archive, key, ["A dog."])
    file = archive.annotations.root / layout.sidecar("a")
    file.write_text(file.read_text().replace(field.partition(":")[0], field))
    index = open_index()
    assert [failure.key for failure in index.update(archive).failed] == ["a"]
    assert search_ids(index, "dog") == ["b#0"]


def test_an_index_that_is_lost_during_an_update_does_not_count_as_built(archive, open_index, tmp_path, monkeypatch):
    add(archive, "a", ["A dog."])
    (index := open_index()).update(archive)
    list_sidecars = archive.list_sidecars

    def lose_index():
        (tmp_path / "index").unlink()
        open_index()
        return list_sidecars()

    with monkeypatch.context() as patch:
        patch.setattr(archive, "list_sidecars", lose_index)
        index.update(archive)
    assert not index.backend.is_built()
    index.update(archive)
    assert (index.backend.is_built(), search_ids(index, "dog")) == (True, ["a#0"])


def test_a_video_that_the_feed_takes_during_a_listing_is_read_once(archive, open_index, monkeypatch):
    def list_while_another_thread_indexes():
        monkeypatch.setattr(archive, "read_sidecar", reading)
        index.update_video(archive, "a")
        return listed

    add(archive, "a", ["A dog."])
    index, listed, reading = open_index(), list(archive.list_sidecars()), Mock(wraps=archive.read_sidecar)
    monkeypatch.setattr(archive, "list_sidecars", list_while_another_thread_indexes)
    index.update(archive)
    assert (search_ids(index, "dog"), reading.call_count) == (["a#0"], 1)
