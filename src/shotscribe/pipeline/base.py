"""What a stage is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from archive.sidecar import Keyframe, Sidecar, Source
from shotscribe.pipeline.stages.findings import Finding

if TYPE_CHECKING:
    from PIL.Image import Image

    from shotscribe.settings import Settings


@dataclass
class StageContext:
    """One video in the model process. Stages touch local files only; the worker moves them to and from the store."""

    source: Source
    video: Path | None  # there whenever a stage that `needs_video` is to run
    scratch: Path  # laid out like the annotations root, with every asset that the sidecar names
    asset_folder: str  # this attempt's own
    progress: Callable[[float], None]  # takes seconds into the video; a stage whose figure stands still has hung
    sidecar: Sidecar = field(init=False)  # made by the shots stage, changed in place by the others
    stage: str = field(init=False)
    findings: dict[str, Finding] = field(default_factory=dict)  # by keyframe image

    def file(self, asset: str) -> Path:
        return self.scratch / asset

    def new_asset(self, name: str) -> str:
        """Write to `file(asset)` and put the asset anywhere in the sidecar: it is stored for as long as it's there."""
        asset = f"{self.asset_folder}{self.stage}/{name}"
        self.file(asset).parent.mkdir(parents=True, exist_ok=True)
        return asset

    def warn(self, text: str) -> None:
        """The warning goes when the stage next runs."""
        self.sidecar.warnings.append(f"{self.stage}: {text}")

    def keyframe_batches(self, size: int) -> Iterator[list[Keyframe]]:
        """The keyframes that show something, with progress reported after each batch."""
        keyframes = [keyframe for keyframe in self.sidecar.keyframes() if not keyframe.blank]
        for start in range(0, len(keyframes), size):
            batch = keyframes[start : start + size]
            yield batch
            self.progress(batch[-1].time_s)

    def picture(self, keyframe: Keyframe) -> "Image":
        """The stored keyframe less any black bars. `shotscribe.pipeline.boxes` leads back to the whole frame."""
        from PIL import Image

        from shotscribe.pipeline.boxes import pixel_box

        with Image.open(self.file(keyframe.image)) as image:
            picture: Image.Image = image.crop(pixel_box(keyframe.picture_box, image.size))
        return picture


class Stage(ABC):
    """Commands and the supervising process import every stage, so heavy imports belong inside `load` and `run`."""

    name: ClassVar[str]
    reads: ClassVar[tuple[str, ...]] = ("shots",)  # when one of these runs again, so does this stage
    by_default: ClassVar[bool] = True
    settings: "Settings"  # set before any method is called

    @classmethod
    def needs_video(cls, previous: Sidecar | None) -> bool:
        """Otherwise a re-run works from the `previous` sidecar and its assets alone."""
        return False

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes when the same video would give another result, and never with the release alone."""

    def load(self) -> None:  # noqa: B027 (optional)
        """Called once in each model process, before `run`. Whatever goes wrong here is the machine's fault."""

    @abstractmethod
    def run(self, context: StageContext) -> None:
        """Put this stage's results in `context.sidecar`, in place of any that it holds from an earlier run.

        An exception undoes the changes and leaves a warning. `MachineFault` hands the video back instead.
        """
