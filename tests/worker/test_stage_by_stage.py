"""Real workers that are ended between a video's stages, or that share them through a broker."""

import signal

import pytest

import shotscribe
from archive import layout
from archive.changes import read_changes
from shotscribe.errors import SettingsError
from shotscribe.jobs.broker import queue_name, role_of
from shotscribe.jobs.roles import Role
from tests.clips import clip
from tests.servers import wait_for

STAGES = {"SHOTSCRIBE_STAGES": "shots,scenes"}
STALLS_IN_SCENES = "stall/a.mp4"


def stages_of(worker, event):
    return {each["key"]: each["stages"] for each in worker.events(event)}


@pytest.mark.parametrize(("ending", "tries"), [(signal.SIGKILL, 2), (signal.SIGTERM, 1)])
def test_shots_stay_searchable_after_a_kill_or_a_stop_and_are_not_decoded_again(fleet, ending, tries):
    key = STALLS_IN_SCENES
    fleet.put(key, clip())
    worker = fleet.start(**STAGES)
    fleet.stalled()
    if ending == signal.SIGKILL:  # a worker that is stopped stores at once what it hasn't yet
        wait_for(lambda: read_changes(fleet.archive).changes, "the shots")
    worker.signal_all(ending)
    worker.process.wait(10)

    partial = fleet.valid_sidecar(key)
    assert (partial.pending_stages, partial.scenes) == (["scenes"], [])
    reader = shotscribe.open_archive(fleet.env["SHOTSCRIBE_ANNOTATIONS"], videos=fleet.env["SHOTSCRIBE_VIDEOS"])
    assert [hit.key for hit in reader.search(where="colour=colour")] == [key]

    fleet.end_faults()
    successor = fleet.start(**STAGES)
    fleet.settle()
    assert wait_for(lambda: stages_of(successor, "done")) == {key: ["scenes"]}
    whole = fleet.valid_sidecar(key)
    assert (whole.shots, len(whole.scenes), len(fleet.job(key).tries)) == (partial.shots, 1, tries)
    assert [change.kind for change in read_changes(fleet.archive).changes] == ["partial", "annotated"]


def test_a_stage_that_always_crashes_leaves_the_shots_and_is_named(folder_site):
    site, key = folder_site, "crash/a.mp4"
    site.put(key, clip())
    site.start(**STAGES, SHOTSCRIBE_MAX_TRIES="2")
    site.settle()
    assert "after 2 tries: the model process crashed (Segmentation fault) in the scenes stage" in site.job(key).reason
    partial = site.valid_sidecar(key)
    assert partial.pending_stages == ["scenes"]

    site.end_faults()
    site.archive.jobs.update(key, lambda job: job.reset())
    site.settle()
    assert (site.states(), site.valid_sidecar(key).shots) == ({"done": 1}, partial.shots)


def test_a_worker_that_is_stopped_while_it_stores_results_finishes_that(folder_site):
    folder_site.put("a.mp4", clip())
    worker = folder_site.start(PUBLISHING_DELAY_S="2.5")
    folder_site.stalled()
    worker.signal_all(signal.SIGTERM)
    assert worker.process.wait(10) == 0
    assert folder_site.states() == {"done": 1}
    folder_site.check()


def test_one_worker_decodes_another_runs_the_models_and_one_without_flags_does_both(fleet):
    fleet.put("a.mp4", clip(10))
    decoder = fleet.start("-Q", "decode", **STAGES)
    wait_for(lambda: decoder.events("handed_over"))
    assert (fleet.states(), fleet.valid_sidecar("a.mp4").pending_stages) == ({"waiting": 1}, ["scenes"])
    assert not fleet.stored(layout.ACTIVE)

    models = fleet.start("-Q", "models", **STAGES)
    fleet.put("b.mp4", clip(11))
    wait_for(lambda: len(models.events("done")) == 2)
    assert stages_of(decoder, "handed_over") == {"a.mp4": ["shots"], "b.mp4": ["shots"]}
    assert stages_of(models, "done") == {"a.mp4": ["scenes"], "b.mp4": ["scenes"]}
    assert [len(fleet.job(key).tries) for key in ("a.mp4", "b.mp4")] == [1, 1]

    models.signal_all(signal.SIGTERM)
    models.process.wait(10)
    fleet.put("c.mp4", clip(12))
    wait_for(lambda: decoder.events("handed_over", "c.mp4"))
    decoder.signal_all(signal.SIGTERM)
    decoder.process.wait(10)
    fleet.put("d.mp4", clip(13))
    plain = fleet.start(**STAGES)
    wait_for(lambda: len(plain.events("done")) == 2)
    assert stages_of(plain, "done") == {"c.mp4": ["scenes"], "d.mp4": ["shots", "scenes"]}
    fleet.settle()


def test_the_queues_that_a_worker_reads_give_its_role(folder_site):
    archive = folder_site.archive
    assert role_of(archive, [], []) == role_of(archive, ["decode", "models"], []) == Role.BOTH
    assert role_of(archive, [queue_name(archive)], []) == Role.BOTH  # as the first release's workers could be started
    assert (role_of(archive, [], ["models"]), role_of(archive, [], ["decode"])) == (Role.DECODE, Role.MODELS)
    with pytest.raises(SettingsError, match="give -Q decode, -Q models or neither"):
        role_of(archive, ["gpu"], [])
