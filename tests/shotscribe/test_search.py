"""The search, index and review commands, with the real sentence encoder."""

import pytest

from archive import layout
from captioner.sentences import ENCODER, SentenceEncoder
from shotscribe.api import open_archive
from tests.archive.search.contract import save_correction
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
