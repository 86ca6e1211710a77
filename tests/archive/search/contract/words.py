"""How words are matched and weighed."""

import pytest

from archive.errors import UnusableObject
from archive.search import Query, QueryEncoder
from archive.search.weights import MINILM_SCALE
from tests.archive.search.contract.helpers import add, highlighted, save_correction, search_ids, shot_with_vector, still
from tests.sidecars import shot


class WordTests:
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

    def test_a_phrase_is_found_in_very_long_and_repetitive_text(self, archive, index):
        label = " ".join(["antidisestablishment"] * 200)
        add(archive, "a", [
            shot(speech="ever and " * 9000 + "ever more after", concepts={label: (0.9, 0.9)}, screen_text=["a\0z"]),
            shot(speech="more ever and"),
        ])  # fmt: skip
        assert index.update(archive).failed == []
        assert search_ids(index, '"and ever more"') == search_ids(index, '"a z"') == ["a#0"]
        assert search_ids(index, '"more and"') == search_ids(index, "dog", folder="\0", where=("length>=1",)) == []
