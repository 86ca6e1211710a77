"""Annotates excerpts into archives in scratch space, just as a worker would, and measures time and storage."""

import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from archive import layout
from archive.object_files import open_object
from archive.parallel import THREADS, in_parallel
from archive.repair import stage_of_path
from archive.sidecar import Sidecar
from archive.stores import open_store
from ingest.errors import UnreadableVideo
from shotscribe.errors import MachineFault
from shotscribe.estimate.survey import UNREADABLE, Excerpt, Sample, Survey
from shotscribe.jobs.direct import Annotator
from shotscribe.jobs.outcomes import Outcome
from shotscribe.searching import IndexedArchive
from shotscribe.settings import Settings

SHORTEST_S = 0.3  # an excerpt of this length costs only what every video costs
INDEXED_SHOTS = 1000  # in a smaller index, the empty tables' pages would count
TRANSFER_PART_BYTES = 8 << 20


@dataclass(frozen=True)
class Trial:
    """What one excerpt cost. Time and bytes that no other stage accounts for are those of `shots`."""

    sample: Sample
    footage_s: float
    shots: int
    keyframes: int
    seconds: dict[str, float]  # by stage
    bytes: dict[str, int]


class Bench:
    """Runs each excerpt `concurrency` times at once, as a worker with that many slots would load the machine."""

    def __init__(
        self, settings: Settings, survey: Survey, scratch: Path, concurrency: int, on_progress: Callable[[str], None]
    ) -> None:
        self.fixed: Trial | None = None  # the cost of a video of next to no length
        self.failures: list[str] = []  # why each excerpt gave no trial
        self._survey, self._on_progress, self._videos = survey, on_progress, scratch / "videos"
        self._videos.mkdir()
        changes = {"videos": str(self._videos), "stages": tuple(survey.stages), "max_tries": 1}
        self._slots = [
            settings.model_copy(update={"annotations": str(scratch / f"annotations-{number}"), **changes})
            for number in range(concurrency)
        ]
        self._index_settings = self._slots[0].model_copy(update={"index_url": "", "cache": scratch / "cache"})
        self._stopping = threading.Event()
        self._annotators = [Annotator(each, lambda _: None, self._stopping, concurrency) for each in self._slots]
        self._threads = [ThreadPoolExecutor(1) for _ in self._slots]  # a model process lives with one thread
        self._sidecars: list[Sidecar] = []

    def warm_up(self, sample: Sample) -> bool:
        """Load the models, and then measure `fixed`. Returns False if the sample turns out to be unreadable."""
        self._on_progress("loading the models")
        shortest = Excerpt(sample, sample.duration_s / 2, SHORTEST_S)
        if self._run(shortest):
            runs = [trial for _ in range(3) if (trial := self._run(shortest))]
            runs.sort(key=lambda trial: sum(trial.seconds.values()))
            self.fixed = runs[len(runs) // 2] if runs else None
        self._sidecars.clear()
        return self.fixed is not None

    def run(self, excerpt: Excerpt) -> Trial | None:
        """Return None if the excerpt can't be cut or annotated. Raises `MachineFault`."""
        self._on_progress(f"annotating {excerpt.length_s:.0f} s of {excerpt.sample.entry.key}")
        return self._run(excerpt)

    def index_bytes_per_shot(self) -> float:
        """Measure how the embedded index grows with copies of the excerpts' sidecars."""
        source, shots, sizes = IndexedArchive(self._index_settings), 0, []
        for step in 0, INDEXED_SHOTS:
            while shots < step:
                for sidecar in self._sidecars:
                    shots += len(sidecar.shots)
                    source.archive.annotations.write(layout.sidecar(f"{shots}.mp4"), sidecar.model_dump_json().encode())
            source.refresh()
            sizes.append(sum(file.stat().st_size for file in source.settings.cache.rglob("*") if file.is_file()))
        return (sizes[1] - sizes[0]) / shots

    def transfer_s_per_byte(self) -> float:
        """Time reading from the largest video as a worker would, in parts at once. Other slots work meanwhile."""
        store = self._survey.store
        entry = max((each.entry for each in self._survey.samples if each.duration_s), key=lambda entry: entry.size)
        if store.local_path(entry.key):  # its reading is among the measured times
            return 0
        starts, started = range(0, entry.size, TRANSFER_PART_BYTES)[:THREADS], time.perf_counter()
        parts = in_parallel(lambda at: sum(map(len, store.stream(entry.key, at, at + TRANSFER_PART_BYTES))), starts)
        return (time.perf_counter() - started) / sum(parts) / len(self._slots)

    def close(self) -> None:
        self._stopping.set()
        for thread, annotator in zip(self._threads, self._annotators, strict=True):
            thread.submit(annotator.close)
            thread.shutdown()

    def _run(self, excerpt: Excerpt) -> Trial | None:
        sample, is_whole = excerpt.sample, excerpt.length_s >= excerpt.sample.duration_s
        path = self._videos / f"{time.monotonic_ns()}.nut"
        try:
            self._fetch(excerpt, path, is_whole)
            outcome, elapsed_s = self._annotate(path.name)
        except UNREADABLE as error:
            self.failures.append(f"{sample.entry.key}: {error}")
            sample.problem = sample.problem if isinstance(error, UnreadableVideo) else str(error)
            return None
        finally:
            path.unlink(missing_ok=True)
        if outcome.kind == "machine_fault":
            raise MachineFault(outcome.reason)
        if (sidecar := outcome.sidecar) is None:
            self.failures.append(f"{sample.entry.key}: {outcome.reason}")
            sample.problem = outcome.reason if is_whole else sample.problem
            return None
        if outcome.reason:
            self.failures.append(f"{sample.entry.key}: {outcome.reason}")
        self._sidecars.append(sidecar)
        footage_s = sample.duration_s if is_whole else sidecar.video.duration_s
        counts = len(sidecar.shots), len(sidecar.keyframes())
        return Trial(sample, footage_s, *counts, _shares(sidecar, elapsed_s), self._stored_bytes(sidecar))

    def _fetch(self, excerpt: Excerpt, path: Path, is_whole: bool) -> None:
        from ingest.excerpt import cut_excerpt

        store, entry = self._survey.store, excerpt.sample.entry
        if is_whole:
            with path.open("wb") as copy:
                copy.writelines(store.stream(entry.key, version=entry.version))
        else:
            with open_object(store, entry) as file:
                cut_excerpt(file, excerpt.start_s, excerpt.length_s, path)

    def _annotate(self, key: str) -> tuple[Outcome, float]:
        """Annotate a file in every slot. Returns the first's outcome, and the machine's seconds for each."""
        videos, started = open_store(str(self._videos)), time.perf_counter()
        pairs = zip(self._threads, self._annotators, strict=True)
        runs = [thread.submit(annotator.annotate, videos, key, []) for thread, annotator in pairs]
        outcomes, elapsed_s = [run.result() for run in runs], time.perf_counter() - started
        for slot in self._slots:  # or the same content under another name would be recognised, and cost nothing
            shutil.rmtree(Path(slot.annotations, layout.IDENTITIES), ignore_errors=True)
        faults = [outcome for outcome in outcomes if outcome.kind == "machine_fault"]
        return [*faults, *outcomes][0], elapsed_s / len(runs)

    def _stored_bytes(self, sidecar: Sidecar) -> dict[str, int]:
        store, key, sizes = open_store(self._slots[0].annotations), sidecar.source.key, Counter[str]()
        for prefix in layout.assets(key), layout.sidecar(key), layout.job(key):
            for entry in store.list(prefix):
                sizes[stage_of_path(entry.key)] += entry.size
        return dict(sizes)


def _shares(sidecar: Sidecar, elapsed_s: float) -> dict[str, float]:
    """Divide the time among the stages by what each reports, which may overlap."""
    seconds = {name: run.elapsed_s for name, run in sidecar.provenance.stages.items()}
    seconds["shots"] += max(elapsed_s - sum(seconds.values()), 0)
    return {name: elapsed_s * each / sum(seconds.values()) for name, each in seconds.items()}
