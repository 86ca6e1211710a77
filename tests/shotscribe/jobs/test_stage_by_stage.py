"""Results are stored after each stage, and whatever happens in between, the next attempt goes on from them."""

import threading
from contextlib import suppress
from itertools import count
from unittest.mock import Mock

import pytest

from archive import layout
from archive.changes import read_changes
from archive.errors import StoreError
from archive.status import StatusScanner
from shotscribe.jobs import checkpoints, recognition
from shotscribe.jobs.roles import Role
from shotscribe.pipeline import registry
from shotscribe.pipeline.base import Stage
from tests.clips import clip
from tests.inline import runner_on, settings_of
from tests.renames import add_work, expire_leases, failing_after, rename, work_on
from tests.servers import wait_for
from tests.shotscribe.jobs.test_runner import raising, rigged
from tests.sites import Site

KEY = "a.mp4"
ALL = ["shots", "first", "second"]


class First(Stage):
    """Leaves a label and an asset. Its fingerprint is the model's name."""

    name = "first"

    def fingerprint(self):
        return self.settings.model

    def run(self, context):
        asset = context.new_asset("note.txt")
        context.file(asset).write_text(self.settings.model)
        setattr(context.sidecar.shots[0], self.name, asset)
        context.add_label(0, 0.1, f"{self.name} by {self.settings.model}")


class Second(First):
    name = "second"


@pytest.fixture(autouse=True)
def _stages(monkeypatch):
    for stage in (First, Second):
        monkeypatch.setitem(registry.BUILT_IN, stage.name, stage)


@pytest.fixture
def _slow_stages(monkeypatch):
    """Store each stage's results before the next begins, as if that one took long."""
    monkeypatch.setattr(checkpoints.Checkpoints, "add", lambda self, checkpoint: self._store(checkpoint))


@pytest.fixture
def site(folder_site):
    folder_site.put(KEY, clip())
    return folder_site


def worker(site, archive=None, model="one", **changes):
    return runner_on(site, archive, stages="first,second", model=model, **changes)


def labels(site, key=KEY):
    return sorted(label.text for label in site.valid_sidecar(key).labels)


def feed(site):
    return [change.kind for change in read_changes(site.archive).changes]


def fingerprints(site, model="one", **changes):
    return registry.fingerprints(settings_of(site, stages="first,second", model=model, **changes))


def mark(site, **changes):
    site.archive.jobs.update(KEY, lambda job: job.reset(requested=fingerprints(site, **changes)))


def work_apart(site, archive=None, **changes):
    """Let a worker that decodes and then one that runs models look at each due video. Returns the stages run."""
    keys = [video.key for video in StatusScanner(site.archive).scan() if video.is_due]
    runners = [worker(site, archive, role=role, **changes) for role in (Role.DECODE, Role.MODELS)]
    return [name for runner in runners for key in keys for name in runner.process_if_due(key).stages_run]


def work_alone(site, archive=None, **changes):
    return worker(site, archive, **changes).process_if_due(KEY).stages_run


def test_a_quick_video_is_published_once(site, monkeypatch):
    monkeypatch.setattr(checkpoints, "DELAY_S", 600)
    assert (work_alone(site), feed(site)) == (ALL, ["annotated"])


def test_shots_are_stored_while_the_next_stage_runs_even_after_an_outage(site, monkeypatch):
    monkeypatch.setattr(checkpoints, "DELAY_S", 0)
    monkeypatch.setattr(checkpoints, "RETRY_S", 0)
    seen = []

    def look(*_):
        wait_for(lambda: feed(site), every_s=0.01)
        seen.extend([site.valid_sidecar(KEY).pending_stages, site.states()])

    monkeypatch.setattr(First, "run", look)
    monkeypatch.setattr(Second, "run", lambda *_: None)
    assert work_alone(site, rigged(site, "write", layout.ASSETS, raising(StoreError("SlowDown")))) == ALL
    assert seen == [["first", "second"], {"running": 1}]
    site.check()


def test_a_stop_stores_the_finished_stages_at_no_cost(site, monkeypatch):
    stopping = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(First, "models", lambda _: stopping.set() or [])
        assert worker(site, stopping=stopping).process_if_due(KEY).kind == "interrupted"
    assert (site.valid_sidecar(KEY).pending_stages, site.job(KEY).tries) == (["second"], ())
    assert work_alone(site) == ["second"]
    site.check()


@pytest.mark.usefixtures("_slow_stages")
@pytest.mark.parametrize(("work", "is_redone"), [(work_alone, False), (work_apart, False), (work_apart, True)])
def test_killed_after_any_write_no_stored_stage_is_lost_or_run_again(tmp_path, work, is_redone):
    changes = {"detector": "content"}  # the quickest
    remaining = set()
    for writes in count():
        (folder := tmp_path / str(writes)).mkdir()
        site = Site(folder, folder)
        site.put(KEY, clip())
        if is_redone:
            work(site, detector="adaptive")
            mark(site, **changes)
        with suppress(StoreError):
            work(site, failing_after(site, writes), **changes)
        if site.states() == {"done": 1}:
            break
        job, sidecar = site.job(KEY), site.archive.read_sidecar(KEY)
        assert not sidecar or sidecar.assets() <= site.stored(layout.ASSETS)
        if is_redone:  # the video keeps all that it had until the new results are whole
            assert (labels(site), sidecar.pending_stages) == (["first by one", "second by one"], [])
        expire_leases(site)
        stages = work(site, **changes)
        if job and job.draft:
            assert "shots" not in stages
        elif not is_redone:
            assert stages == (sidecar.pending_stages if sidecar else ALL)
        remaining.add(len(stages))
        assert (site.states(), labels(site)) == ({"done": 1}, ["first by one", "second by one"])
        assert site.job(KEY).fingerprints == fingerprints(site, **changes)
        assert feed(site)[-1] == "annotated"
        site.check()
    assert remaining >= {1, 2, 3}


@pytest.mark.usefixtures("_slow_stages")
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize(("method", "prefix"), [("write", layout.ASSETS), ("compare_and_swap", layout.SIDECARS)])
def test_frozen_while_it_stores_a_stage_an_attempt_never_undoes_its_successors_work(site, method, prefix, after):
    def rival():
        expire_leases(site)
        work_alone(site)

    worker(site, rigged(site, method, prefix, rival, after)).process_if_due(KEY)
    assert (site.states(), labels(site)) == ({"done": 1}, ["first by one", "second by one"])
    site.check()


def test_new_models_replace_the_results_one_stage_at_a_time(site, monkeypatch):
    work_alone(site)
    mark(site, model="two")
    with monkeypatch.context() as patch:
        patch.setattr(Second, "run", Mock(side_effect=MemoryError))
        assert worker(site, model="two").process_if_due(KEY).kind == "crashed"
    assert (labels(site), site.valid_sidecar(KEY).pending_stages) == (["first by two", "second by one"], ["second"])
    assert work_alone(site, model="two") == ["second"]
    assert labels(site) == ["first by two", "second by two"]
    site.check()


def test_a_stage_that_raises_keeps_the_others_and_says_why(site, monkeypatch):
    monkeypatch.setattr(Second, "run", Mock(side_effect=ValueError("a bug")))
    assert work_apart(site) == ALL
    assert (site.states(), labels(site)) == ({"failed": 1}, ["first by one"])
    assert "second: failed: ValueError: a bug" in site.job(KEY).reason
    assert (site.valid_sidecar(KEY).pending_stages, feed(site)) == ([], ["partial", "annotated", "failed"])


def hand_over(site, key=KEY, **changes):
    assert worker(site, role=Role.DECODE, **changes).process_if_due(key).kind == "handed_over"


def test_each_role_takes_only_its_share_and_the_models_need_no_video(site, monkeypatch):
    assert worker(site, role=Role.MODELS).process_if_due(KEY).kind == "skipped"
    hand_over(site)
    assert worker(site, role=Role.DECODE).process_if_due(KEY).kind == "skipped"
    monkeypatch.delattr(type(site.archive.videos), "fetch")
    assert work_alone(site, role=Role.MODELS, max_tries=1) == ["first", "second"]
    site.check()


def test_a_video_replaced_after_its_hand_over_is_decoded_again(site):
    hand_over(site)
    site.put(KEY, clip(12))
    assert worker(site, role=Role.MODELS).process_if_due(KEY).kind == "skipped"
    assert work_apart(site) == ALL
    assert site.valid_sidecar(KEY).video.frame_count == 12
    site.check()


def test_a_video_renamed_after_its_hand_over_keeps_its_shots_and_peoples_work(site):
    hand_over(site)
    add_work(site, KEY, "alpha")
    rename(site, KEY, "b.mp4")
    assert work_apart(site) == ["first", "second"]
    assert (site.states(), work_on(site, "b.mp4")) == ({"done": 1}, ("alpha",) * 3)
    assert site.archive.read_sidecar(KEY) is None
    site.check()


def test_a_video_erased_after_its_hand_over_stays_erased(site, shotscribe):
    hand_over(site)
    assert shotscribe(site, "erase", KEY, "--yes").status == 0
    assert work_alone(site, role=Role.MODELS) == []
    assert not site.stored(layout.SIDECARS) | site.stored(layout.ASSETS)


@pytest.mark.usefixtures("_slow_stages")
def test_a_video_erased_between_two_stages_stays_erased(site, shotscribe, monkeypatch):
    monkeypatch.setattr("archive.erase.time", Mock())
    monkeypatch.setattr(First, "models", lambda _: shotscribe(site, "erase", KEY, "--yes") and [])
    assert worker(site).process_if_due(KEY).kind == "erased"
    assert not site.stored(layout.SIDECARS) | site.stored(layout.ASSETS)


def test_a_worker_for_models_decodes_if_a_keyframe_has_gone(site):
    hand_over(site)
    site.archive.annotations.delete(site.valid_sidecar(KEY).keyframes()[0].image)
    assert work_alone(site, role=Role.MODELS) == ALL
    site.check()


def test_a_partial_sidecar_that_the_first_release_took_for_whole_is_completed(site):
    hand_over(site)
    site.archive.jobs.update(KEY, lambda job: job.replace(state="done"))
    assert work_apart(site) == ["first", "second"]
    site.check()


def test_the_draft_of_an_earlier_version_is_never_built_on(site):
    work_alone(site)
    mark(site, detector="content")
    hand_over(site, detector="content")
    old = site.job(KEY)
    draft = site.archive.annotations.read(old.draft).data
    site.put(KEY, clip(12))
    work_alone(site)
    site.archive.annotations.write(old.draft, draft)
    site.archive.jobs.update(KEY, lambda job: job.replace(state="waiting", draft=old.draft))  # as the first release may
    assert (work_alone(site), site.valid_sidecar(KEY).video.frame_count) == ([], 12)


def test_a_large_file_that_is_hashed_during_its_decode_is_still_recognised(site, monkeypatch):
    monkeypatch.setattr(recognition, "LARGE_BYTES", 0)
    site.put("copy.mp4", clip())
    rivals = ["copy.mp4"]

    def annotate_the_copy_first(*args):
        if rivals:
            assert worker(site).process_if_due(rivals.pop()).stages_run == ALL
        return file_identity(*args)

    file_identity = recognition.file_identity
    monkeypatch.setattr(recognition, "file_identity", annotate_the_copy_first)
    outcome = worker(site).process_if_due(KEY)
    assert (outcome.kind, outcome.reason) == ("interrupted", "a copy of it was annotated meanwhile")
    assert work_alone(site) == []
    assert site.valid_sidecar(KEY).source.identity == site.valid_sidecar("copy.mp4").source.identity is not None
    site.check()
