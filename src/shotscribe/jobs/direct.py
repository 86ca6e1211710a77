"""Annotating at a person's request, with no queue. It keeps to the workers' protocol, so both can run at once."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from queue import SimpleQueue

from archive.errors import ArchiveError, Unusable
from archive.jobs.record import Job
from archive.jobs.status import BAD_NAME, printable
from archive.library import Archive
from archive.sidecar import Sidecar
from archive.stores.base import Entry, Store
from shotscribe.jobs.inputs import may_replace
from shotscribe.jobs.runner import Outcome, Runner
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.messages import Progress
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

HELD_POLL_S = 0.5


def annotate_all(
    videos: Iterable[tuple[Store, str]],
    new_annotator: Callable[[], "Annotator"],
    concurrency: int,
    stopping: threading.Event,
) -> Generator[tuple[str, Outcome], None, None]:
    """Each key with its outcome, as it ends. An annotator stays with one thread, as its model process must."""
    waiting = deque(videos)
    news: SimpleQueue[tuple[str, Outcome] | BaseException | None] = SimpleQueue()
    may_retire = threading.Semaphore(concurrency - 1)

    def work() -> None:
        try:
            with closing(new_annotator()) as annotator:
                while not stopping.is_set() and (video := _take(waiting)):
                    outcome = annotator.annotate(*video)
                    news.put((video[1], outcome))
                    if outcome.kind == "machine_fault" and may_retire.acquire(blocking=False):
                        break  # as when the GPU has no room for its models: the others take the rest
            news.put(None)
        except BaseException as error:
            news.put(error)

    # Daemons, so that a store that hangs can't outlast a second Ctrl-C.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(concurrency)]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            while (item := news.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
    except (Exception, GeneratorExit):
        stopping.set()
        for thread in threads:
            thread.join()
        raise


def _take(waiting: deque[tuple[Store, str]]) -> tuple[Store, str] | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


class Annotator:
    def __init__(
        self,
        archive: Archive,
        settings: Settings,
        report: Callable[[str], None],
        stopping: threading.Event,
        concurrency: int,
    ) -> None:
        """`report` is told in a few words what is going on. Setting `stopping` hands the current video back."""
        self._stopping = stopping
        self._key = ""
        self._archive = archive
        self._settings = settings
        self._on_report = report
        self._fingerprints = registry.fingerprints(settings, settings.stages)
        self._models = ModelProcess(settings, lambda progress: self._report(_in_words(progress)), concurrency)
        self._runner = Runner(archive, settings, self._models, self._stopping, unattended=False)

    def annotate(self, videos: Store, key: str) -> Outcome:
        """Make the sidecar current. Without one in the outcome, its reason says why."""
        self._key = key
        self._report("starting")
        if printable(key) != key:
            return Outcome("failed", BAD_NAME)
        tries_left = self._settings.max_tries
        while True:
            try:
                outcome = self._once(videos, key)
            except ArchiveError as error:
                return Outcome("failed", str(error))
            if outcome.kind == "skipped":
                self._report("waiting for the worker that holds it")
                time.sleep(HELD_POLL_S)
            else:
                tries_left -= 1
            if outcome.kind in ("done", "failed", "machine_fault") or not tries_left or self._stopping.is_set():
                return outcome

    def close(self) -> None:
        self._models.close()

    def _report(self, doing: str) -> None:
        self._on_report(f"{self._key}: {doing}")

    def _once(self, videos: Store, key: str) -> Outcome:
        entry = videos.stat(key)
        if entry is None:
            return Outcome("failed", "it was deleted")
        job, sidecar = self._archive.jobs.read(key), self._sidecar(key)
        if sidecar and not may_replace(sidecar.source, videos.uri(key), entry):
            return Outcome(
                "failed",
                f"its key is taken by a different video, {sidecar.source.uri}; rename it, annotate a folder that "
                "holds both, or choose other --annotations",
            )
        if sidecar and self._is_current(job, sidecar, videos.uri(key), entry):
            return Outcome("done", sidecar=sidecar)
        return self._runner.annotate(videos, key)

    def _sidecar(self, key: str) -> Sidecar | None:
        with suppress(Unusable):  # a damaged one is replaced
            return self._archive.read_sidecar(key)
        return None

    def _is_current(self, job: Job | None, sidecar: Sidecar, uri: str, entry: Entry) -> bool:
        if job is None or job.state != "done":
            return False
        same_source = job.uri == sidecar.source.uri == uri and job.version == sidecar.source.version == entry.version
        return same_source and not registry.stale(sidecar.fingerprints(), self._fingerprints)


def _in_words(progress: Progress) -> str:
    if progress.loading:
        return f"loading the {progress.stage} stage"
    minutes, seconds = divmod(int(progress.position_s), 60)
    return f"{progress.stage} {minutes}:{seconds:02}"
