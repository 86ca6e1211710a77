"""Filters, embargoes, counts and the review list."""

import pytest
from PIL import Image
from skimage import data

from archive.catalogue import UnknownField
from archive.errors import InvalidInput
from archive.search import Query
from tests.archive.catalogue.helpers import import_csv
from tests.archive.search.contract.helpers import (
    add,
    highlighted,
    jpeg,
    save_correction,
    search_ids,
    shot_with_vector,
    still,
)
from tests.sidecars import add_video, shot


class FilterTests:
    def test_decomposed_escaped_and_very_long_names_are_ordinary(self, archive, index):
        keys = ["cafe\u0301/a.mp4", "caf%xE9/a.mp4", "n" * 249 + ".mp4"]
        for key in keys:
            add(archive, key, ["A dog."])
        assert (index.update(archive).indexed, index.update_video(archive, keys[2]).unchanged) == (3, 1)
        for prefix, key in (("caf\xe9", keys[0]), ("cafe\u0301/", keys[0]), ("caf\udce9", keys[1]), ("n", keys[2])):
            assert search_ids(index, "dog", prefix=prefix) == [f"{key}#0"]
            assert [hit.key for hit in index.most_uncertain(prefix)] == [key]

    def test_filters_by_attributes(self, archive, index):
        add(archive, "a", [
            shot_with_vector("A dog.", attributes={"colour": "monochrome", "motion": "pan", "size": "close-up"}),
            shot_with_vector("A cat.", attributes={"colour": "monochrome", "motion": "static", "size": "wide"}),
            shot_with_vector("A dog.", attributes={"colour": "colour", "motion": "pan", "size": "medium"}, seconds=12),
            shot_with_vector("A dog.", seconds=2.4),
        ])  # fmt: skip
        index.update(archive)
        expected = {
            ("", "Color=B&W"): [0, 1],
            ("", "colour = colour"): [2],
            ("", "colour=monochrome", "MOTION=Pan"): [0],
            ("puppy", "motion=pan"): [0, 2],
            ("cat", "motion=pan"): [],
            ("", "size=closeup"): [0],
            ("", "size>=medium"): [1, 2],
            ("", "length>=2.4"): [2, 8],
            ("", "length<=2"): [0, 1],
            ("", "length>=3", "duration<=12 s"): [2],
            ("", "length=2"): [0, 1, 8],
            ("", "length=2,4"): [8],
        }
        for (text, *where), places in expected.items():
            assert search_ids(index, text, where=tuple(where)) == [f"a#{place}" for place in places], where
        (hit,) = index.search(Query(where=("size=wide",)))
        assert (hit.colour, hit.motion, hit.size, hit.matches) == ("monochrome", "static", "wide", [])

    def test_the_catalogue_is_searched_and_filters(self, archive, index):
        add(archive, "a", [shot_with_vector("A dog."), shot_with_vector("A cat.", seconds=4)], title="REEL_0042")
        add(archive, "cafe\u0301", [shot_with_vector("A dog.")])
        add(archive, "none", [shot_with_vector("A dog.")])
        import_csv(
            archive,
            "key,Title,Synopsis,Date,Rights,Colour,Reels\n"
            f"a,The launch,A liner leaves Belfast. {'More of it. ' * 100}Fireworks.,1987-05,UK only; Cleared,tinted,9\n"
            "café,Belfast,,1979,cleared,,10\n",
        )
        index.update(archive)
        both, cafe = ["a#0", "a#1"], ["cafe\u0301#0"]
        expected = {
            ("launch",): both,
            ("0042",): both,
            ("belfast",): cafe + both,
            ('"liner leaves"',): both,
            ("fireworks",): ["a#0"],
            ("", "RIGHTS=cleared"): both + cafe,
            ("", "date>=1980"): both,
            ("", "date<=1987", "reels>=10"): cafe,
            ("", "date=1987", "length>=3"): ["a#1"],
            ("puppy", "rights=uk only"): ["a#0"],
            ("", "catalogue.colour=tinted"): both,
            ("", "rights=restricted"): [],
        }
        for (text, *where), found in expected.items():
            assert search_ids(index, text, where=tuple(where)) == found, (text, where)
        assert search_ids(index, "liner cat")[0] == "a#1"
        assert search_ids(index, "belfast", fields=("description",)) == both
        assert highlighted(index.search(Query("liner launch"))[0]) == [("title", "launch"), ("description", "liner")]
        assert index.videos(["a"])["a"].title == "The launch"
        with pytest.raises(UnknownField, match=r"'mood' is no field .* colour, motion, size, length, Colour, Date"):
            search_ids(index, where=("mood=sad",))

    def test_excluded_videos_count_as_absent(self, archive, index):
        cat = shot_with_vector("A cat.", image=jpeg(Image.fromarray(data.cat())))
        hidden = add_video(archive, "a-cafe\u0301", [cat, shot_with_vector("A dog.")])
        shown = add_video(archive, "b", [cat])
        index.update(archive)
        assert [len(hit.copies) for hit in index.search(Query("cat"))] == [1]
        for key in ("a-café", "a-cafe\u0301"):
            excluded = frozenset([key, *map(str, range(70_000))])  # more than one `terms` query takes
            for options in ({"text": "cat puppy"}, {"where": ("length>=1",)}, {"image": still("cat")}):
                hits = index.search(Query(**options, limit=1, excluded=excluded))
                assert [(hit.key, hit.copies) for hit in hits] == [("b", [])]
            assert search_ids(index, like=shown.shots[0].id, excluded=excluded) == []
            with pytest.raises(InvalidInput, match="no shot has the id"):
                search_ids(index, like=hidden.shots[0].id, excluded=excluded)
            assert [hit.key for hit in index.most_uncertain(limit=1, excluded=excluded)] == ["b"]
            assert index.counts(excluded).model_dump() == {"videos": 1, "shots": 1, "duration_s": 2}
            assert list(index.videos([hidden.source.key, "b"], excluded)) == ["b"]

    def test_field_values_are_counted_among_the_hits(self, archive, index):
        def counted(**options):
            fields = index.field_values(Query(**options))
            return {each.field: [(value.value, value.shots) for value in each.values] for each in fields}

        add(archive, "a", [shot("A dog.", attributes={"motion": "pan"}), "A cat."])
        add(archive, "b", ["A dog."])
        import_csv(archive, "key,Rights,Date,Summary\na,Cleared,1987-05,Pets\nb,cleared; UK only,1987-06-01,")
        index.update(archive)
        rights = [("Cleared", 3), ("UK only", 1)]
        assert counted() == {"motion": [("pan", 1)], "catalogue.Date": [("1987", 3)], "catalogue.Rights": rights}
        assert counted(text="cat") == {"catalogue.Date": [("1987", 1)], "catalogue.Rights": [("Cleared", 1)]}
        assert counted(excluded=frozenset("b"))["catalogue.Rights"] == [("Cleared", 2)]
        assert counted(where=("catalogue.Rights=UK only",))["catalogue.Date"] == [("1987", 1)]
        assert counted(text="xyzzy") == {}

    def test_a_folder_is_whole_names_at_any_depth_in_any_case(self, archive, index):
        keys = ["News/1987/a", "Newsreel/b", "Old/news/c", "Sce\u0300nes de rue/d"]
        for key in keys:
            add(archive, key, ["A dog."])
        index.update(archive)
        typed = {"news": [0, 2], " /NEWS\\1987/ ": [0], "new": [], "scènes  de rue": [3], "scenes de rue/d": [3]}
        for folder, places in (typed | {"/": range(4), "\udcff": []}).items():
            for hits in (index.search(Query("dog", folder=folder)), index.most_uncertain(folder=folder)):
                assert [hit.key for hit in hits] == [keys[place] for place in places]
        assert search_ids(index, folder="1987") == ["News/1987/a#0"]

    def test_a_review_cursor_holds_while_the_list_shrinks(self, archive, index):
        for key in ("a", "b"):
            add(archive, key, [shot("A dog.", confidence=level) for level in (0.1, 0.7, 0.1, 1 / 3)])
        index.update(archive)
        hits = index.most_uncertain()
        for place, hit in enumerate(hits):
            assert index.most_uncertain(after=hit.cursor) == hits[place + 1 :]
        save_correction(archive, hits[0].key, hits[0].start_s, caption="A cat.")
        index.update(archive)
        assert index.most_uncertain(limit=2, offset=1, after=hits[0].cursor) == hits[2:4]
        for cursor in ("x", "é", "W10", hits[0].cursor[:-3]):
            with pytest.raises(InvalidInput, match="no place in the review list"):
                index.most_uncertain(after=cursor)

    def test_keys_sort_by_code_point(self, archive, index):
        keys = ["B", "Z", "_x", "a", "a b", "ab", "é"]
        for key in keys:
            add(archive, key, ["A dog."])
        index.update(archive)
        assert [hit.key for hit in index.search(Query("dog"))] == [hit.key for hit in index.most_uncertain()] == keys
