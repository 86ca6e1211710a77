"""The search, index and review commands, with the real encoders. `site` holds vectors of the first release."""

from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageOps
from skimage import data

from archive import layout
from archive.errors import UnusableObject
from captioner.config import SIGLIP
from captioner.inference import Captioner
from captioner.sentences import ENCODER, SentenceEncoder
from captioner.text_encoder import TextEncoder
from shotscribe.api import open_archive
from shotscribe.searching import download_encoder
from shotscribe.searching.siglip_queries import debias_query_vectors
from shotscribe.settings import Settings
from tests.archive.search.contract import jpeg, save_correction
from tests.sidecars import add_video, shot
from tests.sites import Site

CAPTIONS = ["A dog running on a beach.", "An airplane flying in the sky.", "A plate of pasta on a table."]


@pytest.fixture(scope="module")
def vectors():
    return SentenceEncoder.load()(CAPTIONS)


@pytest.fixture
def site(tmp_path, vectors):
    site = Site(tmp_path, tmp_path)
    shots = [shot(text, vector=vector, confidence=0.9) for text, vector in zip(CAPTIONS, vectors, strict=True)]
    shots[2].speech, shots[2].confidence = "and then the \x1b[31m jetliner came", 0.05
    add_video(site.archive, "news/a.mp4", shots, assets=False, encoder=ENCODER)
    return site


@pytest.fixture(scope="module")
def photographs():
    return {name: Image.fromarray(getattr(data, name)()) for name in ("cat", "rocket", "coffee", "astronaut")}


@pytest.fixture(scope="module")
def siglip_shots(photographs):
    """With each model loaded once for all the tests that use these."""
    with pytest.MonkeyPatch.context() as patch:
        for model in (Captioner, TextEncoder):
            patch.setattr(model, "load", cache(model.load))
        found = Captioner.load("default", "cpu", captions=False).describe(list(photographs.values()))
        yield [shot(vector=each.contents.vector) for each in found]


@pytest.fixture
def new_site(tmp_path, siglip_shots):
    site = Site(tmp_path, tmp_path)
    add_video(site.archive, "new.mp4", siglip_shots, encoder=SIGLIP)
    return site


def places(ran):
    assert ran.status == 0, ran.err
    return [(hit["key"], hit["start_s"]) for hit in ran.json["hits"]]


def captions(ran):
    assert ran.status == 0, ran.err
    return [hit["caption"] for hit in ran.json["hits"]]


def test_search_updates_the_index_and_answers_as_the_contract_says(shotscribe, site):
    (hit,) = shotscribe(site, "search", "a puppy", "by the sea", "--json").json["hits"]
    assert (hit["key"], hit["start_s"], hit["end_s"], hit["caption"]) == ("news/a.mp4", 0, 2, CAPTIONS[0])
    add_video(site.archive, "b.mp4", ["A puppy."], assets=False)
    assert captions(shotscribe(site, "search", "puppies", "--prefix", "b", "--limit", 1, "--json")) == ["A puppy."]


def test_a_spoken_word_outranks_a_picture_of_it(shotscribe, site):
    assert captions(shotscribe(site, "search", "jetliner", "--json")) == [CAPTIONS[2], CAPTIONS[1]]
    assert captions(shotscribe(site, "search", "jetliner", "--field", "Picture,caption", "--json")) == [CAPTIONS[1]]


@pytest.mark.parametrize("text", ["", "qzxv wkjh", "\udcff", "🦕", "恐龙", "of the"])
def test_nonsense_finds_nothing(shotscribe, site, text):
    assert captions(shotscribe(site, "search", text, "--json")) == []


def test_pictures_are_found_in_any_language_and_absent_things_are_not(shotscribe, new_site):
    reader = open_archive(new_site.archive.annotations.root, videos=new_site.archive.videos.root)
    for text, start_s in {"cat": 0, "Rakete": 2, "šálek kávy": 4, "宇航员": 6, "кошка": 0}.items():
        assert reader.search(text)[0].start_s == start_s, text
    for text in ("giraffe", "a steam train in the snow", "qzxv wkjh", "der Elefant", "\udcff"):
        assert reader.search(text) == [], text
    assert shotscribe(new_site, "search", "giraffe").err == "No shot matches.\n"


def test_a_query_loses_its_language_but_not_a_place_that_it_names(siglip_shots):
    texts = TextEncoder.load()(["a boy is riding a horse", "chlapec jede na koni", "a Greek temple"]).numpy()
    english, czech, temple = debias_query_vectors(texts)
    assert english @ czech / np.linalg.norm(english) / np.linalg.norm(czech) > texts[0] @ texts[1] + 0.02
    assert temple @ texts[2] > 0.995


def test_old_and_new_vectors_are_searched_side_by_side(shotscribe, site, siglip_shots):
    add_video(site.archive, "new.mp4", siglip_shots, encoder=SIGLIP)
    found = places(shotscribe(site, "search", "a rocket or an airplane", "--field", "picture", "--json"))
    assert set(found[:2]) == {("new.mp4", 2), ("news/a.mp4", 2)}


def test_a_still_finds_its_shot_though_cropped_letterboxed_and_recompressed(shotscribe, new_site, photographs):
    still = ImageOps.pad(photographs["coffee"].crop((60, 40, 520, 340)), (240, 320))
    (new_site.folder / "still.jpg").write_bytes(jpeg(still, 30))
    assert places(shotscribe(new_site, "search", "--image", "still.jpg", "--json")) == [("new.mp4", 4)]
    assert places(shotscribe(new_site, "search", "--image", "still.jpg", "--where", "length>=3", "--json")) == []
    reader = open_archive(new_site.archive.annotations.root, videos=new_site.archive.videos.root)
    assert [hit.start_s for hit in reader.search(image=still.convert("RGBA"), where={"length": 2})] == [4]
    Image.new("RGB", (1, 1)).save(new_site.folder / "flat.png")
    assert "one flat colour" in shotscribe(new_site, "search", "--image", "flat.png").err


def test_the_encoder_that_is_downloaded_is_the_configured_models(monkeypatch, tmp_path):
    monkeypatch.setenv("CAPTIONER_ENCODER", str(tmp_path))
    download_encoder(Settings(model="default"))
    with pytest.raises(UnusableObject, match="CAPTIONER_ENCODER"):
        download_encoder(Settings(model="classic"))


def test_people_see_why_each_hit_matched(shotscribe, site):
    heading, reasons = shotscribe(site, "search", "jetliner", "--limit", 1).out.splitlines()
    assert heading.endswith("news/a.mp4  0:04.00–0:06.00  A plate of pasta on a table.")
    assert r"speech: and then the \x1b[31m [jetliner] came" in reasons


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "say what to look for"),
        (["dog", "--field", "smell"], 2, "choose from caption"),
        (["dog", "--limit", "-1"], 2, "--limit"),
        (["dog", "--opensearch", "me:s3cret@host"], 2, "OpenSearch's address"),
        (["--where", "colour=red"], 2, "one of colour, monochrome"),
        (["--like", "a", "--image", "a.jpg"], 2, "not both"),
        (["--image", "missing.jpg"], 1, "missing.jpg can't be read: No such file"),
        (["--image", __file__], 1, "is not an image"),
        (["--like", "nothing"], 1, "no shot has the id nothing"),
    ],
)
def test_mistakes_are_named(shotscribe, site, arguments, status, message):
    ran = shotscribe(site, "search", *arguments)
    assert (ran.status, ran.out, message in ran.err, "s3cret" in ran.err) == (status, "", True, False)


def test_without_the_encoder_words_still_work(shotscribe, site, tmp_path, caplog):
    assert captions(shotscribe(site, "search", "dogs", "--json", CAPTIONER_ENCODER=str(tmp_path))) == [CAPTIONS[0]]
    assert "by words alone" in caplog.text


def test_an_unreadable_sidecar_fails_index_but_not_search(shotscribe, site):
    site.archive.annotations.write(layout.sidecar("bad.mp4"), b"{}")
    ran = shotscribe(site, "index", "--json")
    assert (ran.status, ran.json["shots"], [problem["key"] for problem in ran.json["failed"]]) == (1, 3, ["bad.mp4"])
    ran = shotscribe(site, "search", "pasta", "--json")
    assert (captions(ran), "warning: bad.mp4" in ran.err) == ([CAPTIONS[2]], True)


def test_review_lists_doubtful_captions_until_they_are_corrected(shotscribe, site):
    heading, reasons = shotscribe(site, "review", "news/", "--limit", 1).out.splitlines()
    assert (heading.endswith(CAPTIONS[2]), bool(reasons.strip())) == (True, True)
    save_correction(site.archive, "news/a.mp4", 5, caption="A bowl of noodles.")
    assert sorted(captions(shotscribe(site, "review", "--json"))) == sorted(CAPTIONS[:2])


def test_the_python_api_answers_as_the_command_does(shotscribe, site):
    add_video(site.archive, "b.mp4", [shot(labels=["jetliner"])], assets=False)
    reader = open_archive(site.archive.annotations.root, videos=site.archive.videos.root)
    assert reader.keys() == ["b.mp4", "news/a.mp4"]
    assert [hit.key for hit in reader.search("jetliner", fields="labels")] == ["b.mp4"]
    hits = [hit.model_dump(mode="json") for hit in reader.search("jetliner")]
    assert hits == shotscribe(site, "search", "jetliner", "--json").json["hits"]
