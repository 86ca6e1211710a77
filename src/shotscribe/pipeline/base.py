"""The interface of a stage, for built-in stages and plugins alike."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from archive.sidecar import Keyframe, Label, Sidecar, Source
from shotscribe.pipeline.boxes import pixel_box
from shotscribe.settings import Settings

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_LABEL_CHARACTERS = 500


@dataclass
class StageContext:
    """One video, as a running stage sees it. Stages use local files only; the worker moves them to the store."""

    source: Source
    video: Path | None  # the local file, if a stage that `needs_video` is to run
    scratch: Path  # laid out like the annotations root, with every asset that the sidecar names
    asset_folder: str  # this attempt's own
    progress: Callable[[float], None]  # takes seconds into the video; a stage that stops reporting has hung
    sidecar: Sidecar = field(init=False)  # made by the shots stage, changed in place by the others
    stage: str = field(init=False)  # the running stage's name
    received: Mapping[str, Any] = field(default_factory=dict)  # see `Stage.receives`
    announce: Callable[[list[Keyframe]], None] = lambda _: None  # the shots stage gives it each shot's keyframes
    early_batches: dict[tuple[str, ...], Future[Any]] = field(default_factory=dict)  # see `HeadStart`

    def picture(self, keyframe: Keyframe) -> "Image":
        """Open a stored keyframe as an RGB image, without any black bars. This also reports progress."""
        from PIL import Image

        self.progress(keyframe.time_s)
        with Image.open(self.file(keyframe.image)) as image:
            picture: Image.Image = image.crop(pixel_box(keyframe.picture_box, image.size))
        return picture

    def add_label(self, start_s: float, end_s: float, text: str, score: float | None = None) -> None:
        """Label a span of the video, with a score from 0 to 1 if there is one. Labels are searched and exported."""
        duration_s = self.sidecar.video.duration_s
        if not 0 <= start_s <= min(end_s, duration_s):
            raise ValueError(f"a label from {start_s} to {end_s} s is not a span of this video's {duration_s} s")
        text = " ".join(text.split())
        if not 0 < len(text) <= MAX_LABEL_CHARACTERS:
            raise ValueError(f"a label's text must have 1 to {MAX_LABEL_CHARACTERS} characters, not {len(text)}")
        label = Label(start_s=start_s, end_s=min(end_s, duration_s), text=text, stage=self.stage, score=score)
        self.sidecar.labels.append(label)

    def warn(self, text: str) -> None:
        """Add a warning to the sidecar. It is removed when this stage next runs."""
        # Only the executor may begin a warning with "failed: ", which marks the stage as failed.
        self.sidecar.warnings.append(f"{self.stage}: {re.sub('^failed: ', 'failed, ', text)}")

    def new_asset(self, name: str) -> str:
        """Name a new asset. Write it to `file(asset)`; it is stored for as long as the sidecar holds its name."""
        asset = f"{self.asset_folder}{self.stage}/{name}"
        self.file(asset).parent.mkdir(parents=True, exist_ok=True)
        return asset

    def file(self, asset: str) -> Path:
        """Return an asset's local path."""
        return self.scratch / asset

    def keyframe_batches(self, size: int) -> Iterator[list[Keyframe]]:
        """Yield the keyframes that aren't blank in batches of `size`, and report progress after each."""
        keyframes = [keyframe for keyframe in self.sidecar.keyframes() if not keyframe.blank]
        for start in range(0, len(keyframes), size):
            batch = keyframes[start : start + size]
            yield batch
            self.progress(batch[-1].time_s)


class Stage(ABC):
    """One step of annotation. A subclass is built with no arguments.

    Commands and the supervising process import stages too, so heavy imports belong inside `load` and `run`.
    """

    name: ClassVar[str]
    reads: ClassVar[tuple[str, ...]] = ("shots",)
    """Stages whose results it reads from the sidecar. It runs after them, and again whenever one of them does."""
    receives: ClassVar[tuple[str, ...]] = ()
    """Stages whose return values it finds in `context.received`, if they ran in the same attempt."""
    settings: Settings
    """Set before any method is called."""

    @classmethod
    def needs_video(cls, previous: Sidecar | None) -> bool:
        """Say whether `run` opens the video. If not, a later run works from the `previous` sidecar and its assets."""
        return False

    @abstractmethod
    def fingerprint(self) -> str:
        """Identify the stage's model, options and algorithm. A new value makes stored results out of date."""

    def models(self) -> list[str]:
        """Name the models that the stage runs, for the sidecar's provenance."""
        return []

    def load(self) -> None:  # noqa: B027 (optional)
        """Load models. It is called once in each model process, before `run`."""

    @abstractmethod
    def run(self, context: StageContext) -> object:
        """Put the stage's results in `context.sidecar`, in place of any earlier ones. Its old labels are gone already.

        An exception undoes the changes and leaves a warning, and the other stages still run.
        """
