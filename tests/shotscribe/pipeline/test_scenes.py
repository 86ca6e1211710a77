import subprocess
import sys

import numpy as np
import pytest

from archive.sidecar import Caption, Concept, ScreenText, Source
from ingest.sound.audio import SAMPLE_RATE
from shotscribe.pipeline.process.executor import StageExecutor
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.stages.scenes import Scenes
from shotscribe.settings import Settings
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, flat, view, write
from tests.ingest.sound.recordings import ffmpeg, wav


def annotate(folder, stages, video=None, previous=None):
    source = Source(key="a", uri="a", version="1", bytes=1)
    task = Annotate(stages, source, previous and previous.model_copy(deep=True), video, folder, "assets/")
    return StageExecutor(Settings(stages="scenes"), lambda _: None).annotate(task)


def shots_of(name, *corners):
    return [frame for x, y in corners for frame in [view(name, x, y, zoom=0.7)] * 25]


@pytest.fixture(scope="module")
def programme(tmp_path_factory):
    """One-second shots: black, three of a cat, black, a lone one, and three of a rocket."""
    folder = tmp_path_factory.mktemp("programme")
    corners = (0, 0), (1, 1), (0, 0.5)
    frames = (
        flat(0, 25) + shots_of(CAT, *corners) + flat(0, 25) + shots_of(ASTRONAUT, (0, 0)) + shots_of(ROCKET, *corners)
    )
    sound = wav(folder / "a.wav", np.random.default_rng(0).normal(0, 0.05, 9 * SAMPLE_RATE))
    video = ffmpeg(f"-i {write(folder / 'picture.mkv', frames)} -i {sound} -c copy", folder / "a.mkv")
    return folder, annotate(folder, ["shots", "scenes"], video)


def test_scenes_tile_the_video_and_black_is_no_scene(programme):
    _, sidecar = programme
    starts_s = [scene.start_s for scene in sidecar.scenes]
    assert [*starts_s, 9] == [0] + [scene.end_s for scene in sidecar.scenes]
    assert set(starts_s) <= {shot.start_s for shot in sidecar.shots}
    assert starts_s[1] >= 4.5
    assert sidecar.scenes[0].title == "Scene 1"
    assert {scene.poster for scene in sidecar.scenes} <= {each.image for each in sidecar.keyframes() if not each.blank}


def test_a_rerun_needs_no_video(programme):
    folder, sidecar = programme
    assert not Scenes.needs_video(sidecar)
    again = annotate(folder, ["scenes"], previous=sidecar)
    assert (again.scenes, again.sound, again.warnings) == (sidecar.scenes, sidecar.sound, [])
    assert Scenes.needs_video(sidecar.model_copy(update={"sound": None}))


def test_titles_come_from_a_card_a_caption_or_concepts(programme):
    folder, sidecar = programme[0], programme[1].model_copy(deep=True)
    for keyframe in sidecar.keyframes():
        keyframe.concepts = [Concept(label=label, score=s, prominence=0) for label, s in [("cat", 0.9), ("rug", 0.3)]]
        keyframe.screen_text = [ScreenText(text="NEWS 24", box=(0.8, 0.02, 0.18, 0.08))]
    card = next(keyframe for keyframe in sidecar.keyframes() if 5 <= keyframe.time_s < 6)
    card.screen_text = [ScreenText(text="The launch", box=(0.3, 0.4, 0.4, 0.1))]
    first, second = annotate(folder, ["scenes"], previous=sidecar).scenes
    assert (first.title, second.title, second.start_s) == ("Cat, rug", "The launch", pytest.approx(5, abs=0.5))
    assert second.poster != card.image

    for keyframe in sidecar.keyframes():
        keyframe.caption = Caption(text="A cat on a rug.", confidence=0.5)
    assert annotate(folder, ["scenes"], previous=sidecar).scenes[0].title == "A cat on a rug"


def test_a_failure_leaves_a_warning_and_the_earlier_work(programme):
    folder, sidecar = programme[0], programme[1].model_copy(deep=True)
    (folder / "sound-1.npy").write_bytes(b"damaged")
    sidecar.sound = "./sound-1.npy"
    after = annotate(folder, ["scenes"], previous=sidecar)
    assert after.warnings[0].startswith("scenes: failed: ")
    assert (after.shots, after.scenes) == (sidecar.shots, sidecar.scenes)


@pytest.mark.parametrize("frames", [flat(0, 10), shots_of(COFFEE, (0, 0))], ids=["black", "one shot"])
def test_a_video_with_no_cut_and_no_sound_is_one_scene(tmp_path, frames):
    sidecar = annotate(tmp_path, ["shots", "scenes"], write(tmp_path / "a.mkv", frames))
    assert [(scene.start_s, scene.end_s) for scene in sidecar.scenes] == [(0, sidecar.video.duration_s)]
    assert (sidecar.sound, sidecar.warnings, Scenes.needs_video(sidecar)) == (None, [], False)


def test_no_torch_is_imported():
    code = "import sys, ingest.sound.levels, shotscribe.pipeline.scenes.detection; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
