"""No test machine has a decoding device, so these cover the ways back to software."""

from contextlib import contextmanager

import pytest

from ingest.reading import container, reader
from ingest.reading.hardware import open_device
from ingest.video import ingest_video
from tests.ingest.films import CAT, COFFEE, take, write


@pytest.mark.parametrize("name", ["cuda:99", "no such device", "cuda:first"])
def test_a_missing_device_is_logged_and_left_out(caplog, name):
    assert open_device(name) is None
    assert [record.hwaccel for record in caplog.records] == [name]


@pytest.mark.parametrize("share", [0, 0.7])
def test_a_failing_device_is_not_taken_for_a_damaged_video(tmp_path, monkeypatch, share):
    path = write(tmp_path / "a.mkv", take(CAT, 30) + take(COFFEE, 30))
    (tmp_path / "part").write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    expected, devices = ingest_video(path, tmp_path), []

    @contextmanager
    def open_media(path, device=None):
        devices.append(device)
        with container.open_media(tmp_path / "part" if device else path) as opened:
            yield opened

    monkeypatch.setattr(reader, "open_media", open_media)
    announced = []
    assert ingest_video(path, tmp_path, device="failing", on_shot=announced.append) == expected
    assert tuple(announced) == expected.shots
    assert devices == ["failing", None]
