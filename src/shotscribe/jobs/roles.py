"""The share of the work that a worker takes, which follows from the queues that it reads."""

from collections.abc import Sequence
from enum import Flag, auto

from archive.jobs.record import Job
from shotscribe.pipeline.stages.shots import Shots


class Role(Flag):
    DECODE = auto()
    MODELS = auto()
    BOTH = DECODE | MODELS

    @classmethod
    def needed_for(cls, job: Job | None, version: str) -> "Role":
        """Return the role that takes this version of a video next. Every video begins with a worker that decodes."""
        return cls.MODELS if job and job.version == version and job.handed_over else cls.DECODE

    def share_of(self, stages: Sequence[str]) -> list[str]:
        """Return those of the stages that belong to this role."""
        return [name for name in stages if (Role.DECODE if name == Shots.name else Role.MODELS) in self]
