"""Stage plugins, found through real entry points and run in the real model process."""

import json
import subprocess
import sys

import pytest

from ingest.sample import compose_sample
from tests.clips import clip
from tests.needs import ROOT

PLUGINS = """
import os, sys
import shotscribe

class Good(shotscribe.Stage):
    name = "good"
    def fingerprint(self):
        return os.environ.get("WORD", "dusk")
    def run(self, context):
        context.add_label(0, 99, self.fingerprint(), score=0.5)
        context.warn("failed: only a remark")
        return 7
    @classmethod
    def needs_video(cls, previous):
        raise NotImplementedError

class After(Good):
    name, reads, receives = "after", ("good",), ("good",)
    def run(self, context):
        context.add_label(0, 0, f"{context.sidecar.labels[-1].text} {context.received['good']}")

class Raises(Good):
    name = "raises"
    def run(self, context):
        context.add_label(0, 0.1, "half done")
        raise RuntimeError("CUDA is not my friend")

class Exits(Good):
    name = "exits"
    def run(self, context):
        sys.exit("goodbye")

class NoModel(Good):
    name = "no_model"
    def load(self):
        raise FileNotFoundError("weights.bin")

class NoFingerprint(shotscribe.Stage):
    name = "no_fingerprint"

class Backwards(Good):
    name = "backwards"
    def run(self, context):
        context.add_label(0.2, 0.1, "reversed")

class Circular(Good):
    name, reads = "circular", ("circular",)

class NoReads(Good):
    name, reads = "no_reads", None

class Impostor(Raises):
    name = "shots"
"""
FAULTS = {
    "raises": ("plugins:Raises", "RuntimeError: CUDA is not my friend"),
    "exits": ("plugins:Exits", "SystemExit: goodbye"),
    "no_model": ("plugins:NoModel", "FileNotFoundError: weights.bin"),
    "no_fingerprint": ("plugins:NoFingerprint", "abstract"),
    "backwards": ("plugins:Backwards", "a label from 0.2 to 0.1 s"),
    "circular": ("plugins:Circular", "it depends on 'circular'"),
    "no_reads": ("plugins:NoReads", "must be tuples"),
    "absent": ("no_such_module:Stage", "ModuleNotFoundError"),
    "no_stage": ("json:loads", "not a subclass of shotscribe.Stage"),
}


@pytest.fixture
def run(folder_site, tmp_path):
    """Runs the command with a package of plugins on the path, and one video."""
    targets = {"after": "plugins:After", "good": "plugins:Good", "impostor": "plugins:Impostor"}
    targets |= {name: target for name, (target, _) in FAULTS.items()}
    metadata = tmp_path / "packages/plugins-1.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: plugins\nVersion: 1\n")
    lines = [f"{name} = {target}" for name, target in targets.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[shotscribe.stages]", *lines]))
    (metadata.parent / "plugins.py").write_text(PLUGINS)
    folder_site.put("a.mp4", clip())
    return lambda *arguments, **env: folder_site.run(*arguments, "--json", PYTHONPATH=str(metadata.parent), **env)


def labels(site):
    return [(label.stage, label.text) for label in site.valid_sidecar("a.mp4").labels]


def test_labels_are_replaced_when_the_fingerprint_changes(folder_site, run):
    assert run("annotate", "videos", "--stages", "after,good").returncode == 0
    assert labels(folder_site) == [("good", "dusk"), ("after", "dusk 7")]
    assert folder_site.valid_sidecar("a.mp4").labels[0].end_s == 0.4
    assert json.loads(run("reannotate", "--stages", "good").stdout)["outdated"] == []

    ran = run("reannotate", "--stages", "good", WORD="dawn")
    assert json.loads(ran.stdout)["done"][0]["stages"] == ["good", "after"]
    assert labels(folder_site) == [("good", "dawn"), ("after", "dawn 7")]


def test_labels_outlast_new_shots_where_their_plugin_is_not_installed(folder_site, run):
    run("annotate", "videos", "--stages", "good")
    assert folder_site.run("reannotate", "--force", "--stages", "shots").returncode == 0
    assert labels(folder_site) == [("good", "dusk")]
    assert json.loads(run("reannotate", "--stages", "good").stdout)["done"][0]["stages"] == ["good"]


def test_faulty_plugins_are_named_and_spoil_nothing(folder_site, run):
    ran = run("annotate", "videos", "--stages", ",".join([*FAULTS, "good"]))
    assert ran.returncode == 1
    assert "Traceback" not in ran.stderr
    assert "the stage name 'shots' is reserved" in ran.stderr
    assert labels(folder_site) == [("good", "dusk")]
    warnings = dict(
        warning.split(": failed: ")
        for warning in folder_site.valid_sidecar("a.mp4").warnings
        if "remark" not in warning
    )
    assert warnings.keys() == FAULTS.keys()
    for name, (_, cause) in FAULTS.items():
        assert cause in warnings[name]
        assert f"{name}: failed" in json.loads(ran.stdout)["failed"][0]["reason"]


def test_doctor_names_a_plugin_that_cannot_be_imported(run):
    faults = [check for check in json.loads(run("doctor").stdout)["checks"] if not check["ok"]]
    assert [check["name"] for check in faults] == ["plugins"]
    assert "absent: can't import no_such_module:Stage" in faults[0]["detail"]


def test_the_example_plugin_installs_and_its_labels_are_found_and_exported(folder_site, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, ROOT / "examples/lighting", "--target", tmp_path / "installed"], check=True)
    compose_sample(folder_site.folder / "videos/sample.mp4")
    ran = folder_site.run("annotate", "videos", "--stages", "lighting", PYTHONPATH=str(tmp_path / "installed"))
    assert ran.returncode == 0, ran.stderr

    hits = json.loads(folder_site.run("search", '"cool colours"', "--json").stdout)["hits"]
    assert [hit["start_s"] for hit in hits] == [2]  # the rocket, against a dusk sky
    folder_site.run("export", "csv", "sample.mp4", "--out", "shots.csv")
    assert "cool colours" in (folder_site.folder / "shots.csv").read_text().splitlines()[2]
