"""Ingest's options and their fingerprint. Imports no decoder and no model."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path

DETECTORS = ("network", "adaptive", "content", "hash", "histogram", "threshold")
WEIGHTS = Path(__file__).parent / "shots" / "network.safetensors"

# Raising this has every video decoded again and changes every shot id, so it is for changes that affect most files.
ALGORITHM_REVISION = 3


@dataclass(frozen=True)
class IngestOptions:
    """How shots are found and keyframes saved. The field names are part of the fingerprint, and so of shot ids."""

    detector: str = "network"
    keyframe_long_side: int = 1280
    every_frame: bool = False  # decode every frame, skipping none

    @property
    def skips_frames(self) -> bool:
        """Whether some frames may be left undecoded. PySceneDetect's detectors need every frame."""
        return self.detector == "network" and not self.every_frame

    def __post_init__(self) -> None:
        if self.detector not in DETECTORS:
            raise ValueError(f"unknown shot detector {self.detector!r}; choose one of {', '.join(DETECTORS)}")
        if self.keyframe_long_side < 64:
            raise ValueError(f"keyframe_long_side is {self.keyframe_long_side}; it must be at least 64 pixels")


def fingerprint(options: IngestOptions) -> str:
    """Hash the options, the weights in use and the algorithm's revision. The release's version plays no part."""
    digest = hashlib.sha256(json.dumps([ALGORITHM_REVISION, asdict(options)], sort_keys=True).encode())
    if options.detector == "network":
        digest.update(WEIGHTS.read_bytes())
    return digest.hexdigest()[:16]
