"""Annotates videos on request, with no queue. It uses the workers' leases, so both can run at once."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from queue import SimpleQueue

from archive.errors import ArchiveError, DamagedSidecar
from archive.identity import identify_video
from archive.jobs.record import Job
from archive.sidecar import Sidecar
from archive.stores.base import Entry, Store
from archive.stores.folder import FolderStore
from archive.subtitle_names import versions_by_name
from shotscribe.jobs.inputs import Input, may_replace_sidecar
from shotscribe.jobs.outcomes import Outcome
from shotscribe.jobs.runner import Runner
from shotscribe.jobs.subtitle_files import find_subtitle_files
from shotscribe.pipeline import registry
from shotscribe.pipeline.process.messages import Progress
from shotscribe.pipeline.process.supervisor import ModelProcess
from shotscribe.settings import Settings

LEASE_POLL_S = 0.5


def annotate_videos(
    videos: Sequence[Input],
    settings: Settings,
    *,
    force: bool = False,
    concurrency: int = 1,
    on_progress: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> Generator[tuple[str, Outcome], None, None]:
    """Annotate each video on up to `concurrency` threads. Yields each key with its outcome, as it ends."""
    waiting, stopping = deque(videos), stop or threading.Event()
    concurrency = max(min(concurrency, len(videos)), 1)
    results: SimpleQueue[tuple[str, Outcome] | BaseException | None] = SimpleQueue()
    spare_threads = threading.Semaphore(concurrency - 1)

    def work() -> None:
        try:
            # An annotator stays with one thread, as its model process must.
            with closing(Annotator(settings, on_progress or (lambda _: None), stopping, concurrency)) as annotator:
                while not stopping.is_set() and (video := _pop(waiting)):
                    outcome = annotator.annotate(*video, force=force)
                    results.put((video[1], outcome))
                    if outcome.kind == "machine_fault" and spare_threads.acquire(blocking=False):
                        break  # as when the GPU has no room for its models: the other threads take the rest
            results.put(None)
        except BaseException as error:
            results.put(error)

    # Daemons, so that a store that hangs can't outlast a second Ctrl-C.
    threads = [threading.Thread(target=work, daemon=True) for _ in range(concurrency)]
    for thread in threads:
        thread.start()
    try:
        for _ in threads:
            while (item := results.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item
    except BaseException as error:
        already_stopping = stopping.is_set()
        stopping.set()
        if not (already_stopping and isinstance(error, KeyboardInterrupt)):
            for thread in threads:
                thread.join()
        if not already_stopping:
            stopping.clear()  # it may be the caller's, to be used again
        raise


def _pop(waiting: deque[Input]) -> Input | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


class Annotator:
    """Annotates one video after another with one model process."""

    def __init__(
        self, settings: Settings, on_progress: Callable[[str], None], stopping: threading.Event, concurrency: int
    ) -> None:
        self._stopping = stopping
        self._key = ""
        self._archive = settings.open_archive()
        self._settings = settings
        self._on_progress = on_progress
        self._fingerprints = registry.fingerprints(settings)
        self._models = ModelProcess(settings, lambda progress: self._report(_describe(progress)), concurrency)
        self._runner = Runner(self._archive, settings, self._models, self._stopping, unattended=False)

    def annotate(
        self, videos: Store, key: str, subtitle_files: Sequence[str] | None = None, *, force: bool = False
    ) -> Outcome:
        """Bring a video's sidecar up to date, waiting for any worker that holds it and trying again after a crash."""
        self._key = key
        self._report("starting")
        tries_left = self._settings.max_tries
        while True:
            try:
                outcome = self._try_once(videos, key, subtitle_files, force)
            except ArchiveError as error:
                return Outcome("failed", str(error))
            if outcome.kind == "skipped":
                self._report("waiting for the worker that holds it")
                time.sleep(LEASE_POLL_S)
            else:
                tries_left -= 1
                force = force and not outcome.stages_run  # the next try goes on from what this one has stored
            if outcome.kind not in ("skipped", "crashed", "interrupted") or not tries_left or self._stopping.is_set():
                return outcome

    def close(self) -> None:
        self._models.close()

    def _report(self, activity: str) -> None:
        self._on_progress(f"{self._key}: {activity}")

    def _try_once(self, videos: Store, key: str, subtitle_files: Sequence[str] | None, force: bool) -> Outcome:
        entry = videos.stat(key)
        if entry is None:
            return Outcome("failed", "it was deleted")
        job, sidecar = self._archive.jobs.read(key), self._read_sidecar(key)
        if sidecar and not may_replace_sidecar(sidecar.source, videos, entry):
            return Outcome(
                "failed",
                f"its key is taken by a different video, {sidecar.source.uri}; rename it, annotate a folder that "
                "holds both, or choose other --annotations",
            )
        if job:
            job = job.with_subtitle_files(versions_by_name(find_subtitle_files(videos, key, subtitle_files, job)))
        if sidecar and not force and self._is_current(job, sidecar, videos.uri(key), entry):
            if sidecar.source.identity is None and isinstance(videos, FolderStore):  # it takes no download
                sidecar.source.identity = identify_video(self._archive, key, videos)
            return Outcome("done", sidecar=sidecar)
        self._models.start()
        return self._runner.annotate(videos, key, subtitle_files, force=force)

    def _read_sidecar(self, key: str) -> Sidecar | None:
        with suppress(DamagedSidecar):  # a damaged one is replaced
            return self._archive.read_sidecar(key)
        return None

    def _is_current(self, job: Job | None, sidecar: Sidecar, uri: str, entry: Entry) -> bool:
        if job is None or job.state != "done" or sidecar.pending_stages:
            return False
        same_source = job.uri == sidecar.source.uri == uri and job.version == sidecar.source.version == entry.version
        return same_source and not registry.outdated(sidecar.fingerprints(), self._fingerprints)


def _describe(progress: Progress) -> str:
    if progress.loading:
        return f"loading the {progress.stage} stage"
    minutes, seconds = divmod(int(progress.position_s), 60)
    return f"{progress.stage} {minutes}:{seconds:02}"
