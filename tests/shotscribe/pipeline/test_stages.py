"""Re-running and failing stages, with a made-up stage that does as it's told."""

import errno
from unittest.mock import Mock

import pytest

from archive.jobs import lease
from captioner.errors import DeviceError
from shotscribe.jobs.runner import FREE_RESOURCE_FAULTS
from shotscribe.pipeline import registry
from shotscribe.pipeline.base import Stage
from tests.clips import clip
from tests.inline import runner_on

KEY = "a.mp4"


class Sizes(Stage):
    """Its fingerprint is the model's name, and some names make it fail."""

    name = "sizes"

    def fingerprint(self):
        return self.settings.model

    def load(self):
        if self.settings.model == "absent":
            raise FileNotFoundError("no weights")

    def run(self, context):
        for keyframe in context.sidecar.keyframes():
            keyframe.size_note = context.new_asset(f"{keyframe.frame}.txt")
            context.file(keyframe.size_note).write_text(f"{self.settings.model} {context.picture(keyframe).size}")
        context.warn(f"made by {self.settings.model}")
        if self.settings.model == "buggy":
            raise ValueError("a bug")
        if self.settings.model == "invalid":
            context.sidecar.shots[0].start_s = -1


@pytest.fixture
def annotate(folder_site, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "sizes", Sizes)
    folder_site.put(KEY, clip())

    def run(model, stages="sizes", **changes):
        runner = runner_on(folder_site, model=model, stages=stages, **changes)
        return runner.annotate(folder_site.archive.videos, KEY)

    return run


def note(site):
    return site.archive.annotations.read(site.valid_sidecar(KEY).keyframes()[0].size_note).data.decode()


def test_a_new_model_works_from_the_stored_keyframes_without_the_video(annotate, folder_site, monkeypatch):
    first = annotate("one").sidecar
    monkeypatch.delattr(type(folder_site.archive.videos), "fetch")
    second = annotate("two")
    assert second.stages_run == ["sizes"]
    assert second.sidecar.keyframes()[0].image == first.keyframes()[0].image
    assert second.sidecar.provenance.stages["shots"] == first.provenance.stages["shots"]
    assert second.sidecar.warnings == ["sizes: made by two"]
    assert note(folder_site) == "two (64, 48)"
    folder_site.check()


def test_new_shots_bring_along_what_was_built_on_the_old(annotate):
    first = annotate("one").sidecar
    second = annotate("one", stages="shots", detector="content")
    assert second.stages_run == ["shots", "sizes"]
    assert second.sidecar.shots[0].id != first.shots[0].id


def test_fewer_stages_remove_nothing(annotate, folder_site):
    annotate("one")
    assert annotate("two", stages="shots").stages_run == []
    assert note(folder_site) == "one (64, 48)"


def test_a_missing_keyframe_means_reading_the_video_again(annotate, folder_site):
    folder_site.archive.annotations.delete(annotate("one").sidecar.keyframes()[0].image)
    assert annotate("two").stages_run == ["shots", "sizes"]
    folder_site.check()


@pytest.mark.parametrize("model", ["buggy", "invalid"])
def test_a_failing_stage_leaves_a_warning_and_the_other_stages_work(annotate, folder_site, model):
    sidecar = annotate(model).sidecar
    (warning,) = sidecar.warnings
    assert warning.startswith("sizes: failed: ")
    assert list(sidecar.provenance.stages) == ["shots"]
    assert len(sidecar.assets()) == 1
    folder_site.check()


def test_a_failing_rerun_keeps_the_earlier_results_and_stays_due(annotate, folder_site):
    annotate("one")
    assert annotate("buggy").sidecar.warnings == ["sizes: failed: ValueError: a bug"]
    assert note(folder_site) == "one (64, 48)"
    assert annotate("one").sidecar.warnings == ["sizes: made by one"]


def test_a_missing_model_is_the_machines_fault(annotate, folder_site):
    assert annotate("absent").kind == "machine_fault"
    assert (folder_site.job(KEY).state, folder_site.job(KEY).tries) == ("waiting", ())
    assert folder_site.valid_sidecar(KEY).pending_stages == ["sizes"]


@pytest.mark.parametrize("stage", [registry.Shots, Sizes])
@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.EAGAIN, "Resource temporarily unavailable"),
        OSError(errno.ENOSPC, "No space left on device"),
        OSError(errno.EFBIG, "File too large"),
        RuntimeError("can't start new thread"),
    ],
)
def test_a_shortage_of_disk_or_threads_never_costs_a_try(annotate, folder_site, monkeypatch, stage, error):
    monkeypatch.setattr(stage, "run", Mock(side_effect=error))
    monkeypatch.setattr(lease, "MAX_PAUSE_S", 0)
    runner = runner_on(folder_site, stages="sizes", unattended=True)
    assert {runner.process_if_due(KEY).kind for _ in range(FREE_RESOURCE_FAULTS + 4)} == {"machine_fault"}
    assert (folder_site.job(KEY).state, folder_site.job(KEY).tries) == ("waiting", ())


@pytest.mark.parametrize("stage", [registry.Shots, Sizes])
@pytest.mark.parametrize(
    "error",
    [
        MemoryError("no room for the frame"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        RuntimeError("CUDA error: an illegal memory access was encountered"),
        RuntimeError("cuFFT error: CUFFT_INTERNAL_ERROR"),
        DeviceError("the GPU failed"),
    ],
)
def test_a_video_that_always_exhausts_memory_or_the_gpu_ends_as_failed(
    annotate, folder_site, monkeypatch, stage, error
):
    monkeypatch.setattr(stage, "run", Mock(side_effect=error))
    monkeypatch.setattr(lease, "MAX_PAUSE_S", 0)
    runner = runner_on(folder_site, stages="sizes", max_tries=2, unattended=True)
    kinds = [runner.process_if_due(KEY).kind for _ in range(FREE_RESOURCE_FAULTS + 3)]
    assert kinds == ["machine_fault"] * FREE_RESOURCE_FAULTS + ["crashed", "failed", "skipped"]
    assert str(error) in folder_site.job(KEY).reason


def test_a_person_is_not_kept_waiting_for_memory(annotate, folder_site, monkeypatch):
    monkeypatch.setattr(Sizes, "run", Mock(side_effect=MemoryError))
    assert annotate("one", max_tries=1).reason == "set aside after 1 try: MemoryError"


def test_a_failed_stage_shows_in_status_and_is_retried(annotate, folder_site, shotscribe):
    assert runner_on(folder_site, stages="sizes", model="buggy").process_if_due(KEY).kind == "failed"
    status = shotscribe(folder_site, "status", "--json").json
    assert status["done"] == 0
    assert "sizes: failed: ValueError: a bug" in status["failed"][0]["reason"]

    assert shotscribe(folder_site, "retry", "--json").json == {"retried": [KEY]}
    assert runner_on(folder_site, stages="sizes", model="one").process_if_due(KEY).stages_run == ["sizes"]
    assert shotscribe(folder_site, "status", "--json").json["done"] == 1


def test_force_reruns_current_stages_and_keeps_the_others(annotate, folder_site, shotscribe):
    first = annotate("one").sidecar
    ran = shotscribe(folder_site, "reannotate", "--force", "--stages", "shots", "--model", "one", "--json")
    assert ran.json["done"][0]["stages"] == ["shots", "sizes"]
    assert folder_site.valid_sidecar(KEY).shots[0].id == first.shots[0].id
    folder_site.check()


def test_each_stage_comes_after_those_that_it_reads():
    order = list(registry.BUILT_IN)
    assert all(
        order.index(read) < order.index(name)
        for name in order
        for read in (*registry.BUILT_IN[name].reads, *registry.BUILT_IN[name].receives)
    )
