"""Re-running and failing stages, with a made-up stage that does as it's told."""

import errno
from unittest.mock import Mock

import pytest

from archive import layout
from archive.jobs import lease
from captioner.errors import DeviceError
from shotscribe.jobs.runner import FREE_FAULTS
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
        if self.settings.model == "broken gpu":
            raise DeviceError("the GPU failed")


@pytest.fixture
def annotate(folder_site, monkeypatch):
    monkeypatch.setitem(registry.STAGES, "sizes", Sizes)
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


@pytest.mark.parametrize("model", ["absent", "broken gpu"])
def test_a_missing_model_or_broken_gpu_is_the_machines_fault(annotate, folder_site, model):
    assert annotate(model).kind == "machine_fault"
    assert (folder_site.job(KEY).state, folder_site.job(KEY).tries) == ("waiting", ())
    assert not folder_site.stored(layout.SIDECARS)


@pytest.mark.parametrize("stage", [registry.Shots, Sizes])
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        OSError(errno.EAGAIN, "Resource temporarily unavailable"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        RuntimeError("can't start new thread"),
    ],
)
def test_a_shortage_of_memory_or_threads_is_the_machines_fault(annotate, folder_site, monkeypatch, stage, error):
    monkeypatch.setattr(stage, "run", Mock(side_effect=error))
    assert annotate("one").kind == "machine_fault"
    assert (folder_site.job(KEY).state, folder_site.job(KEY).tries) == ("waiting", ())


@pytest.mark.parametrize(
    ("error", "state"), [(MemoryError(), "failed"), (OSError(errno.ENOSPC, "No space left on device"), "waiting")]
)
def test_a_video_that_never_fits_in_memory_is_set_aside_at_last(folder_site, monkeypatch, error, state):
    monkeypatch.setattr(registry.Shots, "run", Mock(side_effect=error))
    monkeypatch.setattr(lease, "LONGEST_PAUSE_S", 0)
    folder_site.put(KEY, clip())
    runner = runner_on(folder_site, max_tries=2)
    kinds = [runner.process_if_due(KEY).kind for _ in range(FREE_FAULTS + 2)]
    assert kinds[:FREE_FAULTS] == ["machine_fault"] * FREE_FAULTS
    assert folder_site.job(KEY).state == state
    assert type(error).__name__ in folder_site.job(KEY).reason


def test_each_stage_comes_after_those_that_it_reads():
    order = list(registry.STAGES)
    assert all(order.index(read) < order.index(name) for name in order for read in registry.STAGES[name].reads)
