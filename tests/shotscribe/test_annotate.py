import json
import os
import re
import signal
import subprocess
import threading
from unittest import mock
from unittest.mock import Mock

import pytest

from archive import layout
from archive.stores import open_store
from shotscribe.errors import Interrupted, MachineFault
from shotscribe.jobs.direct import annotate_videos
from shotscribe.jobs.outcomes import Outcome
from shotscribe.pipeline import registry
from tests.clips import clip
from tests.inline import InlineModels
from tests.servers import wait_for
from tests.shotscribe.pipeline.test_stages import Sizes
from tests.sites import BIN


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def test_the_sample_gets_a_table_of_shots_and_captions(folder_site):
    folder_site.env = {}
    assert folder_site.run("sample", "sample.mp4").returncode == 0
    ran = folder_site.run("annotate", "sample.mp4")
    assert ran.returncode == 0, ran.stderr
    rows = re.findall(r"^\d +(\S+) +(\S+) +\w+ +(.+)$", ran.stdout, re.MULTILINE)
    sidecar = folder_site.valid_sidecar("sample.mp4")
    assert [row[:2] for row in rows] == [(f"0:0{second}.00", f"0:0{second + 2}.00") for second in (0, 2, 4, 6)]
    assert [row[2] for row in rows] == [shot.keyframes[0].caption.text for shot in sidecar.shots]
    assert "./annotations/sidecars/sample.mp4.json" in ran.stdout
    assert folder_site.run("sample", "sample.mp4").returncode == 2


def test_bad_inputs_are_named_and_the_others_still_done(folder_site):
    write(folder_site.folder / "in/news/a.MP4", clip())
    write(folder_site.folder / "in/notes.txt", b"passed over")
    write(folder_site.folder / "no extension", clip())
    write(folder_site.folder / "junk.mp4", b"junk")
    write(folder_site.folder / "crash.mp4", clip(10, "crash"))
    (folder_site.folder / "empty").mkdir()
    paths = ["missing.mp4", "empty", "junk.mp4", "crash.mp4", "in", "no extension"]
    ran = folder_site.run("annotate", *paths, "--json", SHOTSCRIBE_MAX_TRIES="2")
    report = json.loads(ran.stdout)
    assert ran.returncode == 1
    assert [video["key"] for video in report["done"]] == ["news/a.MP4", "no extension"]
    assert [video["key"] for video in report["failed"]] == paths[:4]
    assert "after 2 tries" in report["failed"][3]["reason"]
    assert "Traceback" not in ran.stderr


def test_a_slot_whose_machine_fails_leaves_the_rest_to_the_others():
    retired = threading.Event()
    broken = Mock(**{"annotate.return_value": Outcome("machine_fault", "no room"), "close": retired.set})
    healthy = Mock(**{"annotate.side_effect": lambda *_, **__: retired.wait(60) and Outcome("done")})
    with mock.patch("shotscribe.jobs.direct.Annotator", side_effect=[healthy, broken]):
        outcomes = list(annotate_videos([(None, key) for key in "abcdef"], None, concurrency=2))
    assert sorted(outcome.kind for _, outcome in outcomes) == ["done"] * 5 + ["machine_fault"]


def test_with_concurrency_one_video_overtakes_another(folder_site):
    paths = [
        write(folder_site.folder / name, data) for name, data in {"a.mp4": clip(10, "stall"), "b.mp4": clip()}.items()
    ]
    command = [BIN / "shotscribe", "annotate", *paths, "--concurrency", "2", "--json"]
    with subprocess.Popen(
        command, cwd=folder_site.folder, env=os.environ | folder_site.env, stdout=subprocess.PIPE
    ) as run:
        try:
            wait_for(lambda: folder_site.stored(layout.SIDECARS), "a sidecar")
            assert folder_site.stored(layout.SIDECARS) == {layout.sidecar("b.mp4")}
        finally:
            folder_site.end_faults()
        report = json.loads(run.communicate()[0])
    assert sorted(video["key"] for video in report["done"]) == ["a.mp4", "b.mp4"]


def test_ctrl_c_hands_the_video_back(folder_site):
    path = write(folder_site.folder / "a.mp4", clip(10, "hang"))
    env = os.environ | folder_site.env
    with subprocess.Popen([BIN / "shotscribe", "annotate", path], cwd=folder_site.folder, env=env) as command:
        try:
            folder_site.stalled()
            command.send_signal(signal.SIGINT)
            assert command.wait(60) == 1
        finally:
            command.kill()
    assert (folder_site.job("a.mp4").state, folder_site.job("a.mp4").tries) == ("waiting", ())


def test_s3_objects_and_prefixes(folder_site, s3_root, shotscribe):
    for key in ("lone #1?.mp4", "news/2026/a+b.mp4"):
        open_store(s3_root).write(key, clip())
    ran = shotscribe(folder_site, "annotate", f"{s3_root}/lone #1?.mp4", f"{s3_root}/news", "--json")
    assert [video["key"] for video in ran.json["done"]] == ["lone #1?.mp4", "2026/a+b.mp4"]
    assert folder_site.valid_sidecar("2026/a+b.mp4").source.uri == f"{s3_root}/news/2026/a+b.mp4"
    assert shotscribe(folder_site, "annotate", f"{s3_root}/nothing.mp4").status == 1


def test_a_different_video_under_a_taken_key_is_refused(folder_site, shotscribe):
    first = write(folder_site.folder / "one/a.mp4", clip(10))
    other = write(folder_site.folder / "two/a.mp4", clip(10).replace(b"fault", b"FAULT"))
    os.utime(other, ns=(0, first.stat().st_mtime_ns))  # even with the same size and time
    ran = shotscribe(folder_site, "annotate", first, other)
    assert ran.status == 1
    assert f"taken by a different video, {first.as_uri()}" in ran.err
    assert folder_site.valid_sidecar("a.mp4").source.uri == first.as_uri()


def test_the_same_video_again_copied_or_replaced_is_not(folder_site, shotscribe):
    path = write(folder_site.folder / "one/a.mp4", clip(10))

    def stages_run(path):
        return shotscribe(folder_site, "annotate", path, "--json").json["done"][0]["stages"]

    assert [stages_run(path), stages_run(path)] == [["shots"], []]
    assert stages_run(write(path, clip(12))) == ["shots"]
    assert stages_run(write(folder_site.folder / "two/a.mp4", clip(12))) == []
    assert folder_site.valid_sidecar("a.mp4").assets() == folder_site.stored(layout.ASSETS)


def test_a_name_stays_text_in_the_terminal(folder_site, shotscribe):
    path = write(folder_site.folder / "[red]:cat:\x1b[2J.mp4", clip())
    assert shotscribe(folder_site, "annotate", path).out.startswith(r"[red]:cat:\x1b[2J.mp4: 1 shot")


@pytest.mark.parametrize(
    "flags", [("--stages", "faces"), ("--stages", "captions", "--model", "nowhere"), ("--detector", "x"), ("--nope",)]
)
def test_wrong_usage_is_status_2(folder_site, shotscribe, flags):
    ran = shotscribe(folder_site, "annotate", write(folder_site.folder / "a.mp4", clip()), *flags, "--json")
    assert (ran.status, ran.out) == (2, "")
    assert flags[-1] in ran.err


def test_reannotate_by_prefix_with_a_dry_run(site, shotscribe):
    for key in ("news/a.mp4", "news/b.mp4", "sport/c.mp4"):
        site.put(key, clip())
    shotscribe(site, "annotate", site.env["SHOTSCRIBE_VIDEOS"])
    assert shotscribe(site, "reannotate", "--json").json["outdated"] == []

    before = {entry.key: entry.version for entry in site.archive.annotations.list()}
    plan = shotscribe(site, "reannotate", "news/", "--detector", "content", "--dry-run", "--json").json
    assert plan["outdated"] == [{"key": f"news/{name}.mp4", "stages": ["shots"]} for name in "ab"]
    assert {entry.key: entry.version for entry in site.archive.annotations.list()} == before

    assert "2 videos annotated again" in shotscribe(site, "reannotate", "news/", "--detector", "content").out
    site.archive.annotations.delete(layout.sidecar("news/b.mp4"))
    left = shotscribe(site, "reannotate", "--detector", "content", "--json").json
    assert [video["key"] for video in left["done"]] == ["news/b.mp4", "sport/c.mp4"]
    site.check()


def test_a_mistaken_mark_is_undone_by_the_right_one(folder_site, shotscribe):
    folder_site.put("a.mp4", clip())
    shotscribe(folder_site, "annotate", "videos")
    shotscribe(folder_site, "reannotate", "--mark", "--detector", "content")
    assert folder_site.states() == {"waiting": 1}
    assert shotscribe(folder_site, "reannotate", "--json").json["done"][0]["stages"] == []
    assert folder_site.states() == {"done": 1}


@pytest.mark.parametrize("sidecar_is_lost", [False, True])
@pytest.mark.parametrize("error", [MachineFault("the disk is full"), Interrupted("stopping")])
def test_reannotate_takes_up_what_an_interrupted_run_left(folder_site, shotscribe, error, sidecar_is_lost):
    folder_site.put("a.mp4", clip())
    shotscribe(folder_site, "annotate", "videos")
    if sidecar_is_lost:
        folder_site.archive.annotations.delete(layout.sidecar("a.mp4"))
    with mock.patch.object(InlineModels, "annotate", side_effect=error):
        assert shotscribe(folder_site, "reannotate", "--detector", "content").status == 1
    assert folder_site.states() == {"waiting": 1}
    (video,) = shotscribe(folder_site, "reannotate", "--detector", "content", "--json").json["done"]
    assert video["stages"] == ["shots"]
    assert folder_site.states() == {"done": 1}


def test_a_moved_video_gets_its_new_address_and_may_then_be_edited(folder_site, shotscribe):
    write(folder_site.folder / "one/a.mp4", clip(10))
    shotscribe(folder_site, "annotate", "one")
    path = (folder_site.folder / "one").rename(folder_site.folder / "two") / "a.mp4"
    assert shotscribe(folder_site, "annotate", "two", "--json").json["done"][0]["stages"] == []
    assert folder_site.valid_sidecar("a.mp4").source.uri == folder_site.job("a.mp4").uri == path.as_uri()
    write(path, clip(12))
    assert shotscribe(folder_site, "annotate", "two").status == 0
    assert folder_site.valid_sidecar("a.mp4").video.frame_count == 12


def test_a_tilde_is_a_home_folder_only_where_a_shell_would_take_it_so(folder_site, shotscribe):
    for name in ("~draft.mp4", "~drafts/a.mp4", "~/b.mp4", "home/c.mp4"):
        write(folder_site.folder / name, clip())
    env = {"HOME": str(folder_site.folder / "home"), "SHOTSCRIBE_VIDEOS": "~drafts", "SHOTSCRIBE_SCRATCH": "~scratch"}
    paths = ["~draft.mp4", "~drafts", "./~/b.mp4", "~/c.mp4"]
    ran = shotscribe(folder_site, "annotate", *paths, "--annotations", "~notes", "--json", **env)
    assert [video["key"] for video in ran.json["done"]] == ["~draft.mp4", "a.mp4", "b.mp4", "c.mp4"]
    assert (folder_site.folder / "~notes/sidecars/~draft.mp4.json").is_file()


def test_a_failed_stage_is_status_1_and_reannotate_finds_it(folder_site, shotscribe, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "sizes", Sizes)
    folder_site.put("a.mp4", clip())
    with mock.patch.object(Sizes, "run", side_effect=ValueError("a bug")):
        for command in (["annotate", "videos"], ["reannotate"]):
            ran = shotscribe(folder_site, *command, "--stages", "sizes", "--json")
            assert (ran.status, ran.json["done"]) == (1, [])
            assert "sizes: failed: ValueError: a bug" in ran.json["failed"][0]["reason"]
    assert list(folder_site.valid_sidecar("a.mp4").provenance.stages) == ["shots"]
    assert shotscribe(folder_site, "annotate", "videos").status == 0  # that stage isn't asked for
    ran = shotscribe(folder_site, "reannotate", "--stages", "sizes", "--json")
    assert (ran.status, ran.json["done"][0]["stages"]) == (0, ["sizes"])


def test_a_folder_cannot_be_its_own_annotations_root(folder_site, shotscribe):
    write(folder_site.folder / "in/a.mp4", clip())
    ran = shotscribe(folder_site, "annotate", "in", "--annotations", "./in/")
    assert ran.status == 1
    assert "the two must differ" in ran.err
