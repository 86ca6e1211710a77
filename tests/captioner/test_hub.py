import re
from unittest.mock import Mock

import pytest

from captioner import download_progress
from captioner.config import BACKBONES, ENCODER
from captioner.hub import REVISIONS, model_folder, name_and_revision
from captioner.vlm.config import DEFAULT_SOURCE

FILES = ["tokenizer.json"]
OTHER_COMMIT = "a" * 40


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture
def hub_down(monkeypatch):
    monkeypatch.setattr("huggingface_hub.model_info", request := Mock(side_effect=RuntimeError("no route")))
    return request


def cache_main(hub_cache, commit, files=FILES):
    """Lay out what a download of the branch `main` leaves in the cache."""
    repository = hub_cache / f"models--{ENCODER.replace('/', '--')}"
    (snapshot := repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    for name in ("config.json", *files):
        (snapshot / name).write_text("{}")
    return snapshot


def test_every_default_model_is_pinned_to_a_commit():
    assert {ENCODER, DEFAULT_SOURCE, *filter(None, (each.source for each in BACKBONES.values()))} <= REVISIONS.keys()
    assert all(re.fullmatch("[0-9a-f]{40}", revision) for revision in REVISIONS.values())


def test_a_users_revision_wins_and_an_unlisted_model_follows_main():
    assert name_and_revision(f"{ENCODER}@v2") == (ENCODER, "v2")
    assert name_and_revision("owner/name") == ("owner/name", "main")


def test_a_download_takes_the_pin_and_reports_size_and_progress_once(hub_cache, monkeypatch, capsys):
    monkeypatch.setattr(download_progress, "REPORT_INTERVAL_S", 0)
    folder = model_folder(ENCODER, FILES)
    assert folder.name == REVISIONS[ENCODER]
    assert sorted(file.name for file in folder.iterdir()) == ["config.json", "tokenizer.json"]
    output, errors = capsys.readouterr()
    assert not output
    assert re.search(rf"Downloading {ENCODER} .*: 466\.9 kB", errors)
    assert "tokenizer.json: 466.2 kB" in errors
    assert model_folder(ENCODER, FILES) == folder
    assert capsys.readouterr() == ("", "")


def test_a_cached_main_at_the_pinned_commit_needs_no_request(hub_cache, hub_down):
    snapshot = cache_main(hub_cache, REVISIONS[ENCODER])
    assert model_folder(ENCODER, FILES) == snapshot
    hub_down.assert_not_called()


def test_a_cached_main_at_another_commit_serves_while_the_hub_is_down(hub_cache, hub_down, caplog):
    snapshot = cache_main(hub_cache, OTHER_COMMIT)
    assert model_folder(ENCODER, FILES) == snapshot
    assert "cached copy of main" in caplog.text
    with pytest.raises(OSError, match="no route"):
        model_folder(f"{ENCODER}@v2", FILES)


def test_an_incomplete_cache_is_not_used(hub_cache, hub_down):
    cache_main(hub_cache, REVISIONS[ENCODER], files=[])
    with pytest.raises(OSError, match="no route"):
        model_folder(ENCODER, FILES)
