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
        return previous is None or (previous.video.audio_tracks > 0 and not _has_sound(previous))

    def fingerprint(self) -> str:
        return str(ALGORITHM_REVISION)

    def run(self, context: StageContext) -> None:
        from shotscribe.pipeline.scenes.finding import find_scenes

        if self.needs_video(context.sidecar):
            _listen(context)
        context.sidecar.scenes = find_scenes(context)


def _has_sound(sidecar: Sidecar) -> bool:
    return sidecar.sound is not None and sidecar.sound.endswith(f"/{SOUND_FILE}")


def _listen(context: StageContext) -> None:
    import numpy as np

    from ingest.sound.ambience import shot_sounds
    from ingest.sound.audio import Audio

    assert context.video is not None
    sidecar = context.sidecar
    audio = Audio(context.video, sidecar.video.duration_s)
    sounds, soundtrack = shot_sounds(audio, [(shot.start_s, shot.end_s) for shot in sidecar.shots], context.progress)
    sidecar.sound = context.new_asset(SOUND_FILE)
    np.save(context.file(sidecar.sound), sounds)
    for warning in audio.warnings(soundtrack):
        context.warn(warning)
