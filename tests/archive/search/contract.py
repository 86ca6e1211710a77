"""What every backend must do. Each backend's test file inherits these, and gives them an `index`."""

import shutil
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from archive import layout
from archive.annotated import read_video
from archive.edits import edits_path, save_edit
from archive.errors import InvalidInput, StoreError, Unusable
from archive.search import Encoder, Query
from tests.sidecars import add_video, shot

SYNONYMS = {"puppy": "dog", "zeppelin": "plane", "ruin": "arch"}


def embed(texts):
    """Bags of words, so that a test can say how alike a picture and a query are. Commands use the real one."""
    bags = [[SYNONYMS.get(word, word) for word in text.lower().strip(".").split() if len(word) > 2] for text in texts]
    return np.array([sum((_direction(word) for word in bag), np.zeros(384)) for bag in bags], np.float32)


def _direction(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=384)


def seen(caption, picture=None, **rest):
    return shot(caption, vector=embed([picture or caption])[0], **rest)


def encoder(name="test"):
    return Encoder(name, lambda: embed)


def correct(archive, key, time_s, **values):
    save_edit(archive, key, time_s, seen=read_video(archive, key).shot_at(time_s).revision, **values)


def found(index, text="", **options):
    """Each hit as its key and its shot's place, such as a.mp4#0."""
    return [f"{hit.key}#{hit.start_s / 2:.0f}" for hit in index.search(Query(text, **options))]


def marked(hit):
    return [(match.field, match.text[start:end]) for match in hit.matches for start, end in match.spans]


def add(archive, key, shots, **facts):
    return add_video(archive, key, shots, assets=False, **facts)


def fill(archive):
    add(archive, "pets/a.mp4", [
        seen("A dog on a sofa.", concepts={"dog": (0.9, 0.8), "sofa": (0.6, 0.1)}, confidence=0.9),
        seen("A sofa and a dog.", concepts={"dog": (0.9, 0.1), "sofa": (0.9, 0.7)}, confidence=0.2),
        seen("An animal.", "dog", confidence=0.1),
        seen("A plane.", confidence=0.5),
    ])  # fmt: skip
    add(archive, "news/b.mp4", [
        seen("A man at a desk.", speech="Good evening. We shall fight"),
        seen("Two women.", speech="on the"),
        seen("A crowd.", speech="beaches, said Churchill of the zeppelin"),
        shot(screen_text=["THE NIGHT", "MAIL 1936"]),
        seen("A clock tower.", concepts={"clock": (0.9, 0.6), "sky": (0.5, 0.1)}, confidence=0.05),
        seen("A street.", "dog street", speech="To be or not to be"),
    ])  # fmt: skip
    add(archive, "news_%/c.mp4", [
        shot(speech="Le café de Zoë à Łódź, Straße 5"),
        shot(speech="我在北京大学读书", screen_text=["東京タワー"]),
        shot(speech="서울에서 ภาษาไทยง่าย Москва हिन्दी"),
        shot("A boy's kite.", speech="blah " * 200 + "the needle is here " + "blah " * 200),
    ])  # fmt: skip
    correct(archive, "news/b.mp4", 9, caption="A Roman arch.", note="Filmed by Ōta 🎉", tags=["Italy", "to check"])


class Finding:
    """Needs `filled`, an index of what `fill` stores."""

    @pytest.mark.parametrize(
        ("text", "where", "field", "mark"),
        [
            ("DESKS", "news/b.mp4#0", "caption", "desk"),
            ("woman", "news/b.mp4#1", "caption", "women"),
            ("churchill’s", "news/b.mp4#2", "speech", "Churchill"),
            ("night mail", "news/b.mp4#3", "screen_text", "NIGHT MAIL"),
            ("１９３６", "news/b.mp4#3", "screen_text", "1936"),
            ("roman", "news/b.mp4#4", "correction", "Roman"),
            ("ota", "news/b.mp4#4", "note", "Ōta"),
            ("🎉", "news/b.mp4#4", "note", "🎉"),
            ("italy", "news/b.mp4#4", "tags", "Italy"),
            ("sky", "news/b.mp4#4", "concepts", "sky"),
            ("to be or not to be", "news/b.mp4#5", "speech", "To be or not to be"),
            ("to be", "news/b.mp4#5", "speech", "To be"),
            ("CAFE", "news_%/c.mp4#0", "speech", "café"),
            ("zoe\u0308", "news_%/c.mp4#0", "speech", "Zoë"),
            ("lodz", "news_%/c.mp4#0", "speech", "Łódź"),
            ("strasse", "news_%/c.mp4#0", "speech", "Straße"),
            ("北京", "news_%/c.mp4#1", "speech", "北京"),
            ("书", "news_%/c.mp4#1", "speech", "书"),
            ("北京的大学", "news_%/c.mp4#1", "speech", "北京大学"),
            ("ﾀﾜｰ", "news_%/c.mp4#1", "screen_text", "タワー"),
            ("서울", "news_%/c.mp4#2", "speech", "서울"),
            ("ไทย", "news_%/c.mp4#2", "speech", "ไทย"),
            ("МОСКВА", "news_%/c.mp4#2", "speech", "Москва"),
            ("हिन्दी", "news_%/c.mp4#2", "speech", "हिन्दी"),
            ("boys", "news_%/c.mp4#3", "caption", "boy's"),
            ("needle", "news_%/c.mp4#3", "speech", "needle"),
        ],
    )
    def test_finds_words_and_marks_them(self, filled, text, where, field, mark):
        assert found(filled, text) == [where]
        assert marked(filled.search(Query(text))[0])[0] == (field, mark)

    def test_a_long_text_is_excerpted(self, filled):
        (match,) = filled.search(Query("needle"))[0].matches
        assert len(match.text) < 250
        assert match.text.startswith("…blah ")
        assert match.text.endswith(" blah…")

    @pytest.mark.parametrize("text", ['"fight on the beaches"', "“fight on the beaches”", "fight on the beaches"])
    def test_a_phrase_across_cuts_is_found_where_it_begins(self, filled, text):
        first, *others = filled.search(Query(text))
        assert (first.start_s, marked(first)) == (0, [("speech", "fight on the beaches")])
        assert len(others) == text.startswith("fight")

    def test_a_phrase_is_not_found_in_the_shots_before_it(self, filled):
        assert found(filled, '"said Churchill"') == ["news/b.mp4#2"]

    def test_quotes_are_required_and_ordered(self, filled):
        assert found(filled, 'sofa "dog on a sofa"') == ["pets/a.mp4#0"]
        assert found(filled, '"Churchill said"') == found(filled, '"Italy to check"') == []
        assert found(filled, 'churchill"') == ["news/b.mp4#2"]

    def test_pictures_are_found_by_meaning(self, filled):
        hits = filled.search(Query("puppy"))
        assert len(hits) == 4
        assert hits[0].caption == "An animal."
        assert [(match.field, match.text) for match in hits[0].matches] == [("picture", "similarity 1.00")]

    def test_words_add_to_likeness(self, filled):
        dog, puppy = ({hit.caption: hit.score for hit in filled.search(Query(text))} for text in ("dog", "puppy"))
        assert dog["An animal."] == puppy["An animal."]
        assert dog["A dog on a sofa."] > puppy["A dog on a sofa."]

    def test_a_rare_spoken_word_outranks_any_likeness(self, filled):
        assert found(filled, "zeppelin") == ["news/b.mp4#2", "pets/a.mp4#3"]

    def test_a_chance_mention_does_not_outrank_a_description(self, filled):
        assert found(filled, "a good dog on a sofa")[0] == "pets/a.mp4#0"
        assert "news/b.mp4#0" in found(filled, "a good dog on a sofa")

    def test_a_correction_replaces_what_the_model_took_it_for(self, filled):
        assert found(filled, "clock tower") == []
        assert [hit.caption for hit in filled.search(Query("ruin"))] == ["A Roman arch."]

    def test_filters_hold_for_pictures_too(self, filled):
        assert found(filled, "puppy", prefix="news/", limit=1) == ["news/b.mp4#5"]
        assert found(filled, "puppy", prefix="news_%") == found(filled, "puppy", prefix="NEWS") == []
        assert found(filled, "zeppelin", fields=("speech",)) == ["news/b.mp4#2"]
        assert found(filled, "zeppelin", fields=("picture",)) == ["pets/a.mp4#3"]
        assert found(filled, '"zeppelin"', fields=("caption", "screen_text")) == []
        assert found(filled, "arch", fields=("caption",)) == found(filled, "italy", fields=("edits",)) != []

    def test_the_subject_is_not_the_background(self, filled):
        assert found(filled, "dogs", subject=True) == ["pets/a.mp4#0"]
        assert found(filled, "sofa", subject=True) == ["pets/a.mp4#1"]
        assert found(filled, "dog", subject=True, fields=("caption",)) == ["pets/a.mp4#0"]
        assert found(filled, "dog", subject=True, fields=("speech",)) == []

    def test_more_like_this(self, filled):
        (example,) = filled.search(Query('"dog on a sofa"'))
        assert found(filled, like=example.id)[0] == "pets/a.mp4#1"
        assert "pets/a.mp4#0" not in found(filled, like=example.id)
        assert found(filled, like=example.id, prefix="news_") == []
        with pytest.raises(InvalidInput, match="no shot has the id"):
            found(filled, like="gone\ud800")

    def test_pages_join_up(self, filled):
        pages = [found(filled, "dog", limit=3, offset=offset) for offset in (0, 3, 6, 10**30)]
        assert [len(page) for page in pages] == [3, 1, 0, 0]
        assert pages[0] + pages[1] == found(filled, "dog", limit=10**30)

    @pytest.mark.parametrize(
        "text", ["", " ", '"', '""', "\0", "\ud800", "*", "NEAR(x y)", "line:x OR -y^", "\\", "🦕", "xyzzy", "'); --"]
    )
    def test_any_text_is_a_query_and_nonsense_finds_nothing(self, filled, text):
        assert found(filled, text) == found(filled, "dog", prefix=f"x{text}") == []
        assert found(filled, f"{text} churchill") == ["news/b.mp4#2"]

    def test_a_very_long_query_is_cut_short(self, filled):
        assert found(filled, "churchill " + " ".join(f"w{n}" for n in range(100_000))) == ["news/b.mp4#2"]
        assert found(filled, f'"{"the " * 100}" {"x" * 10**6}', subject=True) == []

    def test_doubts_leave_out_what_people_corrected(self, filled):
        doubtful = filled.doubtful("", 100, 0)
        assert doubtful[0].caption == "An animal."
        assert [hit.doubt for hit in doubtful] == sorted((hit.doubt for hit in doubtful), reverse=True)
        assert len(doubtful) == 9
        assert filled.doubtful("pets/", 2, 1) == [hit for hit in doubtful if hit.key == "pets/a.mp4"][1:3]

    def test_summaries(self, filled):
        assert filled.counts().model_dump() == {"videos": 3, "shots": 14, "duration_s": 28}
        summaries = filled.videos(["pets/a.mp4", "no\udcff.mp4"])
        assert {key: (its.shots, its.duration_s) for key, its in summaries.items()} == {"pets/a.mp4": (4, 8)}


class Updating:
    """Needs `archive`, and `open_index(encoder)`, which opens the same index each time."""

    @pytest.fixture
    def index(self, open_index):
        return open_index(encoder())

    def test_follows_new_replaced_edited_and_vanished_videos(self, archive, index, open_index):
        def update():
            return list(index.update(archive).model_dump().values())

        assert (update(), found(index, "dog"), index.doubtful()) == ([0, 0, 0, []], [], [])
        add(archive, "b.mp4", [seen("A dog.")])
        add(archive, "a.mp4", [seen("A dog."), seen("A dog.")])
        assert update() == [2, 0, 0, []]
        assert update() == [0, 0, 2, []]
        reader = open_index(encoder())
        assert found(reader, "puppy") == ["a.mp4#0", "a.mp4#1", "b.mp4#0"]

        add(archive, "a.mp4", [seen("A cat.")], version="v2")
        assert update() == [1, 0, 1, []]
        assert (found(reader, "dog"), found(reader, "cat")) == (["b.mp4#0"], ["a.mp4#0"])

        correct(archive, "b.mp4", 1, caption="A fox.")
        assert index.update_video(archive, "b.mp4").indexed == 1
        assert (update(), found(reader, "dog"), found(reader, "fox")) == ([0, 0, 2, []], [], ["b.mp4#0"])

        archive.annotations.delete(edits_path("b.mp4"))
        archive.annotations.delete(layout.sidecar("a.mp4"))
        assert update() == [1, 1, 0, []]
        assert (found(reader, "dog cat fox"), reader.counts().shots) == (["b.mp4#0"], 1)

    def test_bad_files_are_reported_and_spoil_nothing_else(self, archive, index):
        sidecars = {key: add(archive, key, [seen("A dog.")]) for key in "abcd"}
        index.update(archive)
        vectors = archive.annotations.read(sidecars["b"].vectors.file).data
        archive.annotations.write(layout.sidecar("a"), b"{")
        archive.annotations.write(layout.sidecar("._d"), b"\0")
        archive.annotations.write(layout.sidecar("\udcff"), sidecars["d"].model_dump_json().encode())
        add(archive, "b", [seen("A dog.")])
        archive.annotations.write(sidecars["b"].vectors.file, vectors[:200])
        archive.annotations.write(edits_path("c"), b"[]")
        for indexed in (2, 0):
            report = index.update(archive)
            assert (report.indexed, [problem.key for problem in report.failed]) == (indexed, ["\\xff", "a", "b", "c"])
        assert (found(index, "dog"), found(index, "puppy")) == (["c#0", "d#0", "b#0"], ["c#0", "d#0"])
        archive.annotations.write(sidecars["b"].vectors.file, vectors)
        index.update(archive)
        assert "b#0" in found(index, "puppy")

    def test_a_subject_is_matched_by_its_whole_name(self, archive, index):
        add(archive, "a", [shot(concepts={"hot dog": (0.9, 0.9)}), shot(concepts={"dog": (0.9, 0.5)})])
        index.update(archive)
        assert (found(index, "dog", subject=True), found(index, "hot dogs", subject=True)[0]) == (["a#1"], "a#0")

    def test_punctuation_within_a_word_does_not_matter(self, archive, index):
        add(archive, "a", [shot(speech="O’Brien flew 1,000 miles across the U.S. in 5,6 days")])
        index.update(archive)
        for text in ("obrien", "O'Brien's", "1000", "1,000", "US", "u.s", '"the US in"', "6"):
            assert found(index, text) == ["a#0"], text

    def test_a_correction_in_any_script_replaces_the_vector(self, archive, index):
        add(archive, "a", [seen("A clock tower.")])
        correct(archive, "a", 1, caption="Римская арка")
        index.update(archive)
        assert (found(index, "clock tower"), found(index, "арка")) == ([], ["a#0"])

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
            correct(archive, "a", 1, caption="A fox.")
            index.update_video(archive, "a")
            return index.backend.write(*batch)

        add(archive, "a", ["A dog."])
        monkeypatch.setattr(index.backend, "write", edit_then_write)
        index.update(archive)
        assert found(index, "fox") == ["a#0"]

    def test_a_copied_sidecar_is_a_video_of_its_own(self, archive, index):
        archive.annotations.write(layout.sidecar("b"), add(archive, "a", ["A dog."]).model_dump_json().encode())
        index.update(archive)
        hits = index.search(Query("dog"))
        assert [hit.key for hit in hits] == ["a", "b"]
        assert found(index, like=hits[0].id) == ["b#0"]  # by its caption, for want of a vector

    def test_vectors_of_another_encoder_are_not_compared(self, archive, index, open_index):
        add(archive, "a", [seen("A dog.")])
        add(archive, "b", [seen("A dog.")], encoder="other")
        index.update(archive)
        assert (found(index, "puppy"), found(index, "dog")) == (["a#0"], ["a#0", "b#0"])
        assert "other's" in index.videos(["b"])["b"].warnings[0]
        later = open_index(encoder("other"))
        assert (later.update(archive).indexed, found(later, "puppy")) == (2, ["b#0"])

    def test_words_work_without_the_encoder(self, archive, open_index, caplog):
        def fail():
            raise Unusable("no weights")

        add(archive, "a", [seen("A dog."), seen("A tower.")])
        correct(archive, "a", 3, caption="An arch.")
        index = open_index(Encoder("test", fail))
        index.update(archive)
        assert [found(index, text) for text in ("dog", "arch", "puppy")] == [["a#0"], ["a#1"], []]
        assert caplog.messages == ["searching by words alone: no weights"]
        mended = open_index(encoder())
        mended.update(archive)
        assert found(mended, "ruin") == ["a#1"]

    def test_racing_updates_and_searches_settle(self, archive, index, open_index):
        add(archive, "still", [seen("A cat.")])
        index.update(archive)

        def write(number):
            for turn in range(2):
                add(archive, "a", [seen("A dog.")] * 3, version=f"{number}-{turn}")
                open_index(encoder()).update(archive)
                assert found(index, "cat") == ["still#0"]

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(write, range(3)))
        index.update(archive)
        assert {hit.id for hit in index.search(Query("dog"))} == {shot.id for shot in archive.read_sidecar("a").shots}
