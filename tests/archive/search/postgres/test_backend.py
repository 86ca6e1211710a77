"""The contract, and what is particular to storing an index in PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from archive import layout
from archive.errors import UnsafeOperation
from archive.search import Query
from archive.search.backend import IndexLost
from archive.search.postgres import vectors, writing
from tests.archive.catalogue.helpers import import_csv
from tests.archive.search.contract import (
    SearchContract,
    UpdateContract,
    add,
    encoder,
    save_correction,
    search_ids,
    shot_with_vector,
)
from tests.sidecars import shot


class TestContract(SearchContract, UpdateContract):
    @pytest.fixture
    def lose_index(self, sql, name):
        return lambda: sql.execute(f"DROP SCHEMA {name} CASCADE")


def test_an_edit_rewrites_one_shot_and_no_vector(archive, index, sql):
    def rewritten(table):
        newest = "(SELECT xmin FROM videos)"
        return sql.execute(f"SELECT count(*) FROM {table} WHERE xmin = {newest}").fetchone()[0]

    save_correction(archive, "a", 1, caption="A fox.")
    index.update_video(archive, "a")
    assert list(map(rewritten, ("shots", "documents", "vectors", "video_attributes"))) == [1, 1, 0, 0]
    assert search_ids(index, "fox") == search_ids(index, "puppy") == ["a#0"]


def test_the_best_shots_by_words_score_by_their_pictures_though_nearer_ones_abound(archive, index, monkeypatch):
    named = [shot_with_vector("A view.", picture, speech="Churchill") for picture in ("river", "churchill dog cat")]
    add(archive, "a", [*named, *[shot_with_vector("A view.", "churchill dog")] * 20], version="v2")
    index.update(archive)
    exact = index.search(Query("Churchill puppy", limit=2))
    monkeypatch.setattr(vectors, "MAX_NEIGHBOURS", 5)
    monkeypatch.setattr("archive.search.index.COPY_LOOKAHEAD", 0)
    assert (exact[0].start_s, index.search(Query("Churchill puppy", limit=2))) == (2, exact)


def test_a_write_shows_whole_or_not_at_all_and_holds_up_no_other(archive, index, open_index, monkeypatch):
    def look_and_fail(changes):
        monkeypatch.undo()
        assert search_ids(other, "puppy") == ["a#0"]
        add(archive, "b", ["A fox."])
        assert other.update_video(archive, "b").indexed == 1
        raise KeyboardInterrupt

    other = open_index(encoder())
    add(archive, "a", [shot_with_vector("A cow.")], version="v2")
    monkeypatch.setattr(writing._Changes, "_add_totals", look_and_fail)
    with pytest.raises(KeyboardInterrupt):
        index.update(archive)
    assert (search_ids(index, "puppy"), search_ids(index, "cow")) == (["a#0"], [])
    assert (index.update(archive).indexed, search_ids(index, "puppy"), search_ids(index, "cow")) == (1, [], ["a#0"])


def test_updaters_that_start_together_keep_the_totals_right(archive, open_index, sql):
    for key in "abcdef":
        add(archive, key, [shot_with_vector("A dog.")] * 2)
    indexes = [open_index(encoder()) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: index.update(archive), indexes))
        assert indexes[0].backend.document_frequencies([[("c_dog",), ("u_dog",)], [("c_dog",)]]) == (12, [12, 12])
        list(pool.map(lambda index, keys: index.backend.write([], keys), indexes, ["abc", "cba", "fedc", "def"]))
    assert sql.execute("SELECT * FROM totals").fetchall() == []


def test_a_video_past_a_limit_is_reported_and_stops_no_other(archive, index, monkeypatch):
    monkeypatch.setattr("archive.search.postgres.terms.MAX_TSVECTOR_BYTES", 200)
    add(archive, "b", [shot(speech=" ".join(map(str, range(100))))])
    add(archive, "c", ["A dog."])
    archive.annotations.delete(layout.sidecar("a"))
    (problem,) = index.update(archive).failed
    assert (problem.key, "1 MB of different words" in problem.reason) == ("b", True)
    assert search_ids(index, "dog") == ["c#0"]
    save_correction(archive, "c", 1, note=" ".join(map(str, range(100))))
    assert [problem.key for problem in index.update_video(archive, "c").failed] == ["c"]


def test_a_lost_index_is_rebuilt_and_no_other_table_is_touched(archive, index, open_index, sql, name, filled):
    with pytest.raises(UnsafeOperation, match="is of root, not of elsewhere"):
        open_index(encoder(), root="elsewhere").update(archive)
    sql.execute("CREATE TABLE public.videos AS SELECT 'theirs' AS key; DROP TABLE videos")
    with pytest.raises(IndexLost, match="run `shotscribe index`"):
        open_index(encoder()).counts()
    index.update(archive)
    assert (search_ids(index, "dog"), filled.counts().videos) == (["a#0"], 3)
    sql.execute("UPDATE shotscribe_index SET version = version + 1")
    with pytest.raises(UnsafeOperation, match="a later release"):
        index.update(archive)
    sql.execute("DROP TABLE shotscribe_index")
    with pytest.raises(UnsafeOperation, match="didn't make"):
        index.update(archive)
    assert sql.execute("DELETE FROM public.videos RETURNING key").fetchall() == [("theirs",)]


def test_an_edit_never_waits_for_a_graph(archive, index, sql, monkeypatch):
    def has_graph():
        return sql.execute("SELECT to_regclass(%s)", [vectors.graph_name("test")]).fetchone() != (None,)

    monkeypatch.setattr(vectors, "MIN_GRAPH_KEYFRAMES", 1)
    save_correction(archive, "a", 1, caption="A fox.")
    assert (index.update_video(archive, "a").indexed, has_graph()) == (1, False)
    assert (index.update(archive).indexed, has_graph()) == (0, True)


def test_an_unfinished_graph_is_built_again(archive, index, sql, monkeypatch):
    monkeypatch.setattr(vectors, "MIN_GRAPH_KEYFRAMES", 1)
    is_graph = f"indexrelid = '{vectors.graph_name('test')}'::regclass"
    index.update(archive)
    sql.execute(f"UPDATE pg_index SET indisvalid = false WHERE {is_graph}")
    assert search_ids(index, "puppy") == ["a#0"]
    index.update(archive)
    assert sql.execute(f"SELECT indisvalid FROM pg_index WHERE {is_graph}").fetchall() == [(True,)]


def test_erased_text_leaves_the_rows_at_once_and_the_files_with_vacuum_full(archive, index, sql, name, postgres):
    def traces():
        sql.execute("CHECKPOINT")
        paths = sql.execute(
            "SELECT pg_relation_filepath(oid) FROM pg_class WHERE relnamespace = %s::regnamespace", [name]
        )
        stored = b"".join((postgres.folder / "data" / path).read_bytes() for (path,) in paths).lower()
        return [word for word in ("xqkey", "xqsaid", "xqtitl", "xqright") if word.encode() in stored]

    import_csv(archive, "key,title,rights\nxqkey,Xqtitle,xqrights")
    add(archive, "xqkey", [shot_with_vector("A cat.", speech="xqsaid")] * 5)
    index.update(archive)
    sql.execute("ANALYZE videos, video_attributes, shots, totals")
    assert len(traces()) == 4
    index.erase_video(archive, "xqkey")
    sql.execute("SET bytea_output = escape")
    for table in (
        "videos",
        "video_attributes",
        "shots",
        "totals",
        f"(SELECT * FROM pg_stats WHERE schemaname = '{name}')",
    ):
        assert sql.execute(f"SELECT * FROM {table} AS each WHERE each::text ILIKE '%xq%'").fetchall() == []
    sql.execute("VACUUM FULL videos, video_attributes, shots, documents, totals, vectors")
    assert traces() == []
