import errno
import random
import threading
from itertools import accumulate
from pathlib import Path
from unittest.mock import DEFAULT, Mock

import pytest

from ingest import options, read_ahead, scanning
from ingest.options import DETECTORS, IngestOptions, fingerprint
from ingest.reading import reader
from ingest.sample import compose_sample
from ingest.shots import assembly
from ingest.video import ingest_video
from tests.ingest.films import ASTRONAUT, CAT, COFFEE, ROCKET, assert_tiles, dissolve, flat, take, write


def test_the_sample_has_four_shots_and_progress_follows_it(tmp_path):
    compose_sample(tmp_path / "sample.mp4")
    read_s = []
    result = ingest_video(tmp_path / "sample.mp4", tmp_path / "new" / "folder", progress=read_s.append)
    assert [shot.start_s for shot in result.shots] == [0, 2, 4, 6]
    assert read_s == pytest.approx([n / 25 for n in range(200)])
    assert all(keyframe.path.exists() for shot in result.shots for keyframe in shot.keyframes)


@pytest.mark.parametrize("seed", range(24))
def test_shots_always_tile_the_video(tmp_path, seed):
    rng, frames, size = random.Random(seed), [], (64, 48)
    for _ in range(rng.randint(1, 8)):
        length = rng.choice([1, 2, 3, 8, 20, 70])
        name = rng.choice([CAT, ROCKET, ASTRONAUT, COFFEE, 0, 255])
        shot = take(name, length, size) if isinstance(name, str) else flat(name, length, size)
        overlap = rng.randint(0, min(len(frames), length)) * rng.randint(0, 1)
        frames = dissolve(frames, shot, overlap) if overlap else frames + shot
    steps_s = rng.choice([[0.04], [0.017], [0.02, 0.04, 0.5], [0.04] * 20 + [30]])
    times_s = list(accumulate(rng.choice(steps_s) for _ in frames))
    detector = "network" if seed % 3 else DETECTORS[1 + seed // 3 % 5]
    result = ingest_video(
        write(tmp_path / "a.mkv", frames, times_s=times_s), tmp_path / "keys", IngestOptions(detector)
    )
    assert result.facts.frame_count == len(frames)
    assert_tiles(result)
    assert sorted((tmp_path / "keys").iterdir()) == [key.path for shot in result.shots for key in shot.keyframes]


def test_letting_go_of_frames_early_changes_nothing(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mp4", take(CAT, 30) + take(COFFEE, 30))

    def run():
        result = ingest_video(path, tmp_path)
        return result, [key.path.read_bytes() for shot in result.shots for key in shot.keyframes]

    roomy = run()
    monkeypatch.setattr(assembly, "MAX_WAITING_PIXELS", 0)
    assert run() == roomy


def test_each_shot_is_announced_with_its_keyframes_while_the_video_is_still_read(tmp_path):
    path, read_s, announced = write(tmp_path / "a.mp4", take(CAT, 30) + take(COFFEE, 220)), [], []

    def on_shot(shot):
        announced.append((shot, [key.path.read_bytes() for key in shot.keyframes], read_s[-1]))

    result = ingest_video(path, tmp_path, progress=read_s.append, on_shot=on_shot)
    assert [entry[:2] for entry in announced] == [
        (shot, [key.path.read_bytes() for key in shot.keyframes]) for shot in result.shots
    ]
    assert announced[0][2] < 8


def reading_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith(("decoder", "scanner"))]


def test_decoding_runs_a_bounded_way_ahead_and_stops_with_the_analysis(tmp_path, monkeypatch):
    def cancel(_):
        assert len(reading_threads()) == 2
        raise KeyboardInterrupt

    monkeypatch.setattr(reader, "check_duration", read := Mock())  # called for each frame
    monkeypatch.setattr(read_ahead, "BATCHES_AHEAD", 2)
    monkeypatch.setattr(read_ahead, "MAX_BATCH_PIXELS", 1)
    monkeypatch.setattr(read_ahead, "MAX_BATCH_FRAMES", 8)
    with pytest.raises(KeyboardInterrupt):
        ingest_video(write(tmp_path / "a.mp4", take(CAT, 100)), tmp_path, progress=cancel)
    assert 1 < read.call_count < 40
    assert not reading_threads()


@pytest.mark.parametrize(("module", "step"), [(reader, "check_duration"), (scanning, "downscale")])
def test_an_error_on_either_thread_reaches_the_caller_and_ends_both(tmp_path, monkeypatch, module, step):
    failing = Mock(wraps=getattr(module, step), side_effect=[*[DEFAULT] * 40, MemoryError])
    monkeypatch.setattr(module, step, failing)
    with pytest.raises(MemoryError):
        ingest_video(write(tmp_path / "a.mp4", take(CAT, 60)), tmp_path)
    assert not reading_threads()


def test_faults_of_the_machine_are_not_blamed_on_the_video(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(FileNotFoundError):
        ingest_video(tmp_path / "absent.mp4", tmp_path)
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        ingest_video(write(tmp_path / "a.mp4", take(CAT, 3)), tmp_path)


def test_the_fingerprint_follows_options_weights_and_revision(tmp_path, monkeypatch):
    seen = [fingerprint(IngestOptions(name)) for name in DETECTORS] + [
        fingerprint(IngestOptions(keyframe_long_side=640))
    ]
    assert fingerprint(IngestOptions()) == seen[0]
    (tmp_path / "weights").write_bytes(b"other")
    for name, value in [("WEIGHTS", tmp_path / "weights"), ("ALGORITHM_REVISION", -1)]:
        monkeypatch.setattr(options, name, value)
        seen.append(fingerprint(IngestOptions()))
    assert len(set(seen)) == len(seen)


def test_an_unknown_detector_is_refused_with_the_choices():
    with pytest.raises(ValueError, match="'best'; choose one of network, adaptive"):
        IngestOptions("best")
