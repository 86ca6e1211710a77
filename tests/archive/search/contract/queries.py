"""Queries of one index that never changes."""

import pytest

from archive.errors import InvalidInput
from archive.search import Query
from tests.archive.search.contract.helpers import highlighted, search_ids


class SearchContract:
    """Needs `filled`, an index of what `fill_archive` stores."""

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
            ("dusk", "news/b.mp4#3", "labels", "dusk"),
            ('"low key"', "news/b.mp4#3", "labels", "Low-key"),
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
        assert search_ids(filled, text) == [where]
        assert highlighted(filled.search(Query(text))[0])[0] == (field, mark)

    def test_a_long_text_is_excerpted(self, filled):
        (match,) = filled.search(Query("needle"))[0].matches
        assert len(match.text) < 250
        assert match.text.startswith("…blah ")
        assert match.text.endswith(" blah…")

    @pytest.mark.parametrize("text", ['"fight on the beaches"', "“fight on the beaches”", "fight on the beaches"])
    def test_a_phrase_across_cuts_is_found_where_it_begins(self, filled, text):
        first, *others = filled.search(Query(text))
        assert (first.start_s, highlighted(first)) == (0, [("speech", "fight on the beaches")])
        assert len(others) == text.startswith("fight")

    def test_a_phrase_is_not_found_in_the_shots_before_it(self, filled):
        assert search_ids(filled, '"said Churchill"') == ["news/b.mp4#2"]

    def test_quotes_are_required_and_ordered(self, filled):
        assert search_ids(filled, 'sofa "dog on a sofa"') == ["pets/a.mp4#0"]
        assert search_ids(filled, '"Churchill said"') == search_ids(filled, '"Italy to check"') == []
        assert search_ids(filled, 'churchill"') == ["news/b.mp4#2"]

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
        assert search_ids(filled, "zeppelin") == ["news/b.mp4#2", "pets/a.mp4#3"]

    def test_a_chance_mention_does_not_outrank_a_description(self, filled):
        assert search_ids(filled, "a good dog on a sofa")[0] == "pets/a.mp4#0"
        assert "news/b.mp4#0" in search_ids(filled, "a good dog on a sofa")

    def test_a_correction_takes_nothing_away(self, filled):
        (hit,) = filled.search(Query("clock tower", fields=("picture",)))
        assert hit.caption == "A Roman arch."
        for field in ("caption", "concepts"):
            assert search_ids(filled, "clock", fields=(field,)) == ["news/b.mp4#4"]

    def test_filters_hold_for_pictures_too(self, filled):
        assert search_ids(filled, "puppy", prefix="news/", limit=1) == ["news/b.mp4#5"]
        assert search_ids(filled, "puppy", prefix="news_%") == search_ids(filled, "puppy", prefix="NEWS") == []
        assert search_ids(filled, "zeppelin", fields=("speech",)) == ["news/b.mp4#2"]
        assert search_ids(filled, "zeppelin", fields=("picture",)) == ["pets/a.mp4#3"]
        assert search_ids(filled, '"zeppelin"', fields=("caption", "screen_text")) == []
        assert search_ids(filled, "arch", fields=("caption",)) == search_ids(filled, "italy", fields=("edits",)) != []

    def test_labels_are_a_field_of_their_own(self, filled):
        assert search_ids(filled, "dusk dog", fields=("labels",)) == ["news/b.mp4#3"]
        assert (
            search_ids(filled, "dusk", fields=("caption", "edits", "concepts"))
            == search_ids(filled, '"light dusk"')
            == []
        )

    def test_the_subject_is_not_the_background(self, filled):
        assert search_ids(filled, "dogs", subject=True) == ["pets/a.mp4#0"]
        assert search_ids(filled, "sofa", subject=True) == ["pets/a.mp4#1"]
        assert search_ids(filled, "dog", subject=True, fields=("caption",)) == ["pets/a.mp4#0"]
        assert search_ids(filled, "dog", subject=True, fields=("speech",)) == []

    def test_more_like_this(self, filled):
        (example,) = filled.search(Query('"dog on a sofa"'))
        assert search_ids(filled, like=example.id)[0] == "pets/a.mp4#1"
        assert "pets/a.mp4#0" not in search_ids(filled, like=example.id)
        assert search_ids(filled, like=example.id, prefix="news_") == []
        with pytest.raises(InvalidInput, match="no shot has the id"):
            search_ids(filled, like="gone\ud800")

    def test_pages_join_up(self, filled):
        pages = [search_ids(filled, "dog", limit=3, offset=offset) for offset in (0, 3, 6, 10**30)]
        assert [len(page) for page in pages] == [3, 1, 0, 0]
        assert pages[0] + pages[1] == search_ids(filled, "dog", limit=10**30)

    @pytest.mark.parametrize(
        "text", ["", " ", '"', '""', "\0", "\ud800", "*", "NEAR(x y)", "line:x OR -y^", "\\", "🦕", "xyzzy", "'); --"]
    )
    def test_any_text_is_a_query_and_nonsense_finds_nothing(self, filled, text):
        assert search_ids(filled, text) == search_ids(filled, "dog", prefix=f"x{text}") == []
        assert search_ids(filled, f"{text} churchill") == ["news/b.mp4#2"]

    def test_a_very_long_query_is_cut_short(self, filled):
        assert search_ids(filled, "churchill " + " ".join(f"w{n}" for n in range(100_000))) == ["news/b.mp4#2"]
        assert search_ids(filled, f'"{"the " * 100}" {"x" * 10**6}', subject=True) == []

    def test_doubts_leave_out_what_people_corrected(self, filled):
        most_uncertain = filled.most_uncertain("", 100, 0)
        assert most_uncertain[0].caption == "An animal."
        assert [hit.doubt for hit in most_uncertain] == sorted((hit.doubt for hit in most_uncertain), reverse=True)
        assert len(most_uncertain) == 9
        assert filled.most_uncertain("pets/", 2, 1) == [hit for hit in most_uncertain if hit.key == "pets/a.mp4"][1:3]

    def test_summaries(self, filled):
        assert filled.counts().model_dump() == {"videos": 3, "shots": 14, "duration_s": 28}
        summaries = filled.videos(["pets/a.mp4", "no\udcff.mp4"])
        assert {key: (its.shots, its.duration_s) for key, its in summaries.items()} == {"pets/a.mp4": (4, 8)}
