"""The embedded index changes in place, and only as much as the archive has."""

import random
import time

import pytest

from archive import layout
from archive.annotated import read_video
from archive.edits import edits_path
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


def test_a_removed_video_is_purged_within_a_day_and_not_at_each_removal(archive, open_index, monkeypatch):
    for key in "abc":
        add(archive, key, ["A dog."])
    (index := open_index()).update(archive)
    rewrites = calls(monkeypatch, Database, "rewrite")
    for key in "ab":
        archive.annotations.delete(layout.sidecar(key))
        assert (index.update(archive).removed, rewrites) == (1, [])
    tomorrow = time.time() + writing.PURGE_WITHIN_S
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    for _ in range(2):
        index.update(archive)
    assert len(rewrites) == 1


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
