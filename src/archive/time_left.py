"""Works out how long the waiting videos will take, from the bytes a second that the workers have lately finished."""

import time
from statistics import median
from typing import NamedTuple

from archive import layout
from archive.jobs.record import Job
from archive.library import Archive
from archive.status import VideoStatus

MIN_WINDOW_S = 900
WINDOW_VIDEOS = 10  # the window also holds this many videos' times, as those still running aren't counted
MAX_BUSY_GAP_S = 10  # between one video and the next; a longer pause means that nobody was working
MAX_RATE_AGE_S = 3600
LOOKS, LOOK_PAUSE_S = 5, 0.1  # for a worker that was between two videos


class Work(NamedTuple):
    """A finished video. Times are Unix times."""

    start: float
    end: float
    bytes: int


class TimeLeft:
    """Collects the videos of one scan."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._finished: list[Work] = []
        self._bytes_left = 0.0
        self._is_running = False

    def add(self, video: VideoStatus) -> None:
        job, size = video.job, video.entry.size if video.entry else 0
        if video.state in ("waiting", "running"):
            self._bytes_left += size if video.state == "waiting" else size / 2
            self._is_running |= video.state == "running"
        elif job and size and 0 < job.started_at < job.finished_at:
            self._finished.append(Work(job.started_at, job.finished_at, size))

    def seconds(self) -> float | None:
        """Return None unless videos are left, some were finished lately, and a worker holds one now."""
        if not (self._bytes_left and self._finished):
            return None
        latest = max(work.end for work in self._finished)
        usual_s = median(work.end - work.start for work in self._finished if work.end > latest - MAX_RATE_AGE_S)
        window_s, age_s = max(MIN_WINDOW_S, WINDOW_VIDEOS * usual_s), time.time() - latest
        if age_s > max(window_s, MAX_RATE_AGE_S):
            return None
        if self._is_running or (age_s < MAX_BUSY_GAP_S and self._finds_a_lease()):
            return self._bytes_left / _bytes_per_second(self._finished, latest - window_s)
        return None

    def _finds_a_lease(self) -> bool:
        """Look again for a running video, as a short one can be over before a scan has read its record."""
        store = self._archive.annotations
        for _ in range(LOOKS):
            for marker in store.list(layout.ACTIVE):
                blob = store.read(layout.parse_active(marker.key)[0])
                if blob and (job := Job.parse(blob.data, blob.age_s)) and job.is_held:
                    return True
            time.sleep(LOOK_PAUSE_S)
        return False


def _bytes_per_second(finished: list[Work], since: float) -> float:
    """Divide the bytes done since a time by the seconds in which anybody was working."""
    done = busy_s = busy_until = 0.0
    for work in sorted(work for work in finished if work.end > since):
        start = max(work.start, since)
        done += work.bytes * (work.end - start) / (work.end - work.start)
        busy_s += max(work.end - (busy_until if start - busy_until <= MAX_BUSY_GAP_S else start), 0)
        busy_until = max(busy_until, work.end)
    return done / busy_s
