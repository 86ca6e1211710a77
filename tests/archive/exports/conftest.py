import pytest

from archive.annotated import read_video
from archive.exports import Links, export
from tests.archive.exports.special_characters import KEY, TEXT
from tests.sidecars import add_video, edit, folder_archive, shot


@pytest.fixture
def archive(tmp_path):
    """An awkward video with every stage's results and an edit, and `bare.mp4` with shots alone."""
    archive = folder_archive(tmp_path)
    shots = [
        shot("A dog.", speech="Good evening", scene="<Opening>", screen_text=["NEWS"], concepts={"dog": (0.9, 0.5)}),
        shot("A bus.", seconds=3, labels=[TEXT, "dusk"]),
        shot(kind="black", scene=TEXT),
    ]
    add_video(archive, KEY, shots, timecode="10:00:00:00", audio_tracks=1)
    edit(archive, KEY, 2, caption=TEXT, note="one\n\n* LOC: two", tags=["@home", "Ελλάδα"])
    add_video(archive, "bare.mp4", [None, None])
    return archive


@pytest.fixture
def exported(archive):
    return lambda name, *keys, **urls: export(name, (read_video(archive, k) for k in keys), Links(archive, **urls))
