"""On a worker's PYTHONPATH, this makes the real decoder and the scenes stage misbehave on clips that ask for it."""

import ctypes
import errno
import os
import re
import resource
import sys
import time
from pathlib import Path


def inject_fault(fault):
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
        found = re.search(rb"fault=(\w+);", path.read_bytes())
        inject_fault(found and found[1].decode())
        return ingest_video(path, *args, **kwargs)

    return faulty


def with_late_faults(run):
    """The stage has no video, so the key's folder names the fault, as in `stall/a.mp4`."""

    def faulty(stage, context):
        inject_fault(context.source.key.rpartition("/")[0])
        return run(stage, context)

    return faulty


def delayed(publish, delay_s):
    def slow(*args):
        (Path(os.environ["FAULT_SIGNALS"]) / f"stalled-{os.getpid()}").touch()
        time.sleep(delay_s)
        return publish(*args)

    return slow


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
    from shotscribe.pipeline.stages.scenes import Scenes

    ingest.video.ingest_video = with_faults(ingest.video.ingest_video)
    Scenes.run = with_late_faults(Scenes.run)
elif "worker" in sys.orig_argv:
    from archive.stores import probe
    from shotscribe.jobs.publisher import Publisher

    probe.THREADS = 1  # SeaweedFS makes each loser of a race wait a second. The end-to-end tests run the whole probe.
    if delay_s := os.environ.get("PUBLISHING_DELAY_S"):
        Publisher.publish = delayed(Publisher.publish, float(delay_s))
