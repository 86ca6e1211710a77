"""Search by vectors, and the grouping of copies."""

import pytest
from PIL import Image, ImageOps
from skimage import data

from archive import layout
from archive.errors import InvalidInput
from archive.search import Query
from archive.search.weights import SIGLIP_SCALE
from archive.sidecar import SIGNATURE_SUFFIX, Signature
from tests.archive.search.contract.helpers import (
    add,
    embed,
    encoder,
    fill_archive,
    jpeg,
    search_ids,
    shot_with_vector,
    still,
    title_card,
)
from tests.archive.search.takes import studio_take
from tests.ingest.test_signature import record
from tests.sidecars import add_video, shot, write_sidecar


class PictureTests:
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
