import json
from pathlib import Path

from archive.annotated import read_video
from archive.decks import list_decks, read_deck
from tests.sidecars import add_video, folder_archive

OLDEST = Path(__file__).with_name("edits_v1.json")  # the files of edits/ by their paths; never to be changed


def test_version_1_edits_and_decks_open_whole(tmp_path):
    archive = folder_archive(tmp_path)
    add_video(archive, "a.mp4", ["A dog.", "A tower."], assets=False)
    for path, document in json.loads(OLDEST.read_bytes()).items():
        archive.annotations.write(path, json.dumps(document).encode())

    shot = read_video(archive, "a.mp4").shots[1]
    assert (shot.caption, shot.note, shot.tags, len(shot.history)) == ("A Roman arch.", "From the forum", ["Rome"], 4)
    (listed,) = list_decks(archive)
    (slide,) = read_deck(archive, listed.id).slides
    assert (listed.title, slide.key, slide.start_s, slide.end_s) == ("Rome", "a.mp4", 2, 4)
    assert (slide.heading, slide.text) == ("The arch", "Built in 315")
