"""Run the speech stage on a file."""

from archive.sidecar import Source
from shotscribe.pipeline.base import StageContext
from shotscribe.pipeline.registry import create
from shotscribe.settings import Settings


def run(stage, video, folder, progress=lambda _: None):
    """Return the sidecar after the shots stage and `stage`."""
    context = StageContext(Source(key="a", uri="a", version="1", bytes=1), video, folder, "assets/", lambda _: None)
    context.stage = "shots"
    shots = create("shots", Settings(detector="threshold"))
    shots.load()
    shots.run(context)
    context.stage, context.progress = stage.name, progress
    stage.run(context)
    return context.sidecar
