"""The job record: one for each video, and the only authority on what is to be done about it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

State = Literal["waiting", "running", "done", "failed"]


class Job(BaseModel):
    """What has been tried on one version of a video, and who is working on it."""

    model_config = ConfigDict(extra="allow", frozen=True)  # a later release's fields pass through

    schema_version: int = 1
    key: str
    uri: str
    version: str  # of the source that this record is about
    state: State = "waiting"
    reason: str = ""  # why the last attempt didn't finish, or on a done job which stages failed
    tries: tuple[str, ...] = ()  # attempts that count against the video; by name, so that one is refunded only once
    attempt: str = ""  # the one that holds the lease, or last held it
    worker: str = ""
    lease_s: float = 0
    faults: int = 0  # attempts in a row that a machine's fault ended
    pause_s: float = 0  # how long a waiting video is left alone
    requested: dict[str, str] = {}  # stages to bring up to date, with the fingerprints asked for
    fingerprints: dict[str, str] = {}  # of the stages in its sidecar
    pending_stages: tuple[str, ...] = ()  # those still to come after the results that were stored last
    draft: str = ""  # the asset that holds those results, where they mustn't replace a fuller sidecar yet
    handed_over: bool = False  # a worker that only decodes has left the rest to one that runs models
    subtitle_files: dict[str, str] = {}  # the versions of those that its sidecar was made with, by name
    sidecar_version: str = ""  # of the sidecar that was written last, which a listing can check without reading it
    damaged: dict[str, str] = {}  # what is wrong with each file that is to be made again, by its path
    repairs: int = 0  # how often this version has been marked as damaged
    started_at: float = 0  # Unix time of the first claim since the job was last due anew
    finished_at: float = 0  # Unix time at which it was done, if any stage ran
    identified_version: str = ""  # the last version whose sidecar was known to hold an identity
    erased: bool = False  # on a done job, which the first release leaves alone too: this version is to have no sidecar
    nonce: str = ""  # fresh in every write, because an ETag is a hash of the content
    age_s: float = Field(default=0, exclude=True)  # since the last write, as of reading

    @classmethod
    def parse(cls, data: bytes | str, age_s: float = 0) -> "Job | None":
        """Parse a record, or return None if it is damaged. The next claim replaces it and adopts any sidecar."""
        try:
            job = cls.model_validate_json(data)
        except ValidationError:
            return None
        if job.state == "done" and job.pending_stages:  # an earlier release took a partial sidecar for a whole one
            job = job.reset()
        return job.replace(age_s=age_s) if age_s else job

    def replace(self, **changes: Any) -> "Job":
        """Copy the job with these fields changed."""
        return self.model_copy(update=changes)

    def reset(self, **changes: Any) -> "Job":
        """Copy the job as waiting, with no tries used and no holder."""
        fresh = {"state": "waiting", "reason": "", "tries": (), "attempt": "", "faults": 0, "pause_s": 0}
        progress = {"draft": "", "handed_over": False, "started_at": 0, "finished_at": 0}
        return self.replace(**fresh | progress | changes, erased=False)

    def as_erased(self) -> "Job":
        """Copy the job as finished, with nothing that was learnt from its video."""
        return Job(key=self.key, uri=self.uri, version=self.version, state="done", erased=True)

    def with_uri(self, uri: str) -> "Job":
        """Copy the job with its video's current address. A finished job waits again, so that its sidecar gets it."""
        if uri == self.uri:
            return self
        return self.reset(uri=uri) if self.is_finished else self.replace(uri=uri)

    def with_subtitle_files(self, versions: dict[str, str]) -> "Job":
        """Return the job, as waiting if it has a sidecar that was made with other subtitle files than these."""
        return self.reset() if self.state == "done" and not self.erased and versions != self.subtitle_files else self

    @property
    def is_held(self) -> bool:
        """Whether an attempt has an unexpired lease on the job."""
        return self.state == "running" and self.age_s <= self.lease_s

    @property
    def is_finished(self) -> bool:
        return self.state in ("done", "failed")

    @property
    def lacks_identity(self) -> bool:
        """Whether the video has a sidecar that may hold no identity."""
        return bool(self.fingerprints) and self.identified_version != self.version

    @property
    def has_failed(self) -> bool:
        """Whether the job failed as a whole, or wrote its sidecar with some stage failed."""
        return self.state == "failed" or (self.state == "done" and bool(self.reason))


def is_due(job: Job | None, version: str) -> bool:
    """Whether a worker should take this version of a video now.

    Fingerprints play no part, so workers of different releases never undo each other's work.
    """
    if job is None:
        return True
    if job.is_held:
        return False
    return job.version != version or not (job.is_finished or (job.pause_s and job.age_s < job.pause_s))
