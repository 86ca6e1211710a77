"""The job record: one for each video, and the only authority on what is to be done about it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

State = Literal["waiting", "running", "done", "failed"]


class Job(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)  # a later release's fields pass through

    schema_version: int = 1
    key: str
    uri: str
    version: str  # of the source that this record is about
    state: State = "waiting"
    reason: str = ""  # why the last attempt didn't finish
    tries: tuple[str, ...] = ()  # attempts that count against the video; by name, so that one is refunded only once
    attempt: str = ""  # the one that holds the lease, or last held it
    worker: str = ""
    lease_s: float = 0
    faults: int = 0  # attempts in a row that a machine's fault ended
    pause_s: float = 0  # how long a waiting video is left alone
    requested: dict[str, str] = {}  # stages to bring up to date, with the fingerprints asked for
    fingerprints: dict[str, str] = {}  # of the stages in its sidecar
    nonce: str = ""  # fresh in every write, because an ETag is a hash of the content
    age_s: float = Field(default=0, exclude=True)  # since the last write, as of reading

    @classmethod
    def parse(cls, data: bytes | str, age_s: float = 0) -> "Job | None":
        """A damaged record counts as none: the next claim replaces it, and finds the sidecar if there is one."""
        try:
            job = cls.model_validate_json(data)
        except ValidationError:
            return None
        return job.replace(age_s=age_s) if age_s else job

    def replace(self, **changes: Any) -> "Job":
        return self.model_copy(update=changes)

    def reset(self, **changes: Any) -> "Job":
        """Waiting, with all its tries ahead of it and nobody holding it."""
        return self.replace(state="waiting", reason="", tries=(), attempt="", faults=0, pause_s=0, **changes)

    def found_at(self, uri: str) -> "Job":
        """A finished video that has moved waits for one more turn, which puts its new address on record."""
        if uri == self.uri:
            return self
        return self.reset(uri=uri) if self.is_finished else self.replace(uri=uri)

    @property
    def is_held(self) -> bool:
        return self.state == "running" and self.age_s <= self.lease_s

    @property
    def is_finished(self) -> bool:
        return self.state in ("done", "failed")


def is_due(job: Job | None, version: str) -> bool:
    """Whether to take a video up. Fingerprints play no part, so workers of different releases never undo each other."""
    if job is None:
        return True
    if job.is_held:
        return False
    return job.version != version or not (job.is_finished or (job.pause_s and job.age_s < job.pause_s))
