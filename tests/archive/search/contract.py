"""What every backend must do. Each backend's test file inherits these, and gives them an `index`."""

import io
import shutil
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from skimage import data

from archive import layout
from archive.annotated import read_video
from archive.catalogue import Catalogue, UnknownField
from archive.catalogue.store import shard_path
from archive.edits import edits_path, save_edit
from archive.errors import InvalidInput, StoreError, UnusableObject
from archive.search import Query, QueryEncoder
from archive.search.weights import MINILM_SCALE, SIGLIP_SCALE
from archive.sidecar import SIGNATURE_SUFFIX, Signature
from tests.archive.catalogue.helpers import import_csv
from tests.archive.search.takes import studio_take
from tests.ingest.test_signature import record
from tests.sidecars import add_video, shot, write_sidecar

SYNONYMS = {"puppy": "dog", "zeppelin": "plane", "ruin": "arch"}


def embed(texts, width=384):
    """Bags of words, so that a test can say how alike a picture and a query are. Commands use the real one."""
    bags = [[SYNONYMS.get(word, word) for word in text.lower().strip(".").split() if len(word) > 2] for text in texts]
    return np.array([sum((_direction(word, width) for word in bag), np.zeros(width)) for bag in bags], np.float32)


def _direction(word, width):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=width)


def shot_with_vector(caption, picture=None, **rest):
    return shot(caption, vector=embed([picture or caption])[0], **rest)


def encoder(name="test", width=384, scale=MINILM_SCALE, loaded=None):
    """The list `loaded` gains the name whenever one of the encoder's models loads."""

    def load(model):
        (loaded if loaded is not None else []).append(name)
        return model

    def embed_still(image):
        return embed([image.info["shows"]], width)[0]

    return QueryEncoder(name, width, scale, lambda: load(lambda texts: embed(texts, width)), lambda: load(embed_still))


def still(shows):
    image = Image.new("RGB", (8, 8))
    image.info["shows"] = shows
    return image


def jpeg(image, quality=90):
    image.convert("RGB").save(file := io.BytesIO(), "JPEG", quality=quality)
    return file.getvalue()


def title_card(text):
    card = Image.new("RGB", (480, 270), "navy")
    ImageDraw.Draw(card).text((240, 135), text, "white", anchor="mm", font_size=28)
    return card


def save_correction(archive, key, time_s, **values):
    save_edit(archive, key, time_s, seen=read_video(archive, key).shot_at(time_s).revision, **values)


def search_ids(index, text="", **options):
    """Each hit as its key and its shot's place, such as a.mp4#0."""
    return [f"{hit.key}#{hit.start_s / 2:.0f}" for hit in index.search(Query(text, **options))]


def highlighted(hit):
    return [(match.field, match.text[start:end]) for match in hit.matches for start, end in match.spans]


def add(archive, key, shots, **facts):
    return add_video(archive, key, shots, assets=False, **facts)


def fill_archive(archive):
    add(archive, "pets/a.mp4", [
        shot_with_vector("A dog on a sofa.", concepts={"dog": (0.9, 0.8), "sofa": (0.6, 0.1)}, confidence=0.9),
        shot_with_vector("A sofa and a dog.", concepts={"dog": (0.9, 0.1), "sofa": (0.9, 0.7)}, confidence=0.2),
        shot_with_vector("An animal.", "dog", confidence=0.1),
        shot_with_vector("A plane.", confidence=0.5),
    ])  # fmt: skip
    add(archive, "news/b.mp4", [
        shot_with_vector("A man at a desk.", speech="Good evening. We shall fight"),
        shot_with_vector("Two women.", speech="on the"),
        shot_with_vector("A crowd.", speech="beaches, said Churchill of the zeppelin"),
        shot(screen_text=["THE NIGHT", "MAIL 1936"], labels=["Low-key light", "dusk"]),
        shot_with_vector("A clock tower.", concepts={"clock": (0.9, 0.6), "sky": (0.5, 0.1)}, confidence=0.05),
        shot_with_vector("A street.", "dog street", speech="To be or not to be"),
    ])  # fmt: skip
    add(archive, "news_%/c.mp4", [
        shot(speech="Le café de Zoë à Łódź, Straße 5"),
        shot(speech="我在北京大学读书", screen_text=["東京タワー"]),
        shot(speech="서울에서 ภาษาไทยง่าย Москва हिन्दी"),
        shot("A boy's kite.", speech="blah " * 200 + "the needle is here " + "blah " * 200),
    ])  # fmt: skip
    save_correction(
        archive, "news/b.mp4", 9, caption="A Roman arch.", note="Filmed by Ōta 🎉", tags=["Italy", "to check"]
    )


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


class UpdateContract:
    """Needs `archive`, and `open_index(*encoders)`, which opens the same index each time."""

    @pytest.fixture
    def index(self, open_index):
        return open_index(encoder())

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

    def test_decomposed_escaped_and_very_long_names_are_ordinary(self, archive, index):
        keys = ["cafe\u0301/a.mp4", "caf%xE9/a.mp4", "n" * 249 + ".mp4"]
        for key in keys:
            add(archive, key, ["A dog."])
        assert (index.update(archive).indexed, index.update_video(archive, keys[2]).unchanged) == (3, 1)
        for prefix, key in (("caf\xe9", keys[0]), ("cafe\u0301/", keys[0]), ("caf\udce9", keys[1]), ("n", keys[2])):
            assert search_ids(index, "dog", prefix=prefix) == [f"{key}#0"]
            assert [hit.key for hit in index.most_uncertain(prefix)] == [key]

    def test_a_subject_is_matched_by_its_whole_name(self, archive, index):
        add(archive, "a", [shot(concepts={"hot dog": (0.9, 0.9)}), shot(concepts={"dog": (0.9, 0.5)})])
        index.update(archive)
        assert (search_ids(index, "dog", subject=True), search_ids(index, "hot dogs", subject=True)[0]) == (
            ["a#1"],
            "a#0",
        )

    def test_punctuation_within_a_word_does_not_matter(self, archive, index):
        add(archive, "a", [shot(speech="O’Brien flew 1,000 miles across the U.S. in 5,6 days")])
        index.update(archive)
        for text in ("obrien", "O'Brien's", "1000", "1,000", "US", "u.s", '"the US in"', "6"):
            assert search_ids(index, text) == ["a#0"], text

    def test_words_are_found_in_sentences_without_spaces(self, archive, index):
        sentences = {
            "thai": ("ผมชอบกินข้าวผัดที่กรุงเทพมหานคร", ["ข้าว", "กรุงเทพ"]),
            "lao": ("ຂ້ອຍມັກກິນເຂົ້າໜຽວຢູ່ວຽງຈັນ", ["ເຂົ້າ", "ວຽງຈັນ"]),
            "burmese": ("ကျွန်တော်ရန်ကုန်မြို့မှာနေပါတယ်", ["ရန်ကုန်", "မြို့"]),
            "khmer": ("ខ្ញុំរស់នៅទីក្រុងភ្នំពេញ", ["ក្រុង", "ភ្នំពេញ"]),
        }
        for key, (sentence, _) in sentences.items():
            add(archive, key, [shot(speech=f"🎬{sentence}")])
        add(archive, "rank", [shot(speech="หมาเห่า"), shot(speech="เขามาแล้ว")])
        index.update(archive)
        for key, (sentence, words) in sentences.items():
            for word in (*words, sentence):
                (hit,) = index.search(Query(word))
                assert (hit.key, highlighted(hit)) == (key, [("speech", word)])
        assert highlighted(index.search(Query("ข้าวชอบ"))[0]) == [("speech", "ชอบ"), ("speech", "ข้าว")]
        assert search_ids(index, "มหาสมุทร") == []  # "ocean" only shares letters with the name of Bangkok
        assert search_ids(index, "มา") == ["rank#1", "rank#0"]  # "come" as a word, then as the end of "dog"

    def test_the_longest_queries_keep_within_opensearchs_1024_clauses(self, archive, index):
        words = [f"word{number}" for number in range(32)]
        text = " ".join(words)
        everywhere = shot_with_vector(text, speech=text, concepts=dict.fromkeys(words, (0.9, 0.9)))
        add(archive, "a", [everywhere, shot(speech="word31"), shot(speech="ชอบกินข้าว" * 80)])
        index.update(archive)
        for query in (text, " ".join(f'"{word}"' for word in words)):
            for options in ({}, {"fields": ("caption", "speech", "edits", "labels")}):
                assert search_ids(index, query, subject=True, **options) == ["a#0"]
        assert search_ids(index, text) == ["a#0", "a#1"]
        assert search_ids(index, "ชอบกินข้าว" * 100) == ["a#2"]

    def test_an_index_of_an_earlier_format_is_rebuilt(self, archive, open_index, monkeypatch):
        add(archive, "a", [shot(labels=["dusk"])])
        with monkeypatch.context() as earlier:
            earlier.setattr(sys.modules[type(open_index(encoder()).backend).__module__], "term_line", lambda _: "")
            for module in ("cluster", "embedded"):
                earlier.setattr(f"archive.search.{module}.INDEX_VERSION", 1)
            old = open_index(encoder())
            assert (old.update(archive).indexed, search_ids(old, "dusk")) == (1, [])
        index = open_index(encoder())
        assert (index.update(archive).indexed, search_ids(index, "dusk")) == (1, ["a#0"])

    def test_a_corrected_shot_keeps_its_likeness_and_wins_by_its_new_words(self, archive, index):
        tower = shot_with_vector("A tower.", concepts={"tower": (0.9, 0.9)})
        add(archive, "a", [tower] * 9 + [shot_with_vector("A stone.", "stone tower"), shot_with_vector("A cow.")])
        save_correction(archive, "a", 19, caption="Римская башня")
        save_correction(archive, "a", 21, tags=["tower"])
        index.update(archive)
        (corrected,) = index.search(Query("башня"))
        assert search_ids(index, like=corrected.id) == [f"a#{number}" for number in range(9)]
        assert search_ids(index, "tower")[:2] == ["a#10", "a#0"]

    def test_an_unsure_caption_weighs_less(self, archive, index):
        add(archive, "a", [shot("A dog.", unsure=True, confidence=0.9), shot("A dog.", confidence=0.9)])
        index.update(archive)
        assert search_ids(index, "dog") == ["a#1", "a#0"]
        assert [hit.reasons for hit in index.most_uncertain()] == [["the model was unsure"], []]

    def test_every_keyframe_counts(self, archive, index):
        views = [shot_with_vector(word) for word in ("harbour", "crane", "ferry", "gull", "rope")]
        add(archive, "a", [shot_with_vector("quay", more_keyframes=views), shot(), shot_with_vector("ferry")])
        index.update(archive)
        assert search_ids(index, "ferry", fields=("picture",)) == ["a#2", "a#0"]
        (hit,) = index.search(Query(image=still("gull")))
        assert (hit.start_s, hit.score, hit.matches[0].text) == (0, pytest.approx(0.6, abs=0.01), "similarity 1.00")

    def test_words_and_filters_narrow_a_search_by_a_still(self, archive, index):
        add(archive, "a", [shot_with_vector("ferry"), shot_with_vector("ferry", speech="Dover", seconds=4)])
        index.update(archive)
        assert search_ids(index, image=still("ferry")) == ["a#0", "a#1"]
        assert search_ids(index, "dover", image=still("ferry")) == ["a#1", "a#0"]
        assert search_ids(index, image=still("ferry"), where=("length>=3",)) == ["a#1"]
        assert search_ids(index, image=still("meadow")) == []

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

    def test_a_video_is_found_by_its_name_folders_and_title(self, archive, index):
        add(archive, "Köln/reel_2/dom_1952.mp4", [shot(), shot_with_vector("A crane.")], title="Der Wiederaufbau")
        add(archive, "other.mp4", [shot_with_vector("A crane."), shot_with_vector("2 men.")])
        index.update(archive)
        named = ["Köln/reel_2/dom_1952.mp4#0", "Köln/reel_2/dom_1952.mp4#1"]
        for text in ("koeln", "dom", "1952", "reel 2", "wiederaufbau", '"dom_1952.mp4"'):
            assert search_ids(index, text)[:2] == named, text
        assert search_ids(index, "dom crane")[0] == named[1]
        assert search_ids(index, "2 men") == ["other.mp4#1"]
        assert search_ids(index, "dom", fields=("speech",)) == []
        assert highlighted(index.search(Query("Köln Wiederaufbau"))[0]) == [
            ("title", "Wiederaufbau"),
            ("file_name", "Köln"),
        ]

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

    def test_an_encoded_still_finds_what_its_picture_does(self, archive, index):
        index.update(archive)
        with pytest.raises(InvalidInput, match="concepts stage"):
            index.encode_still(still("plane"))
        fill_archive(archive)
        index.update(archive)
        text = index.encode_still(still("plane"))
        assert index.search(Query(still=text)) == index.search(Query(image=still("plane"))) != []
        for damaged in (text[:-4], text[1:], "é", "."):
            with pytest.raises(InvalidInput, match="choose the picture again"):
                index.search(Query(still=damaged))

    def test_pictures_are_forgotten_when_another_process_erases_their_video(self, archive, index):
        index.update(archive)
        for key in "ab":
            add_video(archive, key, [shot_with_vector("A cat.", image=jpeg(Image.fromarray(data.cat())))])
            index.update_video(archive, key)
        cached = index._copies._cached_thumbnails.cache_info
        index.search(Query("cat"))
        index.update_video(archive, "a")
        assert cached().currsize == 2
        archive.annotations.delete(archive.sidecar_path("b"))
        index.backend.erase("b")
        index.update(archive)
        assert cached().currsize == 0

    def test_an_erased_video_is_gone_at_once(self, archive, index):
        for key in "ab":
            add(archive, key, ["A dog."])
        index.update(archive)
        for key in ("a", "never indexed"):
            index.erase_video(archive, key)
        assert (search_ids(index, "dog"), index.counts().videos) == (["b#0"], 1)

    def test_spellings_compounds_and_numbers(self, archive, index):
        add(archive, "a", [
            shot(speech="Hans Mu\u0308ller steht auf der Rheinbrücke", screen_text=["SCENE12"]),
            shot(speech="Frau Schroeder und die Brücke", screen_text=["Scene 7"]),
            shot(speech="speaking of transport, the war is over, said the poet"),
        ])  # fmt: skip
        index.update(archive)
        expected = {
            "Mueller": [(0, "Mu\u0308ller")],
            "muller": [(0, "Mu\u0308ller")],
            '"Hans Mueller"': [(0, "Hans Mu\u0308ller")],
            "Schröder": [(2, "Schroeder")],
            '"Frau Schröder"': [(2, "Frau Schroeder")],
            "Brücke": [(2, "Brücke"), (0, "Rheinbrücke")],
            "bruecke": [(2, "Brücke"), (0, "Rheinbrücke")],
            "Rhein": [(0, "Rheinbrücke")],
            "scene 12": [(0, "SCENE12"), (2, "Scene")],
            "SCENE7": [(2, "Scene 7")],
            "war memorial": [(4, "war")],
            **{text: [] for text in ("der Elefant", "die Giraffe und der Zoo", "king", "port", "pot", "scene1")},
        }
        for text, hits in expected.items():
            assert [(hit.start_s, highlighted(hit)[0][1]) for hit in index.search(Query(text))] == hits, text

    def test_copies_come_as_one_hit_and_look_alikes_do_not(self, archive, index):
        photograph = Image.fromarray(data.astronaut()).resize((480, 270))
        moved = photograph.copy()
        moved.paste(ImageOps.mirror(photograph.crop((140, 20, 300, 150))), (140, 20))  # the same set, another take
        pictures = {
            "original": [jpeg(photograph), jpeg(photograph)],
            "recut": [jpeg(photograph.resize((320, 180)).point(lambda level: 16 + 0.85 * level), 40)],
            "take": [jpeg(moved)],
            "card-1": [jpeg(title_card("The harbour, part 1"))],
            "card-2": [jpeg(title_card("The harbour, part 2"))],
            "card-3": [jpeg(title_card("The harbour, part 1").resize((320, 180)), 50)],
            "black-1": [jpeg(title_card(""))],
            "black-2": [jpeg(title_card(""))],
            "damaged": [b"no picture"],
        }
        for key, images in pictures.items():  # all have one vector, so only their pixels tell them apart
            add_video(archive, key, [shot_with_vector("An astronaut.", image=image) for image in images])
        index.update(archive)
        hits = index.search(Query("astronaut"))
        assert {hit.key: [copy.key for copy in hit.copies] for hit in hits if hit.copies} == {
            "card-1": ["card-3"],
            "original": ["recut"],
        }
        assert len(hits) == 8
        assert [
            hit for offset in range(0, 9, 3) for hit in index.search(Query("astronaut", limit=3, offset=offset))
        ] == hits
        assert search_ids(index, "astronaut", prefix="recut") == ["recut#0"]

    def test_signatures_join_copies_whose_keyframes_differ_and_part_takes_whose_keyframes_agree(self, archive, index):
        take, other = studio_take(1, 75), studio_take(2, 75)
        videos = {  # each one's frames and keyframe
            "a-original": (take, take[0]),
            "b-trimmed": (take[20:60], take[40]),
            "c-other-take": (other, take[0]),
            "d-signature-lost": (take[20:60], take[30]),
        }
        for key, (frames, keyframe) in videos.items():
            sidecar = add_video(
                archive, key, [shot_with_vector("An astronaut.", image=jpeg(Image.fromarray(keyframe)))]
            )
            file, signature = f"{layout.assets(key)}0{SIGNATURE_SUFFIX}", record(frames)
            if "lost" not in key:
                archive.annotations.write(file, signature.png)
            sidecar.shots[0].signature = Signature(file=file, step_s=signature.step_s)
            write_sidecar(archive, sidecar)
        index.update(archive)
        assert {hit.key: [copy.key for copy in hit.copies] for hit in index.search(Query("astronaut"))} == {
            "a-original": ["b-trimmed"],
            "c-other-take": [],
            "d-signature-lost": [],
        }

    def test_pages_stay_full_behind_many_copies(self, archive, index, monkeypatch):
        monkeypatch.setattr("archive.search.index.COPY_LOOKAHEAD", 2)
        ident = shot_with_vector("A cat.", image=jpeg(Image.fromarray(data.cat())))
        for number in range(7):
            add_video(archive, f"ident-{number}", [ident])
        add(archive, "last", [shot_with_vector("A cat.", "cat sofa")] * 2)
        index.update(archive)
        pages = [index.search(Query("cat", limit=1, offset=offset)) for offset in range(4)]
        assert [[(hit.key, len(hit.copies)) for hit in page] for page in pages] == [
            [("ident-0", 6)], [("last", 0)], [("last", 0)], []
        ]  # fmt: skip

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

    def test_each_encoder_is_loaded_for_its_own_vectors_and_compared_with_no_other(self, archive, open_index):
        loaded, cat = [], jpeg(Image.fromarray(data.cat()))
        wide = encoder("wide", 768, SIGLIP_SCALE, loaded)
        index = open_index(encoder(loaded=loaded), encoder("twin", loaded=loaded), wide)
        add(archive, "unknown", [shot_with_vector("A dog.")], encoder="unknown")
        index.update(archive)
        assert (search_ids(index, "puppy"), search_ids(index, "dog"), loaded) == ([], ["unknown#0"], [])
        assert "unknown's" in index.videos(["unknown"])["unknown"].warnings[0]

        add_video(archive, "old", [shot_with_vector("A dog.", image=cat)] * 2)
        index.update(archive)
        assert (search_ids(index, "puppy"), loaded) == (["old#0", "old#1"], ["test"])

        add_video(archive, "twin", [shot_with_vector("A dog.", image=cat)], encoder="twin")
        dog, *noise = embed(["dog", "noise"], 768)  # a good match has a cosine of about 0.12 in SigLIP's space
        add(archive, "new", [shot(vector=0.12 * dog + noise[0] - dog * (dog @ noise[0]) / (dog @ dog))], encoder="wide")
        add(archive, "weak", [shot_with_vector("A park.", "dog park bench lawn pond")])
        index.update(archive)
        assert search_ids(index, "puppy") == ["old#0", "old#1", "twin#0", "new#0", "weak#0"]
        assert search_ids(index, like=index.search(Query("puppy"))[0].id) == ["old#1", "weak#0"]

    def test_words_work_without_the_encoder(self, archive, open_index, caplog):
        def fail():
            raise UnusableObject("no weights")

        add(archive, "a", [shot_with_vector("A dog.")])
        index = open_index(QueryEncoder("test", 384, MINILM_SCALE, fail, fail))
        index.update(archive)
        assert [search_ids(index, text) for text in ("dog", "puppy")] == [["a#0"], []]
        assert (caplog.messages, index.encoder_error) == (["searching by words alone: no weights"], "no weights")
        with pytest.raises(UnusableObject, match="can't search by a picture: no weights"):
            index.search(Query(image=still("dog")))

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
