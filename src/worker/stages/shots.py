"""Reads the video once and begins its sidecar: facts, shots and keyframes."""

from dataclasses import asdict
from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import version

from archive import layout
from archive.sidecar import Keyframe, Provenance, Shot, Sidecar, Video
from ingest import results
from ingest.errors import UnreadableVideo
from ingest.options import IngestOptions, fingerprint
from worker.errors import BadVideo
from worker.stages.base import Stage, Work
from worker.stages.framing import unit


class Shots(Stage):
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

    def run(self, work: Work) -> None:
        from ingest.video import ingest_video

        assert work.video is not None
        folder = work.file(work.new_asset("keyframes"))
        folder.mkdir()
        try:
            ingested = ingest_video(work.video, folder, self.options, work.progress, self._device)
        except UnreadableVideo as error:
            raise BadVideo(str(error)) from error
        cutting = layout.digest(repr((work.source.key, work.source.version, self.fingerprint())))[:20]
        work.sidecar = Sidecar(
            schema_version=1,
            source=work.source,
            video=Video(**asdict(ingested.facts)),
            provenance=Provenance(
                generator=f"shotscribe {version('shotscribe')}", created_at=datetime.now(UTC), stages={}
            ),
            warnings=list(ingested.warnings),
            shots=[_shot(shot, f"{cutting}-{number:05}", work) for number, shot in enumerate(ingested.shots)],
        )


def _shot(shot: results.Shot, shot_id: str, work: Work) -> Shot:
    keyframes = [_keyframe(keyframe, work) for keyframe in shot.keyframes]
    return Shot(**asdict(shot) | {"id": shot_id, "keyframes": keyframes})


def _keyframe(keyframe: results.Keyframe, work: Work) -> Keyframe:
    x, y, width, height = map(unit, keyframe.picture_box)
    return Keyframe(
        time_s=keyframe.time_s,
        frame=keyframe.frame,
        image=keyframe.path.relative_to(work.scratch).as_posix(),
        picture_box=(x, y, width, height),
        blank=keyframe.blank,
    )
