"""Decoding and inference share a machine's cores, within one video."""

import subprocess
import sys
import threading

import psutil
import pytest

from archive.sidecar import Source
from captioner.inference import Captioner
from ingest.sample import compose_sample
from shotscribe.pipeline.process import launch
from shotscribe.pipeline.process.executor import StageExecutor
from shotscribe.pipeline.process.messages import Annotate
from shotscribe.pipeline.stages.captions import Captions
from shotscribe.settings import Settings

SOURCE = Source(key="a.mp4", uri="a.mp4", version="1", bytes=1)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    compose_sample(path := tmp_path_factory.mktemp("video") / "sample.mp4")
    return path


def annotate(video, scratch, overlap):
    """Return the sidecar without its times, and every file that the stages wrote."""
    task = Annotate(["shots", "captions", "concepts"], SOURCE, None, video, scratch, "assets/", overlap=overlap)
    sidecar = StageExecutor(Settings(model="classic"), lambda _: None).annotate(task)
    files = {path.relative_to(scratch): path.read_bytes() for path in scratch.rglob("*") if path.is_file()}
    return sidecar.model_copy(update={"provenance": None}), files


def test_a_model_starts_during_the_decode_and_gives_the_same_results(video, tmp_path, monkeypatch):
    analyse, threads = Captions.analyse, []

    def watched(*args):
        threads.append(threading.current_thread())
        return analyse(*args)

    monkeypatch.setattr(Captions, "analyse", watched)
    monkeypatch.setattr(Captioner, "batch_size", 3)  # of four keyframes, so that one is left for the stage itself
    sidecar, files = annotate(video, tmp_path / "early", overlap=True)
    assert [thread is threading.current_thread() for thread in threads] == [False, True]
    assert all(keyframe.caption and keyframe.concepts for keyframe in sidecar.keyframes())
    assert annotate(video, tmp_path / "late", overlap=False) == (sidecar, files)


def test_a_models_error_during_the_decode_is_its_own_stages(video, tmp_path, monkeypatch):
    monkeypatch.setattr(Captioner, "batch_size", 1)
    monkeypatch.setattr(Captions, "analyse", lambda *_: 1 / 0)
    sidecar, _ = annotate(video, tmp_path, overlap=True)
    assert sidecar.warnings == ["captions: failed: ZeroDivisionError: division by zero"]
    assert [bool(keyframe.concepts) for keyframe in sidecar.keyframes()] == [True] * 4


def test_idle_openmp_threads_do_not_spin_in_a_model_process():
    child = launch.start(concurrency=1)
    try:
        environment = psutil.Process(child.process.pid).environ() | {"OMP_DISPLAY_ENV": "VERBOSE"}
    finally:
        child.kill()
    ran = subprocess.run([sys.executable, "-c", "import torch"], env=environment, capture_output=True, text=True)
    assert "GOMP_SPINCOUNT = '0'" in ran.stderr
