"""Groups neighbouring shots into scenes, by picture, sound and concepts."""

from archive.sidecar import Sidecar
from shotscribe.pipeline.base import Stage, StageContext

ALGORITHM_REVISION = 1  # raise by hand with any change that moves a boundary, a title or a poster
SOUND_FILE = "sound-1.npy"  # the number is the format's version


class Scenes(Stage):
    name = "scenes"
    reads = ("shots", "captions", "concepts", "text")

    @classmethod
    def needs_video(cls, previous: Sidecar | None) -> bool:
        return previous is None or (previous.video.audio_tracks > 0 and not _has_shot_levels(previous))

    def fingerprint(self) -> str:
        return str(ALGORITHM_REVISION)

    def run(self, context: StageContext) -> None:
        from shotscribe.pipeline.scenes.detection import detect_scenes

        self.read_sound(context)
        context.sidecar.scenes = detect_scenes(context)

    @classmethod
    def read_sound(cls, context: StageContext) -> None:
        """Store all that the stage needs of the video, unless that has been done."""
        if cls.needs_video(context.sidecar):
            _store_shot_levels(context)


def _has_shot_levels(sidecar: Sidecar) -> bool:
    return sidecar.sound is not None and sidecar.sound.endswith(f"/{SOUND_FILE}")


def _store_shot_levels(context: StageContext) -> None:
    """Store each shot's sound levels as an asset, so that a later run needs no video."""
    import numpy as np

    from ingest.sound.audio import AudioReader
    from ingest.sound.levels import shot_levels

    assert context.video is not None
    sidecar = context.sidecar
    audio = AudioReader(context.video, sidecar.video.duration_s)
    sounds, soundtrack = shot_levels(audio, [(shot.start_s, shot.end_s) for shot in sidecar.shots], context.progress)
    asset = context.new_asset(SOUND_FILE)
    np.save(context.file(asset), sounds)
    sidecar.sound = asset
    for warning in audio.warnings(soundtrack):
        context.warn(warning)
