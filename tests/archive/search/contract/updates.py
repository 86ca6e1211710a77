"""How an index follows its archive."""

import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from archive import layout
from archive.catalogue import Catalogue
from archive.catalogue.store import shard_path
from archive.edits import edits_path
from archive.errors import StoreError
from archive.search import Query
from tests.archive.catalogue.helpers import import_csv
from tests.archive.search.contract.helpers import add, encoder, save_correction, search_ids, shot_with_vector
from tests.sidecars import shot


class UpdateTests:
    def test_follows_new_replaced_edited_and_vanished_videos(self, archive, index, open_index):
        def update():
            return list(index.update(archive).model_dump().values())

        assert (update(), search_ids(index, "dog"), index.most_uncertain()) == ([0, 0, 0, []], [], [])
        add(archive, "b.mp4", [shot_with_vector("A dog.")])
        add(archive, "a.mp4", [shot_with_vector("A dog."), shot_with_vector("A dog.")])
        assert update() == [2, 0, 0, []]
        assert update() == [0, 0, 2, []]
        reader = open_index(encoder())
        assert search_ids(reader, "puppy") == ["a.mp4#0", "a.mp4#1", "b.mp4#0"]

        add(archive, "a.mp4", [shot_with_vector("A cat.")], version="v2")
        assert update() == [1, 0, 1, []]
        assert (search_ids(reader, "dog"), search_ids(reader, "cat")) == (["b.mp4#0"], ["a.mp4#0"])

        save_correction(archive, "b.mp4", 1, caption="A fox.")
        assert index.update_video(archive, "b.mp4").indexed == 1
        assert (update(), search_ids(reader, "fox")) == ([0, 0, 2, []], ["b.mp4#0"])

        archive.annotations.delete(edits_path("b.mp4"))
        archive.annotations.delete(layout.sidecar("a.mp4"))
        assert update() == [1, 1, 0, []]
        assert (search_ids(reader, "dog cat fox"), reader.counts().shots) == (["b.mp4#0"], 1)

    def test_bad_files_are_reported_and_spoil_nothing_else(self, archive, index):
        sidecars = {key: add(archive, key, [shot_with_vector("A dog.")]) for key in "abcd"}
        index.update(archive)
        vectors = archive.annotations.read(sidecars["b"].vectors.file).data
        archive.annotations.write(layout.sidecar("a"), b"{")
        archive.annotations.write(layout.sidecar("._d"), b"\0")
        add(archive, "b", [shot_with_vector("A dog.")])
        archive.annotations.write(sidecars["b"].vectors.file, vectors[:200])
        archive.annotations.write(edits_path("c"), b"[]")
        for indexed in (2, 0):
            report = index.update(archive)
            assert (report.indexed, [problem.key for problem in report.failed]) == (indexed, ["a", "b", "c"])
        assert (search_ids(index, "dog"), search_ids(index, "puppy")) == (["c#0", "d#0", "b#0"], ["c#0", "d#0"])
        archive.annotations.write(sidecars["b"].vectors.file, vectors)
        index.update(archive)
        assert "b#0" in search_ids(index, "puppy")

    def test_an_index_of_an_earlier_format_is_rebuilt(self, archive, open_index, monkeypatch):
        add(archive, "a", [shot(labels=["dusk"])])
        with monkeypatch.context() as earlier:
            earlier.setattr("archive.search.channels.passages", lambda _: [])
            for name, module in list(sys.modules.items()):
                if name.startswith("archive.search.") and hasattr(module, "INDEX_VERSION"):
                    earlier.setattr(module, "INDEX_VERSION", 1)
            old = open_index(encoder())
            assert (old.update(archive).indexed, search_ids(old, "dusk")) == (1, [])
        index = open_index(encoder())
        assert not index.backend.is_built()
        assert (index.update(archive).indexed, search_ids(index, "dusk")) == (1, ["a#0"])
        assert index.backend.is_built()

    def test_an_edit_changes_only_its_shot_and_nothing_drops_out(self, archive, index, open_index, monkeypatch):
        def hits():
            return [hit.id for hit in reader.search(Query("puppy", where=("motion=pan",), folder="pets"))]

        def amend(*arguments, amend=index.backend.amend):
            amended.extend(document.number for document in arguments[-1])
            return amend(*arguments)

        add(archive, "pets/a", [shot_with_vector("A dog.", attributes={"motion": "pan"})] * 3)
        index.update(archive)
        reader, amended, stop = open_index(encoder()), [], threading.Event()
        before = hits()
        monkeypatch.setattr(index.backend, "amend", amend)
        monkeypatch.setattr(index.backend, "write", None)
        with ThreadPoolExecutor(1) as pool:
            seen = pool.submit(lambda: {tuple(hits()) for _ in iter(stop.is_set, True)})
            try:
                for time_s, word in ((3, "fox"), (5, "yak"), (3, "elk")):
                    save_correction(archive, "pets/a", time_s, caption=f"A {word}.", tags=[word])
                    assert index.update_video(archive, "pets/a").indexed == 1
                    assert search_ids(reader, word) == [f"pets/a#{time_s // 2}"]
            finally:
                stop.set()
        assert (amended, len(before), {*seen.result(), tuple(hits())}) == ([2, 3, 2], 3, {tuple(before)})
        assert (search_ids(reader, "fox"), index.update(archive).unchanged) == ([], 1)
        assert reader.backend.document_frequencies([[("t_fox",)], [("t_elk",)], [("c_dog",)]]) == (3, [0, 1, 1])
        assert [hit.start_s for hit in reader.most_uncertain()] == [0]

    def test_a_video_that_has_changed_meanwhile_is_not_amended(self, archive, index):
        add(archive, "a", ["A dog."])
        index.update(archive)
        backend, stamp = index.backend, index.backend.stamp("a")
        document = backend.shot_by_id(index.search(Query("dog"))[0].id).document
        changed = [document.model_copy(update={"caption": "A fox."})]
        assert [backend.amend("a", "another", "new", changed), backend.amend("b", stamp, "new", [])] == [False, False]
        assert (backend.stamps(), search_ids(index, "fox")) == ({"a": stamp}, [])
        assert backend.amend("a", stamp, "new", changed)
        assert (backend.stamps(), search_ids(index, "fox")) == ({"a": "new"}, ["a#0"])

    def test_a_lost_index_is_not_built_until_it_is_whole_again(self, archive, index, open_index, lose_index):
        add(archive, "a", ["A dog."])
        assert not index.backend.is_built()
        index.update(archive)
        assert open_index().backend.is_built()
        lose_index()
        assert not index.backend.is_built()
        states = []
        index.update(archive, lambda *_: states.append(index.backend.is_built()))
        assert (states, index.backend.is_built(), search_ids(index, "dog")) == ([False], True, ["a#0"])

    def test_an_index_that_is_lost_between_batches_is_built_anew(self, archive, index, lose_index, monkeypatch):
        monkeypatch.setattr("archive.search.updater.BATCH_VIDEOS", 1)
        for key in "ab":
            add(archive, key, ["A dog."])
        losses = [lose_index]
        index.update(archive, lambda *_: losses and losses.pop()())
        if not index.backend.is_built():
            index.update(archive)
        assert (index.backend.is_built(), search_ids(index, "dog")) == (True, ["a#0", "b#0"])

    def test_a_catalogue_change_reaches_only_its_videos(self, archive, index):
        neighbour = next(key for key in map(str, range(10_000)) if shard_path(key) == shard_path("a"))
        for key in ("a", neighbour):
            add(archive, key, ["A dog."])
        index.update(archive)
        import_csv(archive, f"key,title,rights\na,Ships,cleared\n{neighbour},Gulls,restricted")
        assert (index.update(archive).indexed, search_ids(index, where=("rights=cleared",))) == (2, ["a#0"])
        import_csv(archive, "key,rights\na,restricted")
        assert (index.update(archive).indexed, search_ids(index, where=("rights=cleared",))) == (1, [])
        Catalogue(archive.annotations).remove("a")
        assert (index.update_video(archive, "a").indexed, search_ids(index, "ships")) == (1, [])
        assert index.update(archive).indexed == 0

        archive.annotations.write(shard_path("a"), b"{")
        assert ["without its catalogue" in each.reason for each in index.update(archive).failed] == [True, True]
        assert (len(search_ids(index, "dog")), search_ids(index, "gulls")) == (2, [])

    def test_an_erased_video_is_gone_at_once(self, archive, index):
        for key in "ab":
            add(archive, key, ["A dog."])
        index.update(archive)
        for key in ("a", "never indexed"):
            index.erase_video(archive, key)
        assert (search_ids(index, "dog"), index.counts().videos) == (["b#0"], 1)

    def test_a_missing_disk_does_not_empty_the_index(self, archive, index):
        for number in range(11):
            add(archive, str(number), ["A dog."])
        index.update(archive)
        shutil.rmtree(archive.annotations.root)
        with pytest.raises(StoreError, match="missing disk"):
            index.update(archive)
        assert index.counts().videos == 11

    def test_an_edit_during_an_update_is_not_overwritten(self, archive, index, monkeypatch):
        def edit_then_write(*batch):
            monkeypatch.undo()
            save_correction(archive, "a", 1, caption="A fox.")
            index.update_video(archive, "a")
            return index.backend.write(*batch)

        add(archive, "a", ["A dog."])
        monkeypatch.setattr(index.backend, "write", edit_then_write)
        index.update(archive)
        assert search_ids(index, "fox") == ["a#0"]

    def test_a_copied_sidecar_is_a_video_of_its_own(self, archive, index):
        archive.annotations.write(layout.sidecar("b"), add(archive, "a", ["A dog."]).model_dump_json().encode())
        index.update(archive)
        hits = index.search(Query("dog"))
        assert [hit.key for hit in hits] == ["a", "b"]
        assert search_ids(index, like=hits[0].id) == ["b#0"]  # by its caption, for want of a vector

    def test_racing_updates_and_searches_settle(self, archive, index, open_index):
        add(archive, "still", [shot_with_vector("A cat.")])
        index.update(archive)

        def write(number):
            for turn in range(2):
                add(archive, "a", [shot_with_vector("A dog.")] * 3, version=f"{number}-{turn}")
                open_index(encoder()).update(archive)
                assert search_ids(index, "cat") == ["still#0"]

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(write, range(3)))
        index.update(archive)
        assert {hit.id for hit in index.search(Query("dog"))} == {shot.id for shot in archive.read_sidecar("a").shots}
