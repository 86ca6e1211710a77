import subprocess
import sys
import threading

import pytest

import shotscribe
from tests.clips import clip


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_public_names_load_no_model_or_decoder():
    code = "import sys; from shotscribe import *; print({'torch', 'av', 'celery'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    with pytest.raises(AttributeError, match="annotat"):
        shotscribe.annotat  # noqa: B018


def test_annotate_returns_the_sidecar_that_the_archive_then_holds(tmp_path):
    (tmp_path / "a.mp4").write_bytes(clip(25))
    sidecar = shotscribe.annotate(tmp_path / "a.mp4", annotations=tmp_path / "out", stages=["shots"])
    assert (sidecar.source.key, sidecar.video.duration_s, sidecar.labels) == ("a.mp4", 1, [])

    archive = shotscribe.open_archive(annotations="out")
    assert archive.keys() == ["a.mp4"]
    assert archive.sidecar("a.mp4") == sidecar
    with pytest.raises(KeyError, match=r"b\.mp4"):
        archive.sidecar("b.mp4")


def test_bad_input_raises_with_its_cause(tmp_path):
    for name in ("junk.mp4", "more.mp4"):
        (tmp_path / name).write_bytes(b"junk")
    for path, cause in (("absent.mp4", "no such file"), (".", "holds 2 videos"), ("junk.mp4", r"junk\.mp4: ")):
        with pytest.raises(shotscribe.AnnotationError, match=cause):
            shotscribe.annotate(path, stages="shots")
    with pytest.raises(shotscribe.SettingsError, match="no stage 'faces'"):
        shotscribe.annotate("junk.mp4", stages=["faces"])


def test_annotate_all_goes_on_after_a_failure(tmp_path):
    (tmp_path / "a.mp4").write_bytes(clip())
    absent, done = shotscribe.annotate_all(["absent.mp4", "a.mp4"], stages="shots")
    assert (absent.key, absent.sidecar, absent.error) == ("absent.mp4", None, "there is no such file or folder")
    assert (done.key, done.error, done.stages_run) == ("a.mp4", "", ("shots",))
    assert done.sidecar_uri == (tmp_path / "annotations/sidecars/a.mp4.json").as_uri()


def test_leaving_the_loop_early_leaves_the_callers_event_usable(tmp_path):
    (tmp_path / "a.mp4").write_bytes(clip())
    stop = threading.Event()
    results = shotscribe.annotate_all("a.mp4", stages="shots", stop=stop)
    next(results)
    results.close()
    assert [result.key for result in shotscribe.annotate_all("a.mp4", stages="shots", stop=stop)] == ["a.mp4"]
