"""Lets a model work on a video's first keyframes while the rest of the video is being decoded."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any, Generic, TypeVar

from archive.sidecar import Keyframe
from shotscribe.pipeline.base import Stage, StageContext

Analysis = TypeVar("Analysis")


class KeyframeStage(Stage, Generic[Analysis]):
    """A stage whose model takes keyframes in batches, and needs nothing else of the video."""

    @property
    @abstractmethod
    def batch_size(self) -> int: ...

    @abstractmethod
    def analyse(self, context: StageContext, keyframes: list[Keyframe]) -> list[Analysis]:
        """Run the model on one batch. There may be no sidecar yet."""

    def analyses(self, context: StageContext) -> Iterator[tuple[Keyframe, Analysis]]:
        """Yield each keyframe that isn't blank, with its analysis."""
        for keyframes in context.keyframe_batches(self.batch_size):
            early = context.early_batches.pop(_name(keyframes), None)
            yield from zip(keyframes, early.result() if early else self.analyse(context, keyframes), strict=True)


class HeadStart:
    """Analyses keyframes on a thread as they come. The batches are the stage's own, so the results are the same."""

    def __init__(self, load: Callable[[], Stage], context: StageContext) -> None:
        self._load = load  # called once there are keyframes, so that a file that is no video loads no model
        self._context = replace(context, progress=lambda _: None)  # progress from here would hide a hung decoder
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[Keyframe] = []
        self._batches: dict[tuple[str, ...], Future[Any]] = {}

    def add(self, keyframes: list[Keyframe]) -> None:
        """Take a shot's keyframes, and start on any batch that they fill."""
        stage = self._load()
        assert isinstance(stage, KeyframeStage)
        self._waiting += [keyframe for keyframe in keyframes if not keyframe.blank]
        while len(self._waiting) >= (size := stage.batch_size):
            batch, self._waiting = self._waiting[:size], self._waiting[size:]
            self._batches[_name(batch)] = self._thread.submit(stage.analyse, self._context, batch)

    def finish(self) -> dict[tuple[str, ...], Future[Any]]:
        """Wait for the batch in hand, and return those that were begun. Any error is raised when the stage asks."""
        self._thread.shutdown(cancel_futures=True)
        batches, self._batches = self._batches, {}
        return {name: batch for name, batch in batches.items() if not batch.cancelled()}


def _name(batch: list[Keyframe]) -> tuple[str, ...]:
    return tuple(keyframe.image for keyframe in batch)
