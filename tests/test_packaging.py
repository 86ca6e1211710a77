import json
import os
import subprocess
import sys

import pytest

from ingest.sample import compose_sample
from tests import needs


def pip(*arguments):
    subprocess.run(
        [sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps", "--no-build-isolation"], check=True
    )


def wheel(folder):
    pip("wheel", needs.ROOT, "--wheel-dir", folder)
    return next(folder.glob("shotscribe-*.whl"))


def git_url(_):
    needs.program("git")
    if not (needs.ROOT / ".git").exists():
        pytest.skip("needs a git clone")
    return f"git+{needs.ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_annotates_a_video_outside_the_checkout(source, tmp_path):
    installed = tmp_path / "installed"
    pip("install", source(tmp_path), "--target", installed)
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
