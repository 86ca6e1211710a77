"""Text that is far too long is refused before anything has read it."""

import pytest

import shotscribe
from archive import documents
from archive.access import Embargoes
from archive.annotated import read_video
from archive.decks import Deck, Slide, save_deck
from archive.edits import read_edits, read_edits_with_version, write_edits
from archive.errors import InvalidInput
from archive.transcript_edits import correct_line
from tests.sidecars import add_video, edit, shot

HUGE = "a, " * 700_000
SHOT = {"key": "a.mp4", "time_s": 1, "seen": ""}
SLIDE = {"key": "a.mp4", "start_s": 0, "end_s": 1}
OPERATIONS = "/api/decks/talk/operations"


@pytest.fixture
def characters_read(web, monkeypatch):
    """The length of each text that is sanitised, in an archive with one video and one deck."""
    add_video(web.archive, "a.mp4", [shot("A dog.", speech="Sit down")])
    save_deck(web.archive, Deck(id="talk", slides=[Slide(id="1", **SLIDE)]))
    lengths, pattern = [], documents._UNPRINTABLE

    class Counting:
        def sub(self, replacement, text):
            lengths.append(len(text))
            return pattern.sub(replacement, text)

    monkeypatch.setattr(documents, "_UNPRINTABLE", Counting())
    return lengths


def test_every_route_states_its_limit_and_reads_none_of_the_text(web, characters_read):
    admin, client = web.bearer("admin"), web.client()
    refusals = [
        ("/api/edits", SHOT | {"tags": [HUGE]}, "50 tags of 100 characters"),
        ("/api/edits", SHOT | {"tags": [""] * 200_000}, "50 tags of 100 characters"),
        ("/api/edits", SHOT | {"caption": HUGE}, "A caption may have 1,000"),
        ("/api/edits", SHOT | {"note": HUGE}, "A note may have 10,000"),
        ("/api/edits", SHOT | {"key": HUGE}, "A key may have"),
        ("/api/transcript", SHOT | {"text": HUGE}, "A line may have 1,000"),
        ("/api/embargoes", {"key": "a.mp4", "reason": HUGE}, "A reason may have 500"),
        ("/api/decks", {"title": HUGE}, "A title may have 200"),
        ("/api/decks", {"slides": [SLIDE] * 20_000}, "500 slides"),
        ("/api/decks/talk/slides", {"text": HUGE}, "may have 2,000"),
        ("/api/decks/talk/slides", {"heading": HUGE}, "may have 200"),
        ("/api/decks/talk/slides", SLIDE | {"key": HUGE, "source_version": "1"}, "key of slide 2 may have"),
        (OPERATIONS, {"op": "set", "id": "1", "field": "text", "value": HUGE, "seen": ""}, "A text may have 2,000"),
        (OPERATIONS, {"op": "set", "field": "title", "value": "", "seen": HUGE}, "A title may have 200"),
        (OPERATIONS, {"op": "trim", "id": "1", "start": HUGE}, "A timecode may have"),
    ]
    for path, body, limit in refusals:
        answer = client.post(path, json=body, headers=admin)
        assert (answer.status_code, limit in answer.text, len(answer.text) < 200) == (400, True, True), (path, limit)
    assert sum(characters_read) < 5000
    assert read_edits(web.archive, "a.mp4") is None


def test_so_does_every_function(web, characters_read):
    archive, reader = web.archive, shotscribe.open_archive(**web.roots)
    calls = [
        *(lambda name=name: edit(archive, "a.mp4", 1, **{name: HUGE}) for name in ("caption", "note", "author")),
        lambda: edit(archive, "a.mp4", 1, tags=HUGE.split(",")),
        lambda: correct_line(archive, "a.mp4", 1, HUGE, seen=""),
        lambda: save_deck(archive, Deck(slides=[Slide(text=HUGE)])),
        lambda: Embargoes(archive).add_key("a.mp4", reason=HUGE),
        lambda: Embargoes(archive).add_where([f"rights={HUGE}"]),
        lambda: reader.search("dog", prefix=HUGE),
        lambda: reader.search("dog", where={"title": HUGE}),
    ]
    for call in calls:
        with pytest.raises(InvalidInput, match="may have"):
            call()
    assert [hit.key for hit in reader.search(f"dog {HUGE}")] == ["a.mp4"]  # only its start is read
    assert sum(characters_read) < 5000


def test_a_stored_note_over_the_limits_still_opens_and_blocks_no_other_edit(web):
    add_video(web.archive, "a.mp4", ["A dog."])
    edit(web.archive, "a.mp4", 1, note="Short")
    edits, version = read_edits_with_version(web.archive, "a.mp4")
    edits.edits[0].values = [long_note := "word " * 50_000]
    write_edits(web.archive, edits, version)
    edit(web.archive, "a.mp4", 1, note=long_note, tags=["dog"])
    (view,) = read_video(web.archive, "a.mp4").shots
    assert (view.note, view.tags) == (long_note, ["dog"])
