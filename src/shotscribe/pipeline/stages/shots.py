"""The shots stage: read the video once, and begin its sidecar with facts, shots and keyframes."""

from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from importlib import import_module
from importlib.metadata import version

from archive.sidecar import SIGNATURE_SUFFIX, Keyframe, Provenance, Shot, Sidecar, Signature, Video
from ingest import results
from ingest.errors import UnreadableVideo
from ingest.options import IngestOptions, fingerprint
from shotscribe.errors import BadVideo
from shotscribe.pipeline.base import Stage, StageContext
from shotscribe.pipeline.boxes import unit


class Shots(Stage):
    """Runs ingest. Shot ids come from the source's key and version and this stage's fingerprint."""

    name = "shots"
    reads = ()

    @classmethod
    def needs_video(cls, previous: Sidecar | None) -> bool:
        return True

    @property
    def options(self) -> IngestOptions:
        return IngestOptions(detector=self.settings.detector, every_frame=self.settings.every_frame)

    def fingerprint(self) -> str:
        return fingerprint(self.options)

    def load(self) -> None:
        import_module("ingest.video")
        from ingest.reading.hardware import open_device

        self._device = open_device(self.settings.hwaccel)

    def run(self, context: StageContext) -> None:
        from ingest.video import ingest_video

        assert context.video is not None
        folder = context.file(context.new_asset("keyframes"))
        folder.mkdir()

        def announce(shot: results.Shot) -> None:
            context.announce([_keyframe(keyframe, context) for keyframe in shot.keyframes])

        try:
            ingested = ingest_video(context.video, folder, self.options, context.progress, self._device, announce)
        except UnreadableVideo as error:
            raise BadVideo(str(error)) from error
        shot_id = partial(context.source.shot_id, self.fingerprint())
        context.sidecar = Sidecar(
            schema_version=1,
            source=context.source,
            video=Video(**asdict(ingested.facts)),
            provenance=Provenance(
                generator=f"shotscribe {version('shotscribe')}", created_at=datetime.now(UTC), stages={}
            ),
            warnings=list(ingested.warnings),
            shots=[_shot(shot, shot_id(number), context) for number, shot in enumerate(ingested.shots)],
        )


def _shot(shot: results.Shot, shot_id: str, context: StageContext) -> Shot:
    keyframes = [_keyframe(keyframe, context) for keyframe in shot.keyframes]
    return Shot(**asdict(shot) | {"id": shot_id, "keyframes": keyframes, "signature": _store_signature(shot, context)})


def _store_signature(shot: results.Shot, context: StageContext) -> Signature | None:
    if shot.signature is None:
        return None
    asset = context.new_asset(f"{shot.start_frame:08}{SIGNATURE_SUFFIX}")
    context.file(asset).write_bytes(shot.signature.png)
    return Signature(file=asset, step_s=shot.signature.step_s)


def _keyframe(keyframe: results.Keyframe, context: StageContext) -> Keyframe:
    x, y, width, height = map(unit, keyframe.picture_box)
    return Keyframe(
        time_s=keyframe.time_s,
        frame=keyframe.frame,
        image=keyframe.path.relative_to(context.scratch).as_posix(),
        picture_box=(x, y, width, height),
        blank=keyframe.blank,
    )
