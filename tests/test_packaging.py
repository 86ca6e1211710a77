import json
import os
import subprocess
import sys

from ingest.sample import compose_sample
from tests import needs


def source():
    """Return the clone's git URL, from which pip builds a wheel of the committed files, or else the folder."""
    if not (needs.ROOT / ".git").exists():
        return needs.ROOT
    needs.program("git")
    return f"git+{needs.ROOT.as_uri()}"


def test_an_install_annotates_a_video_outside_the_checkout(tmp_path):
    """`make test-wheel` does the like with a wheel of the working tree, and its dependencies."""
    installed = tmp_path / "installed"
    options = ["--target", installed, "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([sys.executable, "-m", "pip", "install", source(), *options], check=True)
    compose_sample(tmp_path / "sample.mp4")

    def run(*command):
        environment = {**os.environ, "PYTHONPATH": str(installed)}
        return subprocess.check_output([sys.executable, *command], cwd=tmp_path, env=environment, text=True)

    places = run("-c", "import captioner, ingest, worker; print(captioner.__file__, ingest.__file__, worker.__file__)")
    assert places.count(str(installed)) == 3
    run(installed / "bin/shotscribe", "annotate", "sample.mp4")
    shots = json.loads((tmp_path / "annotations/sidecars/sample.mp4.json").read_text())["shots"]
    assert len(shots) == 4
    assert "cat" in shots[0]["keyframes"][0]["caption"]["text"]
    assert (installed / "captioner/training/recipes/debug.toml").is_file()
    assert (installed / "captioner/evaluation/report.html").is_file()
