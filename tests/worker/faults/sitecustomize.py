"""On a model process's PYTHONPATH, this makes the real decoder misbehave on clips that ask for it."""

import ctypes
import errno
import os
import re
import resource
import sys
import time
from pathlib import Path


def strike(path):
    found = re.search(rb"fault=(\w+);", path.read_bytes())
    fault = found[1].decode() if found else ""
    signals = Path(os.environ["FAULT_SIGNALS"])
    is_over = (signals / "over").exists
    if fault == "crash" and not is_over():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    elif fault == "hang":
        (signals / f"stalled-{os.getpid()}").touch()
        ctypes.PyDLL(None).sleep(3600)  # with the GIL held, like a decoder stuck in C
    elif fault == "stall" and not is_over():
        (signals / f"stalled-{os.getpid()}").touch()
        while not is_over():
            time.sleep(0.05)
    elif fault == "raise":
        raise ZeroDivisionError("a bug in the decoder")
    elif fault == "disk" and not is_over():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def wrap(ingest_video):
    def faulty(path, *args):
        strike(path)
        return ingest_video(path, *args)

    return faulty


if "shotscribe.pipeline.process" in sys.orig_argv:
    import ingest.video

    ingest.video.ingest_video = wrap(ingest.video.ingest_video)
