"""On a model process's PYTHONPATH, this makes the real decoder misbehave on clips that ask for it."""

import ctypes
import errno
import os
import re
import resource
import sys
import time
from pathlib import Path


def inject_fault(path):
    found = re.search(rb"fault=(\w+);", path.read_bytes())
    fault = found[1].decode() if found else ""
    signals = Path(os.environ["FAULT_SIGNALS"])
    faults_ended = (signals / "faults-ended").exists
    if fault == "crash" and not faults_ended():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    elif fault == "hang":
        (signals / f"stalled-{os.getpid()}").touch()
        ctypes.PyDLL(None).sleep(3600)  # with the GIL held, like a decoder stuck in C
    elif fault == "stall" and not faults_ended():
        (signals / f"stalled-{os.getpid()}").touch()
        while not faults_ended():
            time.sleep(0.05)
    elif fault == "raise":
        raise ZeroDivisionError("a bug in the decoder")
    elif fault == "disk" and not faults_ended():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def with_faults(ingest_video):
    def faulty(path, *args, **kwargs):
        inject_fault(path)
        return ingest_video(path, *args, **kwargs)

    return faulty


def inject_loading_fault():
    signals = Path(os.environ["FAULT_SIGNALS"])
    if (signals / "fail-loading").exists():
        os._exit(1)
    while (signals / "hold-loading").exists():
        (signals / f"stalled-{os.getpid()}").touch()
        time.sleep(0.05)


if "shotscribe.pipeline.process" in sys.orig_argv:
    inject_loading_fault()
    import ingest.video

    ingest.video.ingest_video = with_faults(ingest.video.ingest_video)
